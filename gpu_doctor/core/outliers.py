"""How each GPU's speed compares with that of the others of its kind."""

from __future__ import annotations

import bisect
import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

from gpu_doctor.core.results import Measurement

Who = TypeVar("Who", bound=Hashable)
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


def shares_of_the_others(rows: Iterable[tuple[Who, Hashable, Measurement]]) -> dict[Who, dict[str, float]]:
    """For each GPU and benchmark, its median share of the others' median. A row is a GPU, its kind and a figure."""
    cases: dict[tuple[str, Hashable, str], dict[Who, float]] = defaultdict(dict)
    for who, kind, each in rows:
        if each.id in COMPARABLE and each.value > 0:
            cases[each.id, kind, repr(sorted(each.params.items()))][who] = each.value
    shares: dict[Who, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (name, _, _), values in cases.items():
        ordered = sorted(values.values())
        for who, value in values.items() if len(values) > 1 else ():
            shares[who][name].append(value / _median_without(ordered, bisect.bisect_left(ordered, value)))
    return {who: {name: statistics.median(each) for name, each in own.items()} for who, own in shares.items()}


def _median_without(ordered: list[float], place: int) -> float:
    middle = ((len(ordered) - 2) // 2, (len(ordered) - 1) // 2)
    return sum(ordered[index + (index >= place)] for index in middle) / 2
