"""Runs the GEMM that a TunableOp key stands for. TunableOp's settings and results last as long as the process."""

from __future__ import annotations

import contextlib
import os
import resource
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .gemm import scaled_mm, tf32
from .reference import TF32_TOLERANCE, TOLERANCES, Case, relative_error, tolerance, verdict
from .timing import measure, synchronize, timed

_ROTATING_MIB = 512  # beyond MI300X's Infinity Cache; torch's default there is 4
_state: dict[str, Any] = {}


class Product:
    """torch's out = left @ right is BLAS's C = A x B with everything transposed, so A is `right`."""

    def __init__(self, device: str, gemm: dict[str, Any]) -> None:
        (m, n, k), (lda, ldb, ldc) = (gemm[name] for name in "mnk"), gemm["leading"]
        self.is_tf32, self._batch, self._device = gemm["dtypes"] == ["tf32"], gemm["batch"], device
        dtypes = [getattr(torch, name.replace("tf32", "float32")) for name in gemm["dtypes"]]
        self.right = self._matrix(k, m, lda, gemm["layout"][0] == "t", dtypes[0])
        self.left = self._matrix(n, k, ldb, gemm["layout"][1] == "t", dtypes[len(dtypes) // 2])
        self.out = self._matrix(n, m, ldc, False, dtypes[-1])
        self.bias = (
            torch.randn(m, device=device).to(getattr(torch, gemm["bias"].replace("tf32", "float32")))
            if gemm["bias"]
            else None
        )
        shapes = ((n, 1), (1, m)) if gemm["rowwise"] else ((), ())
        self.scales = [torch.full(shape, 0.5, device=device) for shape in shapes] if len(dtypes) == 3 else None
        self.is_dense = ldc == m and {lda, ldb} <= {m, n, k}

    def _matrix(self, rows: int, columns: int, leading: int, transposed: bool, dtype: torch.dtype) -> Tensor:
        strides = (1, leading) if transposed else (leading, 1)
        span = max((rows - 1) * strides[0] + (columns - 1) * strides[1] + 1, 1)
        span += -span % 8 if self._batch else 0
        values = torch.randn(
            (self._batch or 1) * span, device=self._device, dtype=dtype if dtype.itemsize > 1 else None
        )
        batch = ((self._batch,), (span,)) if self._batch else ((), ())
        return values.to(dtype).as_strided((*batch[0], rows, columns), (*batch[1], *strides))

    def run(self) -> Tensor:
        if self.scales:
            return scaled_mm(self.left, self.right, self.scales[0], self.scales[1], self.out.dtype, bias=self.bias)
        if self.bias is not None:
            return torch.addmm(self.bias, self.left, self.right, out=self.out)
        return (
            torch.bmm(self.left, self.right, out=self.out)
            if self._batch
            else torch.mm(self.left, self.right, out=self.out)
        )

    def errors(self) -> dict[str, float]:
        """Against float64 on a grid. The key holds neither alpha nor beta, so one kernel must serve them all."""
        rows, columns = (slice(None, None, size // 64 | 1) for size in self.out.shape[-2:])
        batches = [slice(None, None, self._batch // 3 | 1)] if self._batch else []

        def exact(tensor: Tensor, *place: slice) -> Tensor:
            return tensor[(*batches, *place)].cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)

        def error(got: Tensor, want: Tensor) -> float:
            pair = [
                torch.view_as_real(each) if each.is_complex() else each for each in (exact(got, rows, columns), want)
            ]
            return relative_error(*pair)

        want = exact(self.left, rows) @ exact(self.right, slice(None), columns) * (0.25 if self.scales else 1)
        added = 0 if self.bias is None else self.bias[columns].cpu().double()
        errors = {"the output": error(self.run(), want + added)}
        if self.bias is not None and not self.scales:
            errors["the output with alpha 0.5"] = error(
                torch.addmm(self.bias, self.left, self.right, alpha=0.5, out=self.out), want / 2 + added
            )
        elif not self.scales:
            before = exact(self.out.copy_(self.out.flip(-1)), rows, columns)
            got = (torch.Tensor.baddbmm_ if self._batch else torch.Tensor.addmm_)(
                self.out, self.left, self.right, beta=-2, alpha=0.5
            )
            errors["the output with alpha 0.5 and beta -2"] = error(got, want / 2 - 2 * before)
        return errors

    @property
    def limit(self) -> float:
        dtype = self.out.dtype
        if dtype.itemsize == 1:
            return 0.2
        return (
            TF32_TOLERANCE
            if self.is_tf32
            else TOLERANCES[torch.bfloat16]
            if self.scales
            else tolerance(dtype.to_real())
        )


@contextlib.contextmanager
def _product(device: str, gemm: dict[str, Any]) -> Iterator[Product]:
    product = Product(device, gemm)
    with tf32(product.is_tf32):
        yield product


def _tunable() -> Any:
    from torch.cuda import tunable

    return tunable


def support(device: str) -> dict[str, Any]:
    if device == "cpu" or not hasattr(torch._C, "_cuda_tunableop_enable"):
        return {"support": "absent", "validators": {}}
    # CUDA builds gained kernels to choose from together with this function.
    has_choice = torch.version.hip or hasattr(_tunable(), "set_cublaslt_requested_algo_count")
    return {"support": "tunes" if has_choice else "one-candidate", "validators": dict(_tunable().get_validators())}


def loaded(device: str) -> dict[str, Any]:
    """What torch reads by itself, going by the environment."""
    return {"rows": [row[:3] for row in _tunable().get_results()], "validators": dict(_tunable().get_validators())}


def default_time(device: str, gemm: dict[str, Any]) -> dict[str, float]:
    with _product(device, gemm) as product:
        product.run()
        return measure(product.run, device, budget=0.05)


def _used_bytes(device: str) -> int:
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info(device)
    return total - free + resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _start(results: str, tuning: bool) -> None:
    """The name must be set before anything else, or torch reads and later rewrites the file in the working folder."""
    if not _state:
        _tunable().set_filename(
            _state.setdefault("results", results if tuning else os.path.join(os.path.dirname(results), "unused.csv"))
        )
        _tunable().tuning_enable(tuning)
        _state["accepted"] = tuning or _tunable().read_file(results)
        _tunable().enable(True)


def tune(device: str, gemm: dict[str, Any], results: str) -> dict[str, Any]:
    _start(results, tuning=True)
    used, known = _used_bytes(device), set(_tunable().get_results())
    with _product(device, gemm) as product:
        if hasattr(_tunable(), "set_rotating_buffer_size"):  # rotating a view has crashed it
            _tunable().set_rotating_buffer_size(_ROTATING_MIB if product.is_dense else 0)
        product.run()
        synchronize(device)
    del product
    return {
        "rows": [row for row in _tunable().get_results() if row not in known],
        "used_before": used,
        "used_after": _used_bytes(device),
    }


def _against_default(product: Product) -> float:
    """Every element, since a bad tile can lie between the points of a grid."""
    got = product.run().to(torch.complex64 if product.out.is_complex() else torch.float32, copy=True)
    _tunable().enable(False)
    want = product.run().to(got.dtype)
    _tunable().enable(True)
    return float(((got - want).abs().max() / want.abs().max()).nan_to_num(float("inf"), float("inf")))


def trial(device: str, gemm: dict[str, Any], results: str | None, row: list[str]) -> dict[str, Any] | None:
    """With the default kernel, or with the one in `results`. None means that torch did not take that row."""
    if results:
        _start(results, tuning=False)
        if not _state["accepted"] or tuple(row) not in (each[:3] for each in _tunable().get_results()):
            return None
    with _product(device, gemm) as product:
        errors = product.errors()
        if results:
            errors["its worst element"] = _against_default(product) * min(1, product.limit / 1e-6)
        checked: Case = verdict("", errors, product.limit)
        return timed(checked, product.run, device, {}, budget=0.2)
