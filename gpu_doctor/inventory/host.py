"""Facts about the machine around the GPUs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpu_doctor.core.system import System


@dataclass(frozen=True)
class Host:
    name: str
    kernel: str
    machine: str
    distribution: str | None
    cpu: str | None
    cores: int
    available_bytes: int | None
    package_manager: str | None
    environ: Mapping[str, str] = field(repr=False)


def read_host(system: System) -> Host:
    uname = os.uname()
    distribution = re.search(r'^PRETTY_NAME="?([^"\n]+)', system.read("/etc/os-release") or "", re.MULTILINE)
    cpu = re.search(r"^model name\s*: (.+)", system.read("/proc/cpuinfo") or "", re.MULTILINE)
    available = re.search(r"^MemAvailable: *(\d+) kB", system.read("/proc/meminfo") or "", re.MULTILINE)
    limits = (int(available[1]) << 10 if available else None, system.read_int("/sys/fs/cgroup/memory.max"))
    return Host(
        name=uname.nodename,
        kernel=system.read("/proc/sys/kernel/osrelease") or uname.release,
        machine=uname.machine,
        distribution=distribution[1] if distribution else None,
        cpu=cpu[1] if cpu else None,
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1,
        available_bytes=min(filter(None, limits), default=None),
        package_manager=next(filter(system.which, ("apt-get", "dnf", "yum", "zypper")), None),
        environ=system.environ,
    )
