"""torch.compile. Every result says how many kernels Inductor generated, since a fallback to eager is silent."""

from __future__ import annotations

import functools
import importlib.util
import time
from typing import Any, Callable

import torch
import torch._dynamo
import torch._inductor.metrics
from torch import Tensor, randn

from .attention import by_hand, sliding_window
from .reference import Case, Function, compare, half_dtypes, tolerance, unsupported
from .timing import free_bytes, measure, synchronize
from .transformer import block, block_weights


def compile_afresh(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    torch._dynamo.reset()
    torch._inductor.metrics.reset()
    torch._dynamo.config.suppress_errors = False  # or a failed build would run eagerly after counting its kernels
    return torch.compile(function, fullgraph=not torch._dynamo.config.disable, **options)


def generated_kernels() -> int:
    return torch._inductor.metrics.generated_kernel_count


def _result(cases: list[Case], **more: Any) -> dict[str, Any]:
    return {"cases": cases, "kernels": generated_kernels(), **more}


def _dtype(device: str) -> torch.dtype:
    return torch.float32 if device == "cpu" else half_dtypes(device)[0]


def _compare(case: str, function: Function, inputs: list[Tensor], device: str, reference: Function = block) -> Case:
    dtype = _dtype(device)
    return compare(case, function, inputs, device, dtype, reference=reference, limit=2 * tolerance(dtype))


def inductor(device: str, timed: bool) -> dict[str, Any]:
    large = timed and device != "cpu" and free_bytes(device) > 4 << 30
    # Copies of one sequence fill a GPU, while the reference has only one to compute.
    copies, length, width = (16, 512, 1024) if large else (2, 128, 128)
    x, *weights = inputs = [randn(1, length, width), *block_weights(width)]
    leaves = [tensor.to(device, _dtype(device)).requires_grad_() for tensor in (x.repeat(copies, 1, 1), *weights)]
    upstream = torch.randn_like(leaves[0])

    def step(function: Function) -> None:
        torch.autograd.grad(function(*leaves), leaves, upstream)

    start = time.perf_counter()
    compiled = compile_afresh(block)
    step(compiled)
    synchronize(device)
    seconds = time.perf_counter() - start
    case = _compare(
        "transformer block",
        lambda x, *weights: compiled(x.repeat(copies, 1, 1), *weights),
        inputs,
        device,
        reference=lambda *exact: block(*exact).repeat(copies, 1, 1),
    )
    rivals = {"eager": block, "compiled": compiled} if timed else {}
    times = {name: measure(functools.partial(step, function), device, 0.5) for name, function in rivals.items()}
    return _result([case], seconds=seconds, times=times, params={"batch": copies, "length": length, "width": width})


def dynamic_shapes(device: str) -> dict[str, Any]:
    compiled, weights = compile_afresh(block, dynamic=True), block_weights(128)
    shapes = [(3, 40), (5, 77), (4, 136)]
    return _result(
        [_compare(f"batch {n}, length {t}", compiled, [randn(n, t, 128), *weights], device) for n, t in shapes]
    )


def reduce_overhead(device: str) -> dict[str, Any]:
    compiled, weights = compile_afresh(block, mode="reduce-overhead"), block_weights(128)
    counters = torch._dynamo.utils.counters["inductor"]
    skips_before = counters["cudagraph_skips"]
    cases = []
    for call in ("warm-up", "capture", "replay", "second replay"):
        torch.compiler.cudagraph_mark_step_begin()
        cases.append(_compare(call, compiled, [randn(2, 96, 128), *weights], device))
    return _result(cases, graphs_skipped=counters["cudagraph_skips"] > skips_before)


def compiled_flex(device: str, length: int, window: int) -> Function | None:
    """FlexAttention with a sliding window, if this torch has it for the device."""
    needed = (
        "torch._inductor.codegen.cpp_flex_attention_template"
        if device == "cpu"
        else "torch.nn.attention.flex_attention"
    )
    if not importlib.util.find_spec(needed):
        return None
    from torch.nn.attention import flex_attention as flex

    blocks = flex.create_block_mask(lambda b, h, q, k: (q >= k) & (q - k < window), None, None, length, length, device)
    return compile_afresh(lambda q, k, v: flex.flex_attention(q, k, v, block_mask=blocks), dynamic=False)


def flex_attention(device: str) -> dict[str, Any]:
    on_cpu = device == "cpu"
    length, window = (256, 64) if on_cpu else (2048, 512)
    if (compiled := compiled_flex(device, length, window)) is None:
        return _result([unsupported("FlexAttention", "this torch does not have it for this device")])
    reference = functools.partial(by_hand, mask=sliding_window(length, window))
    dtype = _dtype(device)
    cases = [
        compare(
            f"sliding window, head width {width}",
            compiled,
            [randn(1, 2, length, width) for _ in "qkv"],
            device,
            dtype,
            reference=reference,
            limit=2 * tolerance(dtype),
            backward=not on_cpu,  # the CPU kernel has no backward pass
        )
        for width in ((64,) if on_cpu else (64, 128))
    ]
    # Its kernels come from templates, which the kernel counter does not see.
    return {"cases": cases, "kernels": torch._dynamo.utils.counters["inductor"]["fxgraph_cache_miss"]}
