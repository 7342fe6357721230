"""How each GPU's speed compares with that of the others of its kind."""

from __future__ import annotations

import bisect
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

from gpu_doctor.core.results import Status

Who = TypeVar("Who", bound=Hashable)
# Shares of the healthy figure. Healthy chips differ by 5% or more, and libraries by as much again.
WARN_BELOW, FAIL_BELOW = 0.85, 0.75
NOISY = 0.25  # from p10 to p90, over the median
# Those that the GPU limits, and not Python or the links to other GPUs.
COMPARABLE = (
    "bench.gemm",
    "bench.memory",
    "bench.host-transfer",
    "bench.elementwise",
    "bench.attention",
    "bench.sustained",
    "bench.training",
)


def grade(share: float) -> Status:
    return Status.FAIL if share < FAIL_BELOW else Status.WARN if share < WARN_BELOW else Status.PASS


def shares_of_the_others(
    rows: Iterable[tuple[Who, tuple[str, Hashable, Hashable], float]],
) -> dict[Who, dict[str, float]]:
    """For each GPU and benchmark, its median share of the others' median.

    A row is a GPU, a case and its figure. A case is the benchmark, the kind of GPU and the parameters.
    """
    cases: dict[tuple[str, Hashable, Hashable], dict[Who, float]] = defaultdict(dict)
    for who, case, value in rows:
        cases[case][who] = value
    shares: dict[Who, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (name, _, _), values in cases.items():
        ordered = sorted(values.values())
        for who, value in values.items() if len(values) > 1 else ():
            shares[who][name].append(value / _median_without(ordered, bisect.bisect_left(ordered, value)))
    return {who: {name: statistics.median(each) for name, each in own.items()} for who, own in shares.items()}


def _median_without(ordered: list[float], place: int) -> float:
    middle = ((len(ordered) - 2) // 2, (len(ordered) - 1) // 2)
    return sum(ordered[index + (index >= place)] for index in middle) / 2
