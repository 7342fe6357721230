"""GEMM speed and memory bandwidth. Inputs are random, since zeros draw less power and so run faster."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from .reference import announce, dtype_name, half_dtypes, relative_error, tolerance, verdict
from .timing import free_bytes, measure


def gemm(device: str, largest: int = 8192) -> dict[str, Any]:
    # A CPU without matrix units is 80 times slower in 16 bits.
    dtype, size = (torch.float32, 1024) if device == "cpu" else (half_dtypes(device)[0], largest)
    while size > 256 and 3 * size * size * dtype.itemsize > free_bytes(device) // 4:
        size //= 2
    case = f"{dtype_name(dtype)} {size}x{size}x{size}"
    announce(case)
    x, weight = (torch.randn(size, size, dtype=dtype, device=device) for _ in range(2))
    sample = slice(None, None, size // 128 + 1)  # an odd step, to fall on every position within a tile
    want = F.linear(x[sample].cpu().double(), weight[sample].cpu().double())
    checked = verdict(case, {"output": relative_error(F.linear(x, weight)[sample, sample], want)}, tolerance(dtype))
    return {
        "check": checked,
        "params": {"m": size, "n": size, "k": size, "dtype": dtype_name(dtype)},
        "work": 2 * size**3,
        # A power-limited GPU takes a moment to drop from its boost clock.
        "time": measure(lambda: F.linear(x, weight), device, warm_up=0.3 if device == "cpu" else 1.5),
    }


def copy(device: str) -> dict[str, Any]:
    size = min(256 << 20 if device == "cpu" else 2 << 30, free_bytes(device) // 8) // 4 * 4
    case = f"copy of {size >> 20} MiB"
    announce(case)
    source = torch.rand(size // 4, device=device)
    target = torch.zeros_like(source).copy_(source)
    return {
        "check": verdict(case, {"copy": float(not torch.equal(source, target))}, 0),
        "params": {"bytes": size},
        "work": 2 * size,  # read and written
        "time": measure(lambda: target.copy_(source), device),
    }
