from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from gpu_doctor.cli.check import run_on_node
from gpu_doctor.cli.options import duration as parse_duration
from gpu_doctor.cli.options import judging_options, node_options


@click.command()
@click.option(
    "--duration",
    type=parse_duration,
    metavar="TIME",
    help="Of the sustained load, as in 90s, 30m or 2h.  [default: 30s]",
)
@click.option("--shape", "shapes", multiple=True, metavar="MxNxK", help="Measure this matrix product too.")
@node_options
@judging_options("json", "html", "junit", "markdown")
def bench(duration: float | None, shapes: tuple[str, ...], config: Path | None, **more: Any) -> int:
    """Measure each GPU and say whether it is as fast as a healthy one."""
    from dataclasses import replace

    from gpu_doctor.api.node import BENCH
    from gpu_doctor.core.config import load_config, parse_shape

    settings, parsed = load_config(config), [shape for shape in map(parse_shape, shapes) if shape]
    if len(parsed) < len(shapes):
        raise click.BadParameter("write it as MxNxK, such as 4096x1024x8192", param_hint="--shape")
    settings = replace(settings, shapes=(*settings.shapes, *parsed))
    return run_on_node("full", settings, {"benchmarking": True, "duration": duration}, lambda _: BENCH, **more)
