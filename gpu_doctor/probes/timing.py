"""The one timer. It uses plain torch events, so that it works when Triton does not."""

from __future__ import annotations

import os
import statistics
import time
from typing import Callable

import torch

_FLUSH_BYTES = 512 << 20  # twice MI300X's Infinity Cache
_ROUND = 10
_STABLE = 0.01


def free_bytes(device: str) -> int:
    if device == "cpu":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
    return torch.cuda.mem_get_info(device)[0]


def synchronize(device: str) -> None:
    if device != "cpu":
        torch.cuda.synchronize(device)


def measure(work: Callable[[], object], device: str, warm_up: float = 0.3, budget: float = 1.5) -> dict[str, float]:
    """Seconds per call: rounds of calls until the median stops moving, or `budget` seconds are spent."""
    warm = time.perf_counter() + warm_up
    while True:
        work()
        synchronize(device)
        if time.perf_counter() > warm:
            break
    timed_round = _wall_clock_round if device == "cpu" else _event_timer(device)
    deadline = time.perf_counter() + budget
    times = timed_round(work)
    while time.perf_counter() < deadline:
        latest = timed_round(work)
        drift = abs(statistics.median(latest) / statistics.median(times) - 1)
        times += latest
        if drift < _STABLE and len(times) >= 3 * _ROUND:
            break
    deciles = statistics.quantiles(times, n=10, method="inclusive")
    return {"median": deciles[4], "p10": deciles[0], "p90": deciles[8], "runs": len(times)}


def _wall_clock_round(work: Callable[[], object]) -> list[float]:
    times = []
    for _ in range(_ROUND):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def _event_timer(device: str) -> Callable[[Callable[[], object]], list[float]]:
    flush = torch.empty(min(_FLUSH_BYTES, free_bytes(device) // 4), dtype=torch.int8, device=device)

    def timed_round(work: Callable[[], object]) -> list[float]:
        events = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(_ROUND)]
        for start, end in events:
            flush.zero_()
            start.record()
            work()
            end.record()
        synchronize(device)
        return [start.elapsed_time(end) / 1000 for start, end in events]

    return timed_round
