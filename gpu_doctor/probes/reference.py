"""Runs a function on a device and in float64 on the CPU, forward and backward, and measures the difference."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from typing import Any, Callable

import torch
from torch import Tensor

Case = dict[str, Any]
Function = Callable[..., Tensor]

# Several times what rounding alone gives, and far below what a wrong kernel gives.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}
TF32_TOLERANCE = 5e-3


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def half_dtypes(device: str) -> list[torch.dtype]:
    """The 16-bit types that the device computes in, preferred first."""
    has_bfloat16 = device == "cpu" or torch.version.hip or torch.cuda.get_device_capability(device)[0] >= 8
    return [torch.bfloat16, torch.float16] if has_bfloat16 else [torch.float16]


def tolerance(dtype: torch.dtype) -> float:
    # NVIDIA's containers turn TF32 on for all of float32.
    overrides = ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "NVIDIA_TF32_OVERRIDE")
    uses_tf32 = dtype == torch.float32 and any(os.environ.get(name, "0") != "0" for name in overrides)
    return TF32_TOLERANCE if uses_tf32 else TOLERANCES[dtype]


def announce(case: str) -> None:
    """Lets the doctor name the case if the process dies in it."""
    print(f"gpu-doctor case: {case}", file=sys.stderr, flush=True)


def relative_error(got: Tensor, want: Tensor) -> float:
    """The larger of the worst element's error and the overall error, each against the size of the values."""
    got, want = got.detach().cpu().double(), want.detach().double()
    if got.shape != want.shape or not got.isfinite().all():
        return math.inf
    difference = got - want
    return float(max(difference.abs().max() / want.abs().max(), difference.norm() / want.norm()))


def verdict(case: str, errors: dict[str, float], limit: float) -> Case:
    tensor = max(errors, key=errors.__getitem__)
    return {"case": case, "tensor": tensor, "error": errors[tensor], "limit": limit}


def unsupported(case: str, why: str) -> Case:
    return {"case": case, "unsupported": why}


def compare(
    case: str,
    function: Function,
    inputs: Sequence[Tensor],
    device: str,
    dtype: torch.dtype,
    *,
    reference: Function | None = None,
    limit: float | None = None,
    backward: bool = True,
) -> Case:
    case = f"{dtype_name(dtype)} {case}"
    announce(case)
    # Both sides start from the same rounded values, so that only the arithmetic differs.
    rounded = [tensor.to(dtype) for tensor in inputs]
    on_device = [tensor.to(device, copy=True).requires_grad_(backward) for tensor in rounded]
    exact = [tensor.to(torch.float64, copy=True).requires_grad_(backward) for tensor in rounded]
    got, want = function(*on_device), (reference or function)(*exact)
    errors = {"output": relative_error(got, want)}
    if backward:
        upstream = torch.randn(want.shape).to(got.dtype)
        gradients = torch.autograd.grad(got, on_device, upstream.to(device))
        for index, pair in enumerate(zip(gradients, torch.autograd.grad(want, exact, upstream.double()))):
            errors[f"gradient of input {index}"] = relative_error(*pair)
    return verdict(case, errors, limit or tolerance(dtype))
