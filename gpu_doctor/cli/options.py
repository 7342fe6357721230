"""The options that every judging command takes."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)

plugin_option = click.option(
    "--plugin", "plugins", type=PATH, multiple=True, metavar="FILE", help="Load checks from a Python file."
)
baseline_option = click.option(
    "--baseline", type=PATH, metavar="RUN.json", help="Fail only on findings that this run did not have."
)


def _globs(name: str, help: str) -> Callable[[Command], Command]:
    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [glob.strip() for value in values for glob in value.strip(", ").split(",")]

    return click.option(f"--{name}", multiple=True, metavar="GLOB", callback=split, help=help)


def judging_options(*formats: str) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        options = [
            *(
                click.option(
                    f"--{name}", metavar="FILE", help="Write this format to FILE, or with - to standard output."
                )
                for name in formats
            ),
            _globs("only", "Run only these checks, and their prerequisites."),
            _globs("skip", "Leave out these checks."),
            _globs("require", "The run is incomplete unless these checks ran."),
            click.option("--strict", is_flag=True, help="Exit 1 on a warning too."),
            plugin_option,
            click.option(
                "--config", type=PATH, metavar="FILE", help="Settings and waivers.  [default: gpu-doctor.yaml]"
            ),
        ]
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
