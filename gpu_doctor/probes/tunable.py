"""One GEMM with TunableOp. Its settings and results stick to a process, so each probe here needs a fresh one."""

from __future__ import annotations

from typing import Any

import torch

from .gemm import gemm

_SIZE = 4096


def support(device: str) -> str:
    if device == "cpu" or not hasattr(torch._C, "_cuda_tunableop_enable"):
        return "absent"
    from torch.cuda import tunable

    # CUDA builds gained kernels to choose from together with this function.
    has_choice = torch.version.hip or hasattr(tunable, "set_cublaslt_requested_algo_count")
    return "tunes" if has_choice else "one-candidate"


def untuned(device: str) -> dict[str, Any]:
    return gemm(device, [_SIZE] * 3, warm=0.5)


def tune(device: str, results: str) -> None:
    from torch.cuda import tunable

    tunable.set_filename(results)
    tunable.enable(True)
    tunable.tuning_enable(True)
    gemm(device, [_SIZE] * 3, warm=0.5)
    if hasattr(tunable, "write_file"):  # later releases write each result as they find it
        tunable.write_file(results)


def tuned(device: str, results: str) -> dict[str, Any]:
    from torch.cuda import tunable

    tunable.set_filename(results)
    tunable.enable(True)
    tunable.tuning_enable(False)
    # A rejected file only warns, and the default kernel would then pass for the tuned one.
    loaded: Any = tunable.get_results() if tunable.read_file(results) else ()
    measured = gemm(device, [_SIZE] * 3, warm=0.5)
    shape = "_{n}_{m}_{k}".format(**measured["params"])
    return {**measured, "kernel": next((row[2] for row in loaded if shape in row[1]), None)}
