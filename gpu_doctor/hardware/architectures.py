"""Which compiled code runs on which GPU."""

from __future__ import annotations

import re
from collections.abc import Iterable

_CUDA_TARGET = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")
# From the generic processor table in LLVM's AMDGPUUsage.
_GENERIC_TARGETS = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx942|gfx950",
    "gfx10-1-generic": r"gfx101.",
    "gfx10-3-generic": r"gfx103.",
    "gfx11-generic": r"gfx11[05].",
    "gfx12-generic": r"gfx120.",
}


def capability(arch: str | None) -> tuple[int, int] | None:
    """(9, 0) for sm_90; None for anything that is not an NVIDIA architecture."""
    match = _CUDA_TARGET.fullmatch(arch or "")
    return (int(match[2]), int(match[3])) if match else None


def runs_on(code: str, arch: str) -> bool:
    """Whether code built for `code` (sm_80, compute_90, gfx942:xnack-) loads on a GPU of architecture `arch`."""
    device, target = capability(arch), _CUDA_TARGET.fullmatch(code)
    if device is None or target is None:
        processor = code.partition(":")[0]
        return processor == arch or bool(re.fullmatch(_GENERIC_TARGETS.get(processor, "(?!)"), arch))
    built = (int(target[2]), int(target[3]))
    if target[4] == "a":
        return device == built
    is_portable_ptx = target[1] == "compute" and not target[4]
    return device >= built and (is_portable_ptx or device[0] == built[0])


def covers(codes: Iterable[str], arch: str) -> bool:
    return any(runs_on(code, arch) for code in codes)


def gfx_name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def fp8_flavour(arch: str | None) -> str | None:
    """The FP8 encoding that the matrix units take: "fnuz" on MI300, the standard "ocp" on newer GPUs."""
    if arch in ("gfx940", "gfx941", "gfx942"):
        return "fnuz"
    if arch and (arch.startswith(("gfx95", "gfx12")) or (capability(arch) or (0, 0)) >= (8, 9)):
        return "ocp"
    return None


def has_flash_attention(arch: str | None) -> bool:
    """Whether PyTorch's own wheels have a flash attention kernel for it, switched on by default."""
    return arch in ("gfx90a", "gfx942", "gfx950") or (capability(arch) or (0, 0)) >= (8, 0)
