"""Compares the timer with Triton's do_bench on a GPU, or torch.utils.benchmark on the CPU, and with a fixed loop."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch
from torch.utils.benchmark import Timer

from gpu_doctor.probes.gemm import product, usual_dtype
from gpu_doctor.probes.timing import Work, _event_timer, _wall_clock_round, heat, measure

DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
SHAPES = [(8192, 8192, 8192), (16384, 8192, 1280), (16384, 3584, 8192), (2048, 2048, 2048)]
ROUNDS = 7


def reference(work: Work) -> float:
    if DEVICE == "cpu":
        return float(
            Timer("work()", globals={"work": work}, num_threads=torch.get_num_threads()).blocked_autorange().median
        )
    from triton.testing import do_bench

    return float(do_bench(work, return_mode="median")) / 1000


def fixed_loop(work: Work) -> None:
    """50 calls to warm up and 100 timed ones, with the same flush as ours."""
    timed_round = _wall_clock_round if DEVICE == "cpu" else _event_timer(DEVICE, flush=True)
    timed_round(work, 150)


def took(run: Callable[[Work], object], work: Work) -> float:
    start = time.perf_counter()
    run(work)
    return time.perf_counter() - start


def ours(work: Work) -> float:
    return measure(work, DEVICE, budget=0.3)["median"]


def main() -> None:
    for shape in SHAPES:
        sizes = [size // 8 if DEVICE == "cpu" else size for size in shape]
        work = product(DEVICE, sizes, usual_dtype(DEVICE), "linear")[0]
        heat(work, DEVICE, 2)
        rounds = [(reference(work), ours(work), reference(work)) for _ in range(ROUNDS)]
        off = statistics.median(2 * mine / (before + after) - 1 for before, mine, after in rounds)
        noise = statistics.median(abs(after / before - 1) for before, _, after in rounds)
        quicker = statistics.median(took(fixed_loop, work) / took(ours, work) for _ in range(3))
        print(
            f"{sizes}: {off:+.1%} from the reference, which varies by {noise:.1%}; {quicker:.1f}x as quick", flush=True
        )
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "gpu_doctor", "bench", "--allow-cpu", "--out", folder]
        print(f"all of bench: {took(lambda _: subprocess.run(command, stdout=subprocess.DEVNULL), print):.0f} s")


if __name__ == "__main__":
    main()
