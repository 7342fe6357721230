"""Line and scatter plots, as coordinates for the SVG in plots.html."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpu_doctor.core.results import Measurement, Report
from gpu_doctor.core.wording import figure
from gpu_doctor.reports.charts import binary_size, described, device_name, hover

LEFT, RIGHT, TOP, BOTTOM = 62, 500, 10, 256
_OVER_TIME = {
    "bench.sustained": "Speed",
    "bench.clock": "Clock",
    "bench.power": "Power",
    "bench.temperature": "Temperature",
}


class Point(NamedTuple):
    x: float
    y: float
    hover: str


class Series(NamedTuple):
    name: str
    points: Sequence[Point]
    kind: str = "line"  # or dots, or roof


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    pixels: tuple[int, int]
    is_log: bool = False
    label: Callable[[float], str] = "{:,g}".format

    def at(self, value: float) -> float:
        low, here, high = (math.log(each) if self.is_log else each for each in (self.ticks[0], value, self.ticks[-1]))
        return round(self.pixels[0] + (self.pixels[1] - self.pixels[0]) * (here - low) / (high - low), 1)


def _linear(values: Iterable[float]) -> list[float]:
    top = max(values) or 1
    unit = 10 ** math.floor(math.log10(top / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if top / (unit * factor) <= 6)
    return [step * place for place in range(math.ceil(top / step) + 1)]


def _powers(values: Sequence[float], base: int) -> list[float]:
    low, high = math.floor(math.log(min(values), base) + 1e-9), math.ceil(math.log(max(values), base) - 1e-9)
    return [float(base) ** power for power in range(low, max(high, low + 1) + 1)]


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]


def _across(title: str, ticks: Sequence[float], *more: Any) -> Axis:
    return Axis(title, ticks, (LEFT, RIGHT), *more)


def _up(title: str, ticks: Sequence[float], *more: Any) -> Axis:
    return Axis(title, ticks, (BOTTOM, TOP), *more)


def roofline(facts: Mapping[str, Any]) -> Plot:
    (memory, *maths), kernels = facts["roofs"], facts["kernels"]
    slope = memory["value"] / 1000
    xs = _powers([*(each["intensity"] for each in kernels), *(roof["value"] / slope * 1.01 for roof in maths)], 10)
    ys = _powers([*(each["tflops"] for each in kernels), *(roof["value"] for roof in maths), xs[0] * slope], 10)
    series = []
    for limit in ("maths", "memory", "latency"):
        points = [
            Point(
                each["intensity"],
                each["tflops"],
                f"{each['id']} {described(each['params'])}: {figure(each['tflops'])} TFLOPS "
                f"at {figure(each['intensity'])} FLOP/byte, limited by {limit}",
            )
            for each in kernels
            if each["limited_by"] == limit
        ]
        series.append(Series(f"limited by {limit}", points, "dots"))
    names: dict[tuple[float, str], list[str]] = {}
    for roof in maths:
        names.setdefault((roof["value"], roof["basis"]), []).append(roof["name"])
    for (height, basis), alike in names.items():
        name = f"{', '.join(alike)}: {figure(height)} TFLOPS ({basis})"
        corners = ((xs[0], min(height, xs[0] * slope)), (max(xs[0], height / slope), height), (xs[-1], height))
        series.append(Series(name, [Point(x, y, name) for x, y in corners], "roof"))
    title = f"Roofline of {device_name(facts['device'])}; memory {figure(memory['value'])} GB/s ({memory['basis']})"
    return Plot(title, _across("FLOP per byte", xs, True), _up("TFLOPS", ys, True), series)


def _lines(
    measured: Iterable[Measurement],
    name: Callable[[Measurement], str],
    points: Callable[[Measurement], Iterable[Point]],
) -> list[Series]:
    lines: dict[str, list[Point]] = {}
    for each in measured:
        lines.setdefault(name(each), []).extend(points(each))
    return [Series(*line) for line in lines.items()]


def plots(report: Report) -> list[Plot]:
    found = []
    if collectives := [each for each in report.measurements if each.id == "bench.collectives"]:
        series = _lines(
            collectives,
            lambda each: each.params["collective"],
            lambda each: [Point(each.params["bytes"], each.value, f"{described(each.params)}: {hover(each)}")],
        )
        sizes = _across("message size", _powers([each.params["bytes"] for each in collectives], 4), True, binary_size)
        found.append(
            Plot(
                f"Bus bandwidth, {collectives[0].params['ranks']} ranks",
                sizes,
                _up("GB/s", _linear(each.value for each in collectives)),
                series,
            )
        )
    for name, title in _OVER_TIME.items():
        if measured := [each for each in report.measurements if each.id == name and each.series]:
            series = _lines(measured, lambda each: device_name(each.device), _over_time)
            points = [point for line in series for point in line.points]
            axes = (
                _across("seconds", _linear(point.x for point in points)),
                _up(measured[0].unit, _linear(point.y for point in points)),
            )
            found.append(Plot(f"{title} under sustained load", *axes, series))
    return found


def _over_time(measurement: Measurement) -> Iterable[Point]:
    name = device_name(measurement.device)
    return (
        Point(at, value, f"{name} at {at:g} s: {figure(value)} {measurement.unit}")
        for at, value in measurement.series or ()
    )
