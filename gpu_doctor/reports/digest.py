"""Arranges a report for people. Every format that they read starts from here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from gpu_doctor.core.results import Finding, Report, Status
from gpu_doctor.core.wording import gibibytes, some

DEVICE_COLUMNS = ("GPU", "Model", "Arch", "Memory", "SMs/CUs", "PCI address", "Partitions", "State")
_SEVERITY = list(Status)


@dataclass(frozen=True)
class Row:
    """A finding, and every device or target for which the check said the same."""

    finding: Finding
    devices: tuple[str, ...]
    targets: tuple[str, ...] = ()

    @property
    def where(self) -> str:
        if self.devices in ((), ("cpu",)):
            return "CPU" if self.devices else some(self.targets)
        return f"GPU{'s' if len(self.devices) > 1 else ''} {some(self.devices)}"

    @property
    def label(self) -> str:
        return "untested" if self.finding.status is Status.SKIP and self.finding.is_gap else self.finding.status

    @property
    def message(self) -> str:
        return self.finding.message + (f" (waived: {self.finding.waiver})" if self.finding.waiver else "")


def rows(findings: Iterable[Finding]) -> list[Row]:
    groups: dict[Finding, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(replace(finding, device=None, detail=None, target=None, fingerprint=None), []).append(finding)
    return [
        Row(
            alike[0],
            tuple(each.device for each in alike if each.device),
            tuple(each.target for each in alike if each.target),
        )
        for alike in groups.values()
    ]


def problems(report: Report) -> list[Row]:
    """Worst first; something untested ranks with a broken check."""
    found = rows(finding for finding in report.findings if finding.is_problem)
    return sorted(found, key=lambda row: _SEVERITY.index(Status.ERROR if row.finding.is_gap else row.finding.status))


def places(finding: Finding, report: Report) -> list[tuple[str, str]]:
    """The file that a problem is in, and the image layer and build step that brought it."""
    numbers = {layer["digest"]: number for number, layer in enumerate(report.summary.get("layers", ()), 1)}
    layer = f"{numbers[finding.layer]} ({finding.layer[7:19]})" if finding.layer and finding.layer in numbers else None
    named = {
        "File": None if finding.path and finding.path in finding.message else finding.path,
        "Layer": layer,
        "Step": finding.step,
    }
    return [(label, place) for label, place in named.items() if place]


def tally(report: Report) -> str:
    counts = Counter(finding.status for finding in report.findings)
    return ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])


def headline(report: Report) -> str:
    return report.scope + ("; interrupted" if report.interrupted else "")


def device_cells(device: dict[str, Any]) -> tuple[str, ...]:
    parts = device["partitions"]
    return (
        device["id"],
        device["name"] or f"{device['vendor'].upper()} {device['pci_id'] or 'GPU'}",
        device["arch"] or "unknown",
        gibibytes(device["memory_bytes"]),
        str(device["compute_units"] or "unknown"),
        device["pci_address"] or "unknown",
        f"{len(parts)} ({device['partition_mode'] or 'unknown mode'})" if parts else "none",
        "tested" if device["tested"] else "not tested" if device["visible"] else "not visible",
    )
