"""Times the node commands against `python -m torch.utils.collect_env`. Run it with a Python that has torch."""

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 7


def seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    compileall.compile_dir(Path(__file__).parents[1] / "gpu_doctor", quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as folder:
        check = ("gpu_doctor", "--allow-cpu", "--out", folder)
        commands = {
            "collect_env": ("torch.utils.collect_env",),
            "--level quick": (*check, "--level", "quick"),
            "--help": ("gpu_doctor", "--help"),
            "list": ("gpu_doctor", "list"),
        }
        # Interleaved, so that a slow spell of the machine falls on all alike.
        rounds = [{name: seconds(*command) for name, command in commands.items()} for _ in range(ROUNDS)]
        medians = {name: statistics.median(times[name] for times in rounds) for name in commands}
        medians["--level standard (one run)"] = seconds(*check)
    for name, median in medians.items():
        print(f"{name:28} {median:6.2f} s  {median / medians['collect_env']:6.2f} x collect_env")


if __name__ == "__main__":
    main()
