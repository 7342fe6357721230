"""The tables of a fleet, a migration and a comparison, for every format that people read."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from gpu_doctor.core.results import Measurement, Report
from gpu_doctor.core.wording import figure, shortened
from gpu_doctor.reports.audit_digest import FILE_CLASSES

_MOST_VALUES = 10


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def tables(report: Report) -> Iterator[Table]:
    summary = report.summary
    if parts := summary.get("parts"):
        rows = [
            [each["part"], each["verdict"].upper(), each["subject"], each["scope"], each["started"]] for each in parts
        ]
        yield Table("Readiness", ["Part", "Verdict", "Of", "What was examined", "When"], rows)
        if "files" in summary:
            yield Table(
                "The size of the port",
                ["Files", "Count"],
                [[words, f"{summary['files'][key]:,}"] for key, words in FILE_CLASSES.items()],
            )
        if summary.get("dependencies"):
            yield Table(
                "Dependencies to replace",
                ["Now", "On ROCm"],
                [[each["name"], each["replacement"]] for each in summary["dependencies"]],
            )
    if drifted := [each for each in summary.get("fleet", {}).get("versions", ()) if len(each["values"]) > 1]:
        rows = [
            [each["model"], each["part"], value, shortened(hosts)]
            for each in drifted
            for value, hosts in list(each["values"].items())[:_MOST_VALUES]
        ]
        yield Table("Drift", ["GPU", "Part", "Version", "Hosts"], rows)
    if sides := summary.get("sides"):
        pairs: dict[str, dict[str, Measurement]] = {}
        for each in report.measurements:
            pairs.setdefault(each.id, {})[each.params["side"]] = each
        yield Table(
            "Side by side",
            ["", *(f"{letter}: {name}" for letter, name in sides.items()), "B / A"],
            list(map(_compared, pairs.values())),
        )


def _compared(pair: dict[str, Measurement]) -> list[str]:
    first = next(iter(pair.values()))
    cells = [f"{figure(pair[side].value)} ({pair[side].basis})" if side in pair else "" for side in "AB"]
    ratio = f"{pair['B'].value / pair['A'].value:.2f}" if len(pair) == 2 and pair["A"].value else ""
    return [f"{first.params['what']} ({first.unit})", *cells, ratio]


def exclusion(report: Report) -> str | None:
    hosts = report.summary.get("fleet", {}).get("exclude")
    return f"--exclude={shlex.quote(hosts)}" if hosts else None
