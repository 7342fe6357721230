"""How fast each attention backend runs, forward and backward."""

from __future__ import annotations

import functools
import warnings
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .attention import by_hand, forced, is_declined, sliding_window
from .reference import Function, announce, dtype_name, half_dtypes, relative_error, tolerance, unsupported, verdict
from .timing import Result, free_bytes, timed


def attention_flops(batch: int, heads: int, length: int, width: int, mask: str, window: int) -> float:
    """Forward, counting only the pairs that the mask keeps. The backward pass is 2.5 times this."""
    pairs = {"none": length**2, "causal": length**2 / 2, "sliding-window": window * length - window**2 / 2}[mask]
    return 4 * batch * heads * width * pairs


def _kernel(device: str, backend: str, mask: str, length: int, window: int) -> Function | None:
    if backend == "flex":
        from .compiled import compiled_flex

        return compiled_flex(device, length, window)
    dense = sliding_window(length, window).to(device) if mask == "sliding-window" else None

    def kernel(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with forced(backend):
            return F.scaled_dot_product_attention(q, k, v, attn_mask=dense, is_causal=mask == "causal")

    return kernel


def speed(device: str, backend: str, mask: str) -> list[Result]:
    on_cpu = device == "cpu"
    dtype = torch.float32 if on_cpu else half_dtypes(device)[0]
    batch, heads, length, width = (1, 2, 256, 64) if on_cpu else (2, 16, 4096, 128)
    # The math backend keeps several float32 copies of the scores.
    while 32 * batch * heads * length**2 > free_bytes(device) and length > 64:
        heads, length = (heads // 2, length) if heads > 2 else (heads, length // 2)
    window, case = length // 4, f"{backend} attention, mask {mask}"
    announce(case)
    inputs = [torch.randn(batch, heads, length, width, dtype=dtype, device=device) for _ in "qkv"]
    has_backward = not (on_cpu and backend == "flex")
    leaves, upstream = [tensor.requires_grad_(has_backward) for tensor in inputs], torch.randn_like(inputs[0])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a paragraph for every backend that declines
            kernel = _kernel(device, backend, mask, length, window)
            if kernel is None:
                return [{"check": unsupported(case, "this torch does not have it")}]
            output = kernel(*leaves)
            backward = functools.partial(torch.autograd.grad, output, leaves, upstream, retain_graph=True)
            got = [output, *(backward() if has_backward else ())]
    except RuntimeError as error:
        if not is_declined(error, backend):
            raise
        return [{"check": unsupported(case, "the backend declines it")}]
    # One head's last rows, since a float64 reference for all of them would take longer than the benchmark.
    rows = slice(-length // 16, None)
    q, k, v = (tensor.detach()[-1:, -1:].cpu().double() for tensor in inputs)
    q = q[:, :, rows].requires_grad_()
    allowed = None if mask == "none" else sliding_window(length, window if mask == "sliding-window" else length)[rows]
    want = by_hand(q, k, v, allowed)
    wanted = [want, *torch.autograd.grad(want, q, upstream[-1:, -1:, rows].cpu().double())]
    flops, moved = attention_flops(batch, heads, length, width, mask, window), 4 * inputs[0].nbytes
    shape = {"batch": batch, "heads": heads, "length": length, "width": width, "dtype": dtype_name(dtype)}
    passes: list[tuple[str, Any, float]] = [("forward", lambda: kernel(*leaves), 1), ("backward", backward, 2.5)]
    return [
        timed(
            verdict(f"{case}, {name}", {name: relative_error(ours[-1:, -1:, rows], theirs)}, 2 * tolerance(dtype)),
            work,
            device,
            {"backend": backend, "mask": mask, "pass": name, **shape},
            factor * flops,
            int(factor) * moved,
            budget=0.2,
        )
        for (name, work, factor), ours, theirs in zip(passes, got, wanted)
    ]
