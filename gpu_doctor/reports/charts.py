"""Arranges measurements as bars, and as a matrix of GPU pairs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpu_doctor.core.results import Measurement, Report
from gpu_doctor.core.wording import figure

_DRAWN_OTHERWISE = ("bench.peer-copy", "bench.collectives", "bench.clock", "bench.power", "bench.temperature")
_SPLIT_BY = {"bench.gemm": "dtype", "bench.attention": "mask", "bench.inference": "mode"}
_NEEDS_NO_NAME = ("dtype", "op", "backend", "pass", "mode", "kernel", "direction", "collective", "layout")


def device_name(device: str | None) -> str:
    return "CPU" if device == "cpu" else f"GPU {device}" if device else ""


def binary_size(count: float) -> str:
    power = min(3, max(0, (int(count).bit_length() - 1) // 10))
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def described(params: Mapping[str, Any]) -> str:
    rest = dict(params)
    shape = ["x".join(str(rest.pop(key)) for key in "mnk")] if rest.keys() >= set("mnk") else []
    size = [binary_size(rest.pop("bytes"))] if isinstance(rest.get("bytes"), int) else []
    return ", ".join(
        [*shape, *(str(value) if key in _NEEDS_NO_NAME else f"{key} {value}" for key, value in rest.items()), *size]
    )


def hover(measurement: Measurement) -> str:
    spread = (
        f", p10 {figure(measurement.p10)}, p90 {figure(measurement.p90)}" if measurement.p10 and measurement.p90 else ""
    )
    marks = "".join(
        f", {name} {figure(value)}" for name in ("healthy", "peak") if (value := getattr(measurement, name))
    )
    return (
        f"{device_name(measurement.device)} {figure(measurement.value)} "
        f"{measurement.unit} ({measurement.basis}){spread}{marks}"
    ).strip()


@dataclass(frozen=True)
class Bar:
    label: str
    shown: Measurement
    hover: str


@dataclass(frozen=True)
class Chart:
    """Measurements that share an axis."""

    id: str
    caption: str
    bars: Sequence[Bar]

    @property
    def extent(self) -> float:
        return (
            max(
                max(each.value, each.p90 or 0, each.peak or 0, each.healthy or 0)
                for each in (bar.shown for bar in self.bars)
            )
            or 1
        )


def charts(report: Report) -> list[Chart]:
    groups: dict[tuple[Any, ...], list[Measurement]] = {}
    for each in report.measurements:
        if each.id not in _DRAWN_OTHERWISE:
            groups.setdefault((each.id, each.unit, each.params.get(_SPLIT_BY.get(each.id, ""))), []).append(each)
    return list(map(_chart, groups.values()))


def _chart(measured: Sequence[Measurement]) -> Chart:
    """With many cases on many GPUs, each case gets one bar, that of its slowest GPU."""
    shared = {
        key: value
        for key, value in measured[0].params.items()
        if all(each.params.get(key) == value for each in measured)
    }
    if not shared.keys() >= set("mnk"):
        shared = {key: value for key, value in shared.items() if key not in ("m", "n", "k")}
    cases: dict[str, list[Measurement]] = {}
    for each in measured:
        cases.setdefault(described({key: value for key, value in each.params.items() if key not in shared}), []).append(
            each
        )
    if len(cases) == 1 or len(measured) <= 8:
        several = len({each.device for each in measured}) > 1
        bars = [
            Bar(
                ", ".join(filter(None, (case, device_name(each.device) if several or not case else ""))),
                each,
                hover(each),
            )
            for case, own in cases.items()
            for each in own
        ]
        return Chart(measured[0].id, described(shared), bars)
    bars = [Bar(case, min(own, key=lambda each: each.value), "\n".join(map(hover, own))) for case, own in cases.items()]
    slowest = "; the slowest GPU of each case" if len(measured) > len(cases) else ""
    return Chart(measured[0].id, described(shared) + slowest, bars)


def pairs(report: Report) -> dict[str, dict[str, Measurement]]:
    """Peer copies by source and then by target."""
    rows: dict[str, dict[str, Measurement]] = {}
    for each in report.measurements:
        if each.id == "bench.peer-copy" and each.device:
            rows.setdefault(each.device, {})[each.params["to"]] = each
    return rows
