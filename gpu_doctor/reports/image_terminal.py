"""An image's report in the terminal: the matrix of packages and targets, then what every report has."""

from __future__ import annotations

from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gpu_doctor.core.results import Report
from gpu_doctor.reports import image_digest, terminal


def show(report: Report, console: Console, saved: Path | None) -> None:
    terminal.show_heading(f"{image_digest.title(report)}  {report.python or ''}", report, console)
    if rows := image_digest.matrix(report):
        table = Table(box=None, pad_edge=False, header_style="bold")
        for column in ("Package", *image_digest.columns(report)):
            table.add_column(Text(column), overflow="fold")
        for name, cells in rows:
            table.add_row(
                Text(name), *(Text(image_digest.cell_text(cell), terminal.STYLES[cell["status"]]) for cell in cells)
            )
        console.print(Padding(table, (1, 0, 0, 0), expand=False))
    terminal.show_findings(report, console, saved)
