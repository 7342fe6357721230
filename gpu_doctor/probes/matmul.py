"""Matrix multiplication. Sizes are odd, or several tiles wide, because square ones hide most wrong kernels."""

from __future__ import annotations

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, randn

from .gemm import scaled_mm, tf32
from .reference import (
    TF32_TOLERANCE,
    TOLERANCES,
    Case,
    Function,
    announce,
    compare,
    dtype_name,
    half_dtypes,
    relative_error,
    unsupported,
    verdict,
)


def _dtypes(device: str) -> list[torch.dtype]:
    return [torch.float64, torch.float32, *half_dtypes(device)]


def _shapes(device: str) -> list[tuple[int, int, int]]:
    return [(67, 45, 131), (128, 96, 160)] if device == "cpu" else [(67, 45, 131), (640, 384, 512)]


def _product(layout: str) -> Function:
    return lambda a, b: (a.t() if layout[0] == "T" else a) @ (b.t() if layout[1] == "T" else b)


def _scaled_sum(c: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return torch.addmm(c, a, b.t(), beta=4.0, alpha=0.5)


def _layouts(device: str, dtype: torch.dtype, label: str = "", limit: float | None = None) -> list[Case]:
    cases = []
    for m, n, k in _shapes(device):
        for layout in ("NN", "NT", "TN", "TT"):
            a, b = randn((k, m) if layout[0] == "T" else (m, k)), randn((n, k) if layout[1] == "T" else (k, n))
            cases.append(compare(f"{label}{layout} {m}x{n}x{k}", _product(layout), [a, b], device, dtype, limit=limit))
        inputs = [randn(m, n), randn(m, k), randn(n, k)]
        cases.append(compare(f"{label}addmm {m}x{n}x{k}", _scaled_sum, inputs, device, dtype, limit=limit))
    return cases


def matmul(device: str) -> list[Case]:
    cases = []
    for dtype in _dtypes(device):
        cases += _layouts(device, dtype)
        cases.append(compare("batched", torch.bmm, [randn(5, 33, 64), randn(5, 64, 48)], device, dtype))
    if device != "cpu":
        with tf32(True):
            cases += _layouts(device, torch.float32, "as tf32 ", TF32_TOLERANCE)
    return cases


def linear(device: str) -> list[Case]:
    cases = []
    for dtype, (m, n, k) in itertools.product(_dtypes(device), _shapes(device)):
        weight, bias = randn(n, k) / k**0.5, randn(n)
        variants: dict[str, tuple[Function, list[Tensor]]] = {
            "with bias": (F.linear, [randn(m, k), weight, bias]),
            "without bias": (F.linear, [randn(m, k), weight]),
            "3-D input": (F.linear, [randn(2, m, k), weight, bias]),
            "transposed input": (lambda x, w, b: F.linear(x.t(), w, b), [randn(k, m), weight, bias]),
            "transposed weight": (lambda x, w, b: F.linear(x, w.t(), b), [randn(m, k), weight.t().contiguous(), bias]),
        }
        for name, (function, inputs) in variants.items():
            cases.append(compare(f"{name} {m}x{n}x{k}", function, inputs, device, dtype))
    return cases


def subnormal_gradients(device: str) -> list[Case]:
    case = "float16 backward with subnormal gradients"
    announce(case)
    x, upstream = (torch.rand(64, 64) + 0.5).half(), torch.full((64, 64), 2e-5).half()
    weight = torch.ones(64, 64, dtype=torch.float16, device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(x.to(device) @ weight, weight, upstream.to(device))
    # MI200 runs this backward pass at bfloat16's precision in order to keep the range.
    error = relative_error(gradient, x.double().t() @ upstream.double())
    return [verdict(case, {"weight gradient": error}, TOLERANCES[torch.bfloat16])]


def fp8(device: str, flavour: str) -> list[Case]:
    e4m3, e5m2 = (
        (torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
        if flavour == "fnuz"
        else (torch.float8_e4m3fn, torch.float8_e5m2)
    )
    if device == "cpu" and not torch._C._dispatch_has_kernel_for_dispatch_key("aten::_scaled_mm", "CPU"):
        return [unsupported("FP8", "this torch has it only for GPUs")]
    cases = []
    # Training multiplies e4m3 by e4m3 going forward, and an e5m2 gradient by e4m3 going back.
    for left, has_bias in ((e4m3, False), (e4m3, True), (e5m2, False)):
        case = f"{dtype_name(left)} x {dtype_name(e4m3)}{' with bias' if has_bias else ''}"
        announce(case)
        a, b, bias = (randn(144, 256) * 8).to(left), (randn(208, 256) * 8).to(e4m3), (randn(208) * 16).bfloat16()
        want = (a.double() * 0.25) @ (b.double() * 0.125).t() + (bias.double() if has_bias else 0)
        scales = torch.tensor(0.25, device=device), torch.tensor(0.125, device=device)
        got = scaled_mm(a.to(device), b.to(device).t(), *scales, bias=bias.to(device) if has_bias else None)
        cases.append(verdict(case, {"output": relative_error(got, want)}, TOLERANCES[torch.bfloat16]))
    return cases
