"""Each backend of scaled_dot_product_attention, against attention written out by hand."""

from __future__ import annotations

import contextlib
import math
import warnings
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, randn
from torch.nn.attention import SDPBackend, sdpa_kernel

from .reference import Case, compare, dtype_name, half_dtypes, tolerance, unsupported

_BACKENDS = {"flash": "FLASH_ATTENTION", "efficient": "EFFICIENT_ATTENTION", "cudnn": "CUDNN_ATTENTION", "math": "MATH"}
_DECLINED = ("No available kernel", "No viable backend", "enable_gqa")


@dataclass
class Variant:
    name: str
    length: int
    batch: int = 2
    heads: int = 4
    kv_heads: int = 4
    width: int = 64
    causal: bool = False
    mask: Tensor | None = None
    strided: str = ""  # which of q, k and v are transposed views, as they are in most models


def sliding_window(length: int, window: int) -> Tensor:
    distance = torch.arange(length)[:, None] - torch.arange(length)
    return (distance >= 0) & (distance < window)


def by_hand(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    k, v = (tensor.repeat_interleave(q.size(1) // tensor.size(1), 1) for tensor in (k, v))
    scores = q @ k.transpose(-1, -2) / math.sqrt(q.size(-1))
    return (scores if mask is None else scores.masked_fill(~mask, -math.inf)).softmax(-1) @ v


def forced(backend: str) -> contextlib.AbstractContextManager[object]:
    return sdpa_kernel(getattr(SDPBackend, _BACKENDS[backend])) if backend in _BACKENDS else contextlib.nullcontext()


def is_declined(error: Exception, backend: str) -> bool:
    """cuDNN may decline only once it is called. That is a fault if torch picks it unasked, not if we force it."""
    return any(
        phrase in str(error) for phrase in ((*_DECLINED, "execution plans") if backend == "cudnn" else _DECLINED)
    )


def _variants(device: str) -> list[Variant]:
    long = 256 if device == "cpu" else 2048  # MI300X has been right below 1024 and wrong above
    padding = (torch.arange(7) < torch.tensor([[7], [4]]))[:, None, None, :].expand(2, 1, 7, 7).contiguous()
    return [
        Variant("plain", 128),
        Variant("causal", 128, causal=True),
        Variant("causal, odd length", 77, causal=True),
        Variant("padding mask", 7, mask=padding),
        Variant("sliding window", long, batch=1, heads=1, kv_heads=1, mask=sliding_window(long, long // 4)),
        Variant("grouped-query", 96, heads=8, kv_heads=2, causal=True),
        Variant("non-contiguous V", 62, batch=1, heads=16, kv_heads=16, width=128, strided="v"),
        Variant("non-contiguous Q, K and V", 80, causal=True, strided="qkv"),
    ]


def _run(variant: Variant, device: str, dtype: torch.dtype, backend: str) -> Case:
    def arrange(tensors: tuple[Tensor, ...]) -> list[Tensor]:
        views = [tensor.transpose(1, 2) for tensor in tensors]
        return [view if name in variant.strided else view.contiguous() for name, view in zip("qkv", views)]

    def fused(*tensors: Tensor) -> Tensor:
        q, k, v = arrange(tensors)
        mask = None if variant.mask is None else variant.mask.to(device)
        grouped: dict[str, Any] = {"enable_gqa": True} if variant.kv_heads != variant.heads else {}
        with forced(backend):
            return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, is_causal=variant.causal, **grouped)

    def reference(*tensors: Tensor) -> Tensor:
        q, k, v = arrange(tensors)
        return by_hand(q, k, v, sliding_window(variant.length, variant.length) if variant.causal else variant.mask)

    heads = (variant.heads, variant.kv_heads, variant.kv_heads)
    inputs = [randn(variant.batch, variant.length, count, variant.width) for count in heads]
    try:
        return compare(variant.name, fused, inputs, device, dtype, reference=reference, limit=2 * tolerance(dtype))
    except (RuntimeError, TypeError) as error:
        if not is_declined(error, backend):
            raise
        return unsupported(f"{dtype_name(dtype)} {variant.name}", "the backend declines it")


def attention(device: str, backend: str) -> list[Case]:
    """`backend` is a key of _BACKENDS, or "default" for whichever torch picks."""
    dtypes = [*half_dtypes(device), *([torch.float32] if backend in ("efficient", "math") or device == "cpu" else [])]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a paragraph for every backend that declines
        return [_run(variant, device, dtype, backend) for dtype in dtypes for variant in _variants(device)]
