"""Markdown, for a ticket or a CI summary."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from gpu_doctor.core.results import Reason, Report
from gpu_doctor.reports import digest


def _text(raw: str) -> str:
    """Markup, HTML, mentions and table bars stay text."""
    return re.sub(r"[\\`*_\[\]<>|&~@#$!]|:(?=//)", r"\\\g<0>", " ".join(raw.split()))


def _code(raw: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", raw)), default=0))
    return f"{fence}\n{raw}\n{fence}"


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def render(report: Report) -> str:
    parts = [
        f"# gpu-doctor {report.command}: {report.verdict.upper()}",
        _text(f"On {report.host}: {digest.headline(report)}. {digest.tally(report)}."),
    ]
    for row in digest.problems(report):
        parts += [_heading(row), _text(f"Seen: {row.message}")]
        parts += [_code(row.finding.detail)] if row.finding.detail else []
        parts += ["Fix:", _code(row.finding.fix)] if row.finding.fix else []
    if report.left_out:
        parts += ["## Not checked", "\n".join(f"- {_text(line)}" for line in report.left_out)]
    if report.devices:
        parts += ["## Devices", _table(digest.DEVICE_COLUMNS, map(digest.device_cells, report.devices))]
    versions = [(name, value) for name, value in report.versions.items() if value]
    checks = digest.rows(finding for finding in report.findings if finding.reason is not Reason.EXCLUDED)
    parts += ["## Versions", _table(("Part", "Version"), versions), "## Checks"]
    parts.append(
        _table(("Status", "Check", "Where", "Result"), ((r.label, r.finding.id, r.where, r.message) for r in checks))
    )
    return "\n\n".join(parts) + "\n"


def _heading(row: digest.Row) -> str:
    return f"## {row.label.upper()} {_text(f'{row.finding.id} {row.where}')}"
