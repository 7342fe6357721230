"""A transformer block as a plain function of its weights, so that it runs in any dtype on any device."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

HEAD_WIDTH = 64


def block_weights(width: int) -> list[Tensor]:
    shapes = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    return [torch.randn(shape) / shape[1] ** 0.5 for shape in shapes]


def block(x: Tensor, qkv: Tensor, out: Tensor, up: Tensor, down: Tensor) -> Tensor:
    width = qkv.size(1)
    projected = F.linear(F.layer_norm(x, [width]), qkv)
    q, k, v = projected.unflatten(-1, (3, width // HEAD_WIDTH, HEAD_WIDTH)).permute(2, 0, 3, 1, 4).unbind()
    x = x + F.linear(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2), out)
    return x + F.linear(F.gelu(F.linear(F.layer_norm(x, [width]), up)), down)
