"""GEMM speed. Inputs are random, since zeros draw less power and so run faster."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .reference import (
    TF32_TOLERANCE,
    Case,
    announce,
    dtype_name,
    half_dtypes,
    relative_error,
    tolerance,
    unsupported,
    verdict,
)
from .timing import Result, free_bytes, heat, timed


@contextlib.contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    before, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, allowed
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = before


def scaled_mm(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype = torch.bfloat16, **more: Any
) -> Tensor:
    got = torch._scaled_mm(a, b, scale_a=scale_a, scale_b=scale_b, out_dtype=out_dtype, **more)
    return got[0] if isinstance(got, tuple) else got  # torch 2.4 also returns the maximum


def check_product(case: str, got: Tensor, x: Tensor, weight: Tensor, limit: float) -> Case:
    """Compares a grid of outputs with float64. The steps are odd, so as to fall on every position within a tile."""
    rows, columns = (slice(None, None, size // 64 | 1) for size in got.shape)
    want = F.linear(x[rows].float().cpu().double(), weight[columns].float().cpu().double())
    return verdict(case, {"output": relative_error(got[rows, columns], want)}, limit)


def product(
    device: str, shape: Sequence[int], dtype: str, op: str, fp8: str | None = None
) -> tuple[Callable[[], Tensor], Tensor, Tensor]:
    """The work, its input and its weight."""
    m, n, k = shape
    stored = getattr(
        torch, {"tf32": "float32", "float8": f"float8_e4m3{'fnuz' if fp8 == 'fnuz' else 'fn'}"}.get(dtype, dtype)
    )
    x, weight = torch.randn(m, k, device=device).to(stored), torch.randn(n, k, device=device).to(stored)
    if op == "matmul":
        right = weight.t().contiguous()
        return lambda: torch.matmul(x, right), x, right.t()
    if op == "linear":
        return lambda: F.linear(x, weight), x, weight
    one = torch.ones((), device=device)
    return lambda: scaled_mm(x, weight.t(), one, one), x, weight


def usual_dtype(device: str) -> str:
    return (
        "float32" if device == "cpu" else dtype_name(half_dtypes(device)[0])
    )  # a CPU may be 80 times slower in 16 bits


def fitting(device: str, shape: Sequence[int]) -> list[int]:
    m, n, k = shape
    while 8 * (m * k + n * k + m * n) > free_bytes(device) and min(m, n, k) > 32:
        m, n, k = m // 2, n // 2, k // 2
    return [m, n, k]


def gemm(
    device: str,
    shape: Sequence[int],
    dtype: str | None = None,
    op: str = "linear",
    fp8: str | None = None,
    warm: float = 0,
) -> Result:
    dtype, (m, n, k) = dtype or usual_dtype(device), fitting(device, shape)
    case = f"{dtype} {op} {m}x{n}x{k}"
    announce(case)
    if dtype == "float32" and device != "cpu" and tolerance(torch.float32) == TF32_TOLERANCE:
        return {"check": unsupported(case, "the environment turns float32 into TF32")}
    if dtype == "float8" and (n % 16 or k % 16):
        return {"check": unsupported(case, "FP8 needs N and K to be multiples of 16")}
    if (
        dtype == "float8"
        and device == "cpu"
        and not torch._C._dispatch_has_kernel_for_dispatch_key("aten::_scaled_mm", "CPU")
    ):
        return {"check": unsupported(case, "this torch has FP8 only for GPUs")}
    with tf32(dtype == "tf32"):
        work, x, weight = product(device, (m, n, k), dtype, op, fp8)
        got = work()
        checked = check_product(case, got, x, weight, TF32_TOLERANCE if dtype == "tf32" else tolerance(got.dtype))
        heat(work, device, warm)
        params = {"m": m, "n": n, "k": k, "dtype": dtype, "op": op}
        return timed(checked, work, device, params, 2 * m * n * k, x.nbytes + weight.nbytes + got.nbytes, budget=0.3)
