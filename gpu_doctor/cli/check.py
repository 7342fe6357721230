from __future__ import annotations

from pathlib import Path

import click

from gpu_doctor.cli.options import PATH, judging_options


@click.command()
@click.option(
    "--level",
    type=click.Choice(["quick", "standard", "full"], case_sensitive=False),
    default="standard",
    show_default=True,
    help="quick starts no GPU work and imports no torch; full adds the slower compile tests.",
)
@click.option("--python", metavar="PATH", help="The Python, or virtual environment, whose torch is examined.")
@click.option("--allow-cpu", is_flag=True, help="On a machine with no GPU hardware, run the tests on the CPU.")
@click.option("--include-busy", is_flag=True, help="Test and measure GPUs that another job is using.")
@click.option("--expect-gpus", type=click.IntRange(min=1), metavar="N", help="Fail if fewer than N GPUs are tested.")
@click.option("--sysroot", type=PATH, default="/", metavar="DIR", help="Read /sys, /proc and /dev under DIR.")
@click.option("--out", type=PATH, metavar="DIR", help="Save HTML and JSON here.  [default: gpu-doctor-reports]")
@judging_options("json", "html", "junit", "markdown")
def check(
    level: str,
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
    config: Path | None,
    **files: str | None,
) -> int:
    """Check this node: detect, smoke-test, measure and report."""
    from dataclasses import replace

    from gpu_doctor.api.node import check_node
    from gpu_doctor.cli.output import Outputs
    from gpu_doctor.core.config import load_config
    from gpu_doctor.core.results import Level
    from gpu_doctor.engine.devices import Options
    from gpu_doctor.engine.selection import Selection
    from gpu_doctor.reports import terminal
    from gpu_doctor.reports.progress import live_progress

    outputs, settings = Outputs(files, out), load_config(config)
    with live_progress("node") as progress:
        report = check_node(
            Selection(Level(level), only, skip, require),
            Options(allow_cpu, include_busy),
            replace(settings, expect_gpus=expect_gpus or settings.expect_gpus),
            python=python,
            sysroot=sysroot,
            plugins=plugins,
            progress=progress,
        )
    outputs.deliver(report, terminal.show, save=True)
    return report.exit_code(strict)
