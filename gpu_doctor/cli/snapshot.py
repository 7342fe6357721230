from __future__ import annotations

import shlex
from pathlib import Path

import click

import gpu_doctor
from gpu_doctor.cli.options import PATH, python_option, sysroot_option


@click.command()
@click.argument("file", type=PATH)
@python_option
@sysroot_option
def snapshot(file: Path, python: str | None, sysroot: Path) -> None:
    """Save what the quick level reads, without serials, host names or secrets, for a bug report."""
    report = gpu_doctor.snapshot(file, python, sysroot)
    click.echo(f"Saved {file}; the verdict is {report.verdict}. It is plain JSON, and holds paths from this machine.")
    click.echo(f"To replay it: gpu-doctor --sysroot {shlex.quote(str(file))}")
