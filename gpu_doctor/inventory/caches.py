"""Where torch.compile keeps what it builds."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from gpu_doctor.core.system import Access, System

INDUCTOR = "TORCHINDUCTOR_CACHE_DIR"
TRITON = "TRITON_CACHE_DIR"


@dataclass(frozen=True)
class CacheFolder:
    variable: str  # the one that moves it
    existing: str  # the folder, or the nearest one above it that exists
    writable: bool
    executable: bool


def read_cache_folder(system: System, variable: str) -> CacheFolder:
    """Inductor's cache is in the temporary folder unless moved, and Triton's is inside Inductor's."""
    chosen = next(filter(None, map(system.environ.get, (variable, INDUCTOR))), None)
    if chosen is None:
        temporary = filter(None, (system.environ.get("TMPDIR"), "/tmp", "/var/tmp"))
        chosen = next((path for path in temporary if system.access(path) is Access.OK), "/tmp")
    path = Path(chosen).absolute()
    existing = str(next(filter(os.path.exists, (path, *path.parents))))
    writable = os.path.isdir(existing) and system.access(existing) is Access.OK
    return CacheFolder(variable, existing, writable, not system.mounted_noexec(existing))
