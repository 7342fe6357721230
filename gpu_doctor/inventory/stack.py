"""The examined Python and its torch, read from files: torch is not imported."""

from __future__ import annotations

import importlib.util
import json
import mmap
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpu_doctor.core.errors import InputError
from gpu_doctor.core.system import System
from gpu_doctor.hardware.models import Vendor

_DESCRIBE = Path(__file__).parents[1] / "probes" / "describe_python.py"
_ANSWER_MARK = "gpu-doctor-python:"
# The list behind torch.cuda.get_arch_list() is one string in libtorch_python.so.
_ARCH_LISTS = {
    Vendor.NVIDIA: re.compile(rb"\0(sm_\d+[af]?(?: (?:sm|compute)_\d+[af]?)*)\0"),
    Vendor.AMD: re.compile(rb"\0(gfx[\w:+-]+(?:[ ;]gfx[\w:+-]+)*)\0"),
}


@dataclass(frozen=True)
class TorchBuild:
    version: str
    location: str
    vendor: Vendor | None = None  # None for a CPU build
    runtime: str | None = None  # its CUDA or ROCm version
    archs: tuple[str, ...] = ()  # empty when they could not be read

    @property
    def kind(self) -> str:
        return f"{self.vendor.platform} {self.runtime}" if self.vendor else "CPU"


@dataclass(frozen=True)
class Stack:
    python: str
    python_version: str = ""
    failure: str | None = None  # why this Python could not describe itself
    evidence: str | None = None
    torch: TorchBuild | None = None
    packages: Mapping[str, str] = field(default_factory=dict)  # versions by normalised name
    include_dir: str = ""
    externally_managed: bool = False  # the distribution forbids pip to install into it

    def package_like(self, pattern: str) -> str | None:
        return next((version for name, version in self.packages.items() if re.fullmatch(pattern, name)), None)


def choose_python(system: System, given: str | None) -> str:
    """Links stay unresolved: a virtual environment's Python is a link to another one."""
    if given:
        wanted = os.path.expanduser(given)
        found = system.which(os.path.join(wanted, "bin/python")) or system.which(wanted)
        if not found:
            raise InputError(f"--python {given}: no such program")
        return os.path.abspath(found)
    if importlib.util.find_spec("torch"):
        return sys.executable
    active = [
        f"{system.environ[name]}/bin/python" for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in system.environ
    ]
    return next(filter(None, map(system.which, [*active, "python3"])), sys.executable)


def read_stack(system: System, python: str) -> Stack:
    answer = system.run(python, str(_DESCRIBE), _ANSWER_MARK)
    _, marked, rest = answer.stdout.rpartition(_ANSWER_MARK)
    if not answer.ok or not marked:
        failure = "did not run our script" if answer.ok else answer.ending
        return Stack(python, failure=failure, evidence=answer.evidence)
    described = json.loads(rest.partition("\n")[0])
    return Stack(
        python,
        described["version"],
        torch=read_torch(system, described["torch"]) if described["torch"] else None,
        packages=_packages(system, described["path"]),
        include_dir=described["include"],
        externally_managed=described["externally_managed"],
    )


def read_torch(system: System, location: str) -> TorchBuild:
    text = system.read(f"{location}/version.py") or ""
    values = dict(re.findall(r"""^(\w+)(?: *:[^=\n]*)? *= *['"](\d[^'"]*)['"]""", text, re.MULTILINE))
    version = values.get("__version__", "unknown")
    if "hip" in values:
        vendor, runtime = Vendor.AMD, values.get("rocm") or ".".join(values["hip"].split(".")[:2])
    elif "cuda" in values:
        vendor, runtime = Vendor.NVIDIA, values["cuda"]
    else:
        return TorchBuild(version, location)
    return TorchBuild(version, location, vendor, runtime, _archs(f"{location}/lib/libtorch_python.so", vendor))


def _archs(library: str, vendor: Vendor) -> tuple[str, ...]:
    try:
        with open(library, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            lists = _ARCH_LISTS[vendor].findall(content)
    except (OSError, ValueError):
        return ()
    return tuple(dict.fromkeys(arch for found in lists for arch in re.split("[ ;]", found.decode())))


def _packages(system: System, search_path: Sequence[str]) -> dict[str, str]:
    packages: dict[str, str] = {}
    for folder in search_path:
        for entry in system.names_in(folder):
            if match := re.fullmatch(r"([^-]+)-([^-]+?)(-py.*)?\.(dist|egg)-info", entry):
                packages.setdefault(re.sub(r"[_.]+", "-", match[1]).lower(), match[2])
    return packages
