"""The one timer. It uses plain torch events, so that it works when Triton does not."""

from __future__ import annotations

import contextlib
import math
import os
import statistics
import time
from typing import Any, Callable

import torch

from .reference import Case

Work = Callable[[], object]
Result = dict[str, Any]

_FLUSH_BYTES = 512 << 20  # twice MI300X's Infinity Cache
_ROUND, _MOST_RUNS = 10, 60
_PRECISION = 0.01


def free_bytes(device: str) -> int:
    if device != "cpu":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as limit:
        total = min(total, int(limit.read()))
    return total // 4


def synchronize(device: str) -> None:
    if device != "cpu":
        torch.cuda.synchronize(device)


def heat(work: Work, device: str, seconds: float) -> None:
    """A power-limited GPU takes a moment to drop from its boost clock."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for _ in range(1 if device == "cpu" else 4):
            work()
        synchronize(device)


def measure(
    work: Work, device: str, budget: float = 1, agree: Callable[[list[float]], list[float]] | None = None
) -> dict[str, float]:
    """Seconds per call, from rounds of calls until the median is known to 1% or `budget` seconds are spent.

    Ranks of a collective `agree` on each round's times, so that they all stop together, and flush nothing.
    """
    timed_round = _wall_clock_round if device == "cpu" else _event_timer(device, flush=agree is None)
    agreed: Callable[[list[float]], list[float]] = agree or list
    # Calls that take seconds need neither a warm-up nor ten of them.
    calls = max(3, min(_ROUND, int(budget / agreed(timed_round(work, 1))[0])))
    timed_round(work, calls // 4)
    times: list[float] = []
    while not (len(times) >= _MOST_RUNS or sum(times) > budget or _is_settled(times)):
        times += agreed(timed_round(work, calls))
    deciles = statistics.quantiles(times, n=10, method="inclusive")
    return {"median": deciles[4], "p10": deciles[0], "p90": deciles[8], "runs": len(times)}


def _is_settled(times: list[float]) -> bool:
    """The median's 95% interval is narrow, and the clocks are no longer drifting."""
    if len(times) < 2 * _ROUND:
        return False
    ordered, middle, reach = sorted(times), len(times) // 2, math.ceil(math.sqrt(len(times)))
    drift = abs(statistics.median(times[-_ROUND:]) - ordered[middle])
    return max(drift, (ordered[middle + reach] - ordered[middle - reach]) / 2) < _PRECISION * ordered[middle]


def _wall_clock_round(work: Work, calls: int) -> list[float]:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def _event_timer(device: str, flush: bool) -> Callable[[Work, int], list[float]]:
    size = min(_FLUSH_BYTES, torch.cuda.mem_get_info(device)[0] // 4) if flush else 0
    cache = torch.empty(size // 4, dtype=torch.int32, device=device)

    def timed_round(work: Work, calls: int) -> list[float]:
        events = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(calls)]
        for start, end in events:
            cache.zero_()  # this also keeps the GPU busy while the next call is launched
            start.record()
            work()
            end.record()
        synchronize(device)
        return [max(start.elapsed_time(end) / 1000, 1e-9) for start, end in events]

    return timed_round


def timed(
    check: Case, work: Work, device: str, params: dict[str, Any], flops: float = 0, moved: float = 0, **options: Any
) -> Result:
    """What every benchmark returns. A wrong kernel is not timed."""
    is_right = check["error"] <= check["limit"]
    return {
        "check": check,
        "params": params,
        "flops": flops,
        "bytes": moved,
        "time": measure(work, device, **options) if is_right else None,
    }
