"""Times the commands that read a file, on a usual input and one ten times as large, against `--help`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS = 5


def timed(*arguments: str, stdin: Path = Path(os.devnull)) -> tuple[float, int]:
    """The median seconds, and the peak MiB."""
    runs = []
    for _ in range(ROUNDS):
        with stdin.open("rb") as source:
            start, quiet = time.perf_counter(), subprocess.DEVNULL
            child = subprocess.Popen([sys.executable, "-m", "gpu_doctor", *arguments], stdin=source, stdout=quiet)
            usage = os.wait4(child.pid, 0)[2]
        runs.append((time.perf_counter() - start, usage.ru_maxrss >> 10))
    return sorted(runs)[ROUNDS // 2]


def lines(count: int, make: Callable[[int], str]) -> str:
    path = Path(f"{count}.txt")
    with path.open("w") as file:  # a child's peak memory starts from ours
        file.writelines(f"{make(number)}\n" for number in range(1, count + 1))
    return str(path)


def main() -> None:
    results = {
        "--help": timed("--help"),
        "list": timed("list"),
        "explain ID": timed("explain", "health.ecc"),
        "explain ERROR": timed("explain", "No HIP GPUs are available"),
        "compare": timed("compare", "mi300x", "h100"),
        "snapshot": timed("snapshot", "node.json"),
        "its replay": timed("--sysroot", "node.json"),
    }
    for scale in (1, 10):
        log = lines(
            50_000 * scale, lambda step: f"[rank {step % 8}] step {step}: loss {1 / step:.6f}, CUDA out of memory"
        )
        results[f"explain, {50_000 * scale:,} lines"] = timed("explain", "-", stdin=Path(log))
        shapes = lines(1000 * scale, lambda tokens: f"GemmTunableOp_Half_TN,tn_4096_{tokens}_4096,Gemm_1,0.1")
        results[f"tune inspect, {1000 * scale:,} rows"] = timed("tune", "inspect", shapes)
        results[f"tune --dry-run, {1000 * scale:,} shapes"] = timed(
            "tune", "--shapes", shapes, "--dry-run", "--target", "mi300x"
        )
    for name, (seconds, memory) in results.items():
        print(f"| `{name}` | {seconds:.2f} | {seconds / results['--help'][0]:.1f} | {memory} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
