"""Lists of hosts as Slurm writes them: mi[01-04,07],login."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable

from gpu_doctor.core.errors import InputError

MOST_HOSTS = 100_000
_NAME = r"(?:[\w.-]|\[\d{1,9}(?:-\d{1,9})?(?:, ?\d{1,9}(?:-\d{1,9})?)*\])+"


def expand(text: str) -> list[str]:
    if re.sub(_NAME, "", text).replace(",", "").strip() or not (names := re.findall(_NAME, text)):
        raise InputError(f"{text[:80]!r} is not a list of hosts such as mi[01-32],login")
    hosts: list[str] = []
    for name in names:
        parts = [_numbers(part) if place % 2 else [part] for place, part in enumerate(re.split(r"[\[\]]", name))]
        if len(hosts) + math.prod(map(len, parts)) > MOST_HOSTS:
            raise InputError(f"{text[:80]!r} has more than {MOST_HOSTS:,} hosts")
        hosts += map("".join, itertools.product(*parts))
    return list(dict.fromkeys(hosts))


def _numbers(ranges: str) -> list[str]:
    found: list[str] = []
    for first, _, last in (each.strip().partition("-") for each in ranges.split(",")):
        numbers = range(int(first), int(last or first) + 1)
        if not 0 < len(numbers) <= MOST_HOSTS - len(found):
            raise InputError(f"[{ranges[:80]}] must count upwards, through at most {MOST_HOSTS:,} hosts")
        found += (str(number).zfill(len(first)) for number in numbers)
    return found


def fold(hosts: Iterable[str]) -> str:
    groups: dict[tuple[str, int], list[int]] = {}
    for host in set(hosts):
        stem = host.rstrip("0123456789")
        stem = host if len(host) - len(stem) > 9 else stem
        groups.setdefault((stem, len(host) - len(stem)), []).append(int(host[len(stem) :] or 0))
    return ",".join(
        stem + _ranges(sorted(numbers), width) * bool(width) for (stem, width), numbers in sorted(groups.items())
    )


def _ranges(numbers: list[int], width: int) -> str:
    runs = (
        [number for _, number in run]
        for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    )
    text = ",".join("-".join(str(end).zfill(width) for end in dict.fromkeys((run[0], run[-1]))) for run in runs)
    return f"[{text}]" if numbers[1:] else text
