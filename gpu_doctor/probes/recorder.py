"""Counts a program's GEMMs by the key that TunableOp would give each. The rules are those of ATen's Blas.cpp."""

from __future__ import annotations

import mmap
import os
import tempfile
import threading
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_FOLDER = "GPU_DOCTOR_RECORD_INTO"
_MOST_KEYS = 1 << 20
_NAMES = {
    "float32": "float", "float64": "double", "float16": "Half", "bfloat16": "BFloat16",
    "complex64": "c10::complex<float>", "complex128": "c10::complex<double>",
}  # fmt: skip
# Where the first matrix is among each operator's arguments.
_GEMMS = {
    "mm": 0,
    "bmm": 0,
    "_scaled_mm": 0,
    "addmm": 1,
    "addmm_": 1,
    "_addmm_activation": 1,
    "baddbmm": 1,
    "baddbmm_": 1,
}
# Under inference_mode these arrive whole, and would call their GEMMs out of our sight.
_COMPOSITES = {"linear", "matmul", "linalg_matmul", "einsum", "tensordot", "inner", "linalg_multi_dot"}
_COMPOSITE_KEY = torch._C.DispatchKey.CompositeImplicitAutograd


def _name(dtype: torch.dtype) -> str | None:
    name = str(dtype)[len("torch.") :]
    if name == "float32":
        matmul = torch.backends.cuda.matmul
        return (
            "tf32"
            if (
                matmul.fp32_precision == "tf32"
                if hasattr(torch._C, "_get_fp32_precision_getter")
                else matmul.allow_tf32
            )
            else "float"
        )
    return name.capitalize() if name.startswith("float8") else _NAMES.get(name)


def _operand(matrix: Tensor, is_batched: bool) -> tuple[str, int]:
    """Its transposition and leading dimension. A matrix that fits neither layout is copied."""
    (rows, columns), (row_stride, column_stride) = matrix.shape[-2:], matrix.stride()[-2:]
    by_rows, by_columns = column_stride == 1 and row_stride >= columns, row_stride == 1 and column_stride >= rows
    if matrix.is_contiguous() and not is_batched:
        return "n", row_stride
    if by_columns and not (is_batched and by_rows):
        return "t", column_stride
    return "n", row_stride if by_rows else columns


def key_of(op: str, args: Any, kwargs: dict[str, Any], out: Tensor) -> str | None:
    left, right = args[_GEMMS[op] : _GEMMS[op] + 2]
    is_batched = left.dim() == 3
    if not (left.numel() and right.numel() and _name(left.dtype)) or (op != "_scaled_mm" and out.dtype != left.dtype):
        return None
    if _operand(out, is_batched)[0] == "t":
        left, right, out = right.mT, left.mT, out.mT
    (a, lda), (b, ldb), (_, ldc) = (_operand(matrix, is_batched) for matrix in (right, left, out))
    kind, dtypes, batch, tail = "Gemm", _name(left.dtype), "", ""
    if is_batched and len(left) > 1:
        kind, batch = "GemmStridedBatched", f"_B_{len(left)}"
    elif op == "_scaled_mm":
        bias = args[4] if len(args) > 4 else kwargs.get("bias")
        names = [_name(each.dtype) for each in (right, left, out, *(() if bias is None else (bias,)))]
        kind, dtypes = "ScaledGemm", "_".join(str(name).replace("tf32", "float") for name in names[:3])
        tail = f"_rw_{len(args) > 2 and args[2] is not None and args[2].numel() > 1:d}_bias_{(*names, None)[3]}"
    elif op in ("addmm", "_addmm_activation") and _fuses_bias(args[0], right, out, kwargs):
        kind = "GemmAndBias"
    sizes = f"{right.size(-1)}_{left.size(-2)}_{left.size(-1)}{batch}_ld_{lda}_{ldb}_{ldc}{tail}"
    return f"{kind}TunableOp_{dtypes}_{(a + b).upper()},{a}{b}_{sizes}"


def _fuses_bias(bias: Tensor, right: Tensor, out: Tensor, kwargs: dict[str, Any]) -> bool:
    is_allowed = os.environ.get("DISABLE_ADDMM_CUDA_LT") != "1" and not out.is_complex() and kwargs.get("beta", 1) == 1
    return (
        is_allowed
        and bias.shape == right.shape[1:]
        and bias.is_contiguous()
        and out.is_contiguous()
        and min(right.shape) > 1
    )


class Counts:
    """They live in a mapped file, so they outlast os._exit and SIGKILL, which is how workers often end."""

    def __init__(self) -> None:
        self.pid, self._places, self._lock = os.getpid(), dict[str, int](), threading.Lock()
        descriptor, path = tempfile.mkstemp(".counts", dir=os.environ[_FOLDER])
        os.ftruncate(descriptor, 8 * _MOST_KEYS)
        self._counts = memoryview(mmap.mmap(descriptor, 8 * _MOST_KEYS)).cast("Q")
        self._keys = os.open(f"{path}.keys", os.O_WRONLY | os.O_CREAT)

    def add(self, key: str) -> None:
        with self._lock:
            if key not in self._places and len(self._places) < _MOST_KEYS:
                os.write(self._keys, f"{key}\n".encode())
                self._places[key] = len(self._places)
            if key in self._places:
                self._counts[self._places[key]] += 1


class Recorder(TorchDispatchMode):
    supports_higher_order_operators = True
    counts: Counts | None = None

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Without this, torch.compile would silently run eagerly."""
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, op = kwargs or {}, getattr(func, "_opname", None) if getattr(func, "namespace", "") == "aten" else None
        if op and any(hasattr(kind, "__tensor_flatten__") for kind in types):
            return NotImplemented  # a DTensor, say, comes back as its local tensors
        if op in _COMPOSITES and func.has_kernel_for_dispatch_key(_COMPOSITE_KEY):
            with self:
                return func._op_dk(_COMPOSITE_KEY, *args, **kwargs)
        result = func(*args, **kwargs)
        out = result[0] if op == "_scaled_mm" and isinstance(result, tuple) else result
        if op in _GEMMS and type(out) is Tensor and not out.is_meta:
            is_dense = all(
                each.layout == torch.strided and not each.is_nested for each in args[_GEMMS[op] : _GEMMS[op] + 2]
            )
            if key := is_dense and key_of(op, args, kwargs, out):
                if Recorder.counts is None or Recorder.counts.pid != os.getpid():
                    Recorder.counts = Counts()
                Recorder.counts.add(f"{key},{'seen' if out.is_cuda else 'predicted'}")
        return result


_RECORDER = Recorder()  # torch 2.4 crashes on a mode that nothing else refers to


def start() -> None:
    if not os.path.isdir(os.environ.get(_FOLDER, "")):
        return
    thread: Any = threading.Thread
    run_thread = thread._bootstrap_inner

    def run_recorded(self: threading.Thread) -> None:
        """A mode belongs to one thread, and servers do their work in others."""
        torch._C._push_on_torch_dispatch_stack(_RECORDER)
        try:
            run_thread(self)
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    thread._bootstrap_inner = run_recorded
    _RECORDER.__enter__()
