"""The terminal view. It ends on the verdict and the fixes, which is what stays on the screen."""

from __future__ import annotations

from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from gpu_doctor.core.results import Finding, Report, Status
from gpu_doctor.reports import digest, tables, tuning_digest

STYLES = {
    "fail": "bold red",
    "error": "bold magenta",
    "untested": "bold magenta",
    "incomplete": "bold magenta",
    "warn": "bold yellow",
    "info": "cyan",
    "pass": "green",
    "skip": "dim",
}
_EVIDENCE_LINES, _SHAPES_SHOWN, _PROBLEMS_SHOWN, _NOTES_SHOWN = 6, 25, 60, 400


def show_heading(subject: str, report: Report, console: Console) -> None:
    """Everything is passed as Text, so that rich's markup in a message stays text."""
    console.print(Text.assemble(("gpu-doctor ", "bold"), subject), soft_wrap=True)
    console.print(Text(", ".join(f"{name} {value}" for name, value in report.versions.items() if value), "dim"))


def show(report: Report, console: Console, saved: Path | None) -> None:
    is_of_a_host = report.command not in ("report", "compare")
    show_heading(f"{report.host}  {report.python or ''}" if is_of_a_host else report.command, report, console)
    if report.devices:
        table = Table(*digest.DEVICE_COLUMNS, box=None, pad_edge=False, header_style="bold")
        for device in report.devices:
            table.add_row(*map(Text, digest.device_cells(device)))
        console.print(Padding(table, (1, 0, 0, 0), expand=False))
    columns, rows, more = tuning_digest.table(report, _SHAPES_SHOWN)
    if rows:
        table = Table(
            *(Column(name, overflow="fold") for name in columns), box=None, pad_edge=False, header_style="bold"
        )
        for *cells, outcome in rows:
            table.add_row(
                *map(Text, cells), Text(outcome, STYLES[tuning_digest.STATUSES.get(outcome.partition(":")[0], "skip")])
            )
        console.print(Padding(table, (1, 0, 0, 0), expand=False))
        console.print(Text(f"and {more:,} more, in the HTML and JSON\n" if more else "", "dim"), end="")
    for each in tables.tables(report):
        table = Table(
            *(Column(Text(name), overflow="fold") for name in each.columns),
            box=None,
            pad_edge=False,
            header_style="bold",
        )
        for row in each.rows:
            table.add_row(*map(Text, row))
        console.print(Padding(table, (1, 0, 0, 0), expand=False))
    show_findings(report, console, saved)
    if hosts := tables.exclusion(report):
        console.print(Text.assemble(("\nKeep these hosts out of jobs:\n", "bold"), hosts), soft_wrap=True)
    if exports := tuning_digest.deployment(report):
        console.print(Text.assemble(("\nTo deploy:\n", "bold green"), exports), soft_wrap=True)


def show_findings(report: Report, console: Console, saved: Path | None) -> None:
    console.print()
    _show_checks(report, console)
    for line in report.left_out:
        console.print(Text(f"Not checked: {line}", "dim"), soft_wrap=True)
    if saved:
        console.print(Text(f"Report: {saved}"), soft_wrap=True)
    show_verdict(report, console)
    rows, more = digest.first_problems(report, _PROBLEMS_SHOWN)
    for row in rows:
        _show_problem(row, report, console)
    console.print(Text(f"\nand {more:,} more, in the JSON\n" if more else "", "dim"), end="")


def _show_checks(report: Report, console: Console) -> None:
    def is_listed(finding: Finding) -> bool:
        return finding.status in (Status.PASS, Status.INFO) and not finding.id.startswith("audit.")

    table = Table.grid(padding=(0, 2))
    for _ in range(2):
        table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row in digest.rows(filter(is_listed, report.findings))[:_NOTES_SHOWN]:
        is_for_all = row.where in ("", "CPU") or 0 < len(row.targets) == len(report.summary.get("targets", ()))
        where = "" if is_for_all else (f"{row.where}: ", "dim")
        table.add_row(Text(row.label, STYLES[row.label]), Text(row.finding.id), Text.assemble(where, row.message))
    if table.rows:
        console.print(table)
        console.print()


def show_verdict(report: Report, console: Console) -> None:
    verdict = Text(f"Verdict: {report.verdict.upper()}", f"bold {STYLES[report.verdict]}")
    console.print()
    console.print(verdict + Text(f" - {digest.headline(report)}", "not bold default"), soft_wrap=True)
    console.print(Text(f"{digest.tally(report) or 'no findings'} in {report.seconds:.1f} s", "dim"))


def _show_problem(row: digest.Row, report: Report, console: Console) -> None:
    finding = row.finding
    about = ", ".join(filter(None, (row.where, finding.owner and f"for: {finding.owner}")))
    console.print()
    console.print(Text.assemble((row.label.upper(), STYLES[row.label]), f" {finding.id}", (f"  {about}", "dim")))
    # Lines are left for the terminal to wrap, so that a command can be copied whole.
    console.print(Text(f"  {row.message}"), soft_wrap=True)
    for label, place in digest.places(finding, report):
        console.print(Text(f"  {label}: {place}", "dim"), soft_wrap=True)
    evidence = (finding.detail or "").splitlines()
    is_stack_dump = any("most recent call first" in line for line in evidence)
    for line in evidence[:_EVIDENCE_LINES] if is_stack_dump else evidence[-_EVIDENCE_LINES:]:
        console.print(Text(f"  | {line}", "dim"), soft_wrap=True)
    for number, line in enumerate((finding.fix or "").splitlines()):
        console.print(Text.assemble(("       " if number else "  Fix: ", "bold green"), line), soft_wrap=True)
