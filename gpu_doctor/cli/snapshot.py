from __future__ import annotations

from pathlib import Path

import click

from gpu_doctor.cli.options import PATH, python_option, sysroot_option


@click.command()
@click.argument("file", type=PATH)
@python_option
@sysroot_option
def snapshot(file: Path, python: str | None, sysroot: Path) -> None:
    """Save what the quick level reads, without serials, host names or secrets, for a bug report."""
    import shlex

    from gpu_doctor.api.machine import open_machine
    from gpu_doctor.api.snapshot import save_snapshot
    from gpu_doctor.core.config import load_config

    config = load_config(None)
    report = save_snapshot(file, open_machine(config, python, sysroot), config)
    click.echo(f"Saved {file}; the verdict is {report.verdict}. It is plain JSON, and holds paths from this machine.")
    click.echo(f"To replay it: gpu-doctor --sysroot {shlex.quote(str(file))}")
