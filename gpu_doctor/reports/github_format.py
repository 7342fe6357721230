"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from gpu_doctor.core.results import Report, Status
from gpu_doctor.reports import digest

_MOST = 50  # GitHub shows no more for a job


def _escaped(text: object, marks: str) -> str:
    return str(text).translate({ord(mark): f"%{ord(mark):02X}" for mark in marks})


def render(report: Report) -> str:
    lines = []
    for row in digest.problems(report)[:_MOST]:
        finding = row.finding
        in_checkout = (
            {"file": finding.path, "line": finding.line} if finding.id.startswith("audit.") and finding.path else {}
        )
        properties = {**in_checkout, "title": f"{finding.id} {row.where}".strip()}
        named = ",".join(
            f"{name}={_escaped(value, '%:,' + chr(10) + chr(13))}" for name, value in properties.items() if value
        )
        places = [] if in_checkout else [f"{label}: {place}" for label, place in digest.places(finding, report)]
        text = "\n".join([row.message, *places, *([f"Fix: {finding.fix}"] if finding.fix else [])])
        lines.append(
            f"::{'warning' if finding.status is Status.WARN else 'error'} {named}::" + _escaped(text, "%\r\n") + "\n"
        )
    return "".join(lines)
