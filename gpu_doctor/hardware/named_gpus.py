"""A GPU that is named on the command line and is not in this machine."""

from __future__ import annotations

import re
from dataclasses import dataclass

from gpu_doctor.core.errors import InputError
from gpu_doctor.core.tables import load_table
from gpu_doctor.hardware.models import Vendor

DATA_CENTRE = "tesla"
_BARE_ARCH = (
    r"sm(5[02]|6[01]|7[05]|8[069]|90|10[03]|110|12[01])|gfx(90[068a]|942|950|101[0-2]|103[0-6]|11[05][0-3]|12[05][01])"
)
_ONLY_IN_DATA_CENTRES = ("sm_60", "sm_70", "sm_80", "sm_90", "sm_100", "sm_103")
_NOISE = r"amd|instinct|radeon|nvidia|tesla|geforce|sxm\d?|pcie|nvl\d*|hbm\de?|(?<=[\s_-])\d+ ?gb|[\s_-]"


@dataclass(frozen=True)
class NamedGpu:
    name: str
    arch: str  # with any features that were given, as in gfx942:xnack+
    brand: str = DATA_CENTRE
    machine: str = "x86_64"  # of its usual hosts

    @property
    def vendor(self) -> Vendor:
        return Vendor.AMD if self.arch.startswith("gfx") else Vendor.NVIDIA

    @property
    def processor(self) -> str:
        return self.arch.partition(":")[0]


def find_gpu(name: str) -> NamedGpu | None:
    given, colon, features = name.strip().lower().partition(":")
    if not re.fullmatch(r"(:(sramecc|xnack)[+-])*", colon + features):
        return None
    wanted = re.sub(_NOISE, "", given)
    for row in load_table(__file__, "devices.yaml")["targets"]:
        if re.fullmatch(row["name"], wanted):
            traits = {key: row[key] for key in ("brand", "machine") if key in row}
            return NamedGpu(wanted + colon + features, row["arch"] + colon + features, **traits)
    wanted = re.sub(r"^(\d+)\.(\d)$|^sm(\d+)a$", r"sm\1\2\3", wanted)
    if not re.fullmatch(_BARE_ARCH, wanted):
        return None
    arch = wanted.replace("sm", "sm_") + colon + features
    return NamedGpu(arch, arch, DATA_CENTRE if arch in _ONLY_IN_DATA_CENTRES else "geforce")


def parse_gpu(name: str) -> NamedGpu:
    if (gpu := find_gpu(name)) is None:
        raise InputError(f"--target {name!r} is not a known GPU; try mi300x, h100, b200, rtx4090, gfx942 or sm_90")
    return gpu
