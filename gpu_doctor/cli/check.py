from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpu_doctor.cli.options import judging_options, node_options

if TYPE_CHECKING:
    from gpu_doctor.api.node import Task
    from gpu_doctor.core.config import Config
    from gpu_doctor.engine.runner import Progress


@click.command()
@click.option(
    "--level",
    type=click.Choice(["quick", "standard", "full"], case_sensitive=False),
    default="standard",
    show_default=True,
    help="quick starts no GPU work and imports no torch; full adds the slower compile tests and every benchmark.",
)
@node_options
@judging_options("json", "html", "junit", "markdown")
def check(level: str, config: Path | None, **more: Any) -> int:
    """Check this node: detect, smoke-test, measure and report."""
    from gpu_doctor.core.config import load_config

    return run_on_node(level, load_config(config), {}, lambda _: None, **more)


def run_on_node(
    level: str,
    config: Config,
    own_options: dict[str, Any],
    make_task: Callable[[Progress], Task | None],
    python: str | None,
    allow_cpu: bool,
    include_busy: bool,
    expect_gpus: int | None,
    sysroot: Path,
    out: Path | None,
    only: list[str],
    skip: list[str],
    require: list[str],
    strict: bool,
    plugins: tuple[Path, ...],
    **files: str | None,
) -> int:
    from dataclasses import replace

    from gpu_doctor.api.machine import open_machine
    from gpu_doctor.api.node import check_node
    from gpu_doctor.cli.output import Outputs
    from gpu_doctor.core.results import Level
    from gpu_doctor.engine.devices import Options
    from gpu_doctor.engine.selection import Selection
    from gpu_doctor.reports import terminal
    from gpu_doctor.reports.progress import live_progress

    outputs = Outputs(files, out)
    with live_progress("node") as progress:
        report = check_node(
            Selection(Level(level), only, skip, require),
            Options(allow_cpu, include_busy, **own_options),
            replace(config, expect_gpus=expect_gpus or config.expect_gpus),
            task=make_task(progress),
            machine=open_machine(config, python, sysroot),
            plugins=plugins,
            progress=progress,
        )
    outputs.deliver(report, terminal.show, save=True)
    return report.exit_code(strict)
