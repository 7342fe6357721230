"""Delivers a report to files and to the terminal."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TextIO

from rich.console import Console

from gpu_doctor.core.errors import InputError
from gpu_doctor.core.files import DEFAULT_FOLDER, require_writable, write_whole
from gpu_doctor.core.results import Report
from gpu_doctor.reports import render


class Outputs:
    """Checks the destinations when it is made, so that a typing mistake does not cost a whole run."""

    def __init__(self, files: Mapping[str, str | None], folder: Path | None = None) -> None:
        self._files = {name: target for name, target in files.items() if target is not None}
        self._folder = folder
        targets = [target if target == "-" else os.path.realpath(target) for target in self._files.values()]
        if len(set(targets)) < len(targets):
            raise InputError("two formats cannot go to the same file, or both to standard output")
        for name, target in self._files.items():
            if target != "-":
                require_writable(f"--{name} {target}", Path(target), is_folder=False)
        if folder:
            require_writable(f"--out {folder}", folder, is_folder=True)

    def deliver(self, report: Report, show: Callable[[Report, Console, Path | None], None], save: bool = False) -> None:
        """Files come first, because a closed pipe or terminal must not lose them."""
        piped = next((name for name, target in self._files.items() if target == "-"), None)
        saved = None
        try:
            saved = self._save_run(report) if save else None
            for name, target in self._files.items():
                if target != "-":
                    try:
                        write_whole(Path(target), render(report, name))
                    except OSError as error:
                        raise InputError(f"--{name} {target}: {error.strerror}") from error
        finally:
            stream = sys.stderr if piped else sys.stdout
            console = Console(file=stream, highlight=False, width=None if stream.isatty() else 200)
            with _reader_may_leave(stream):
                with console.capture() as view:
                    show(report, console, saved)
                stream.write("".join(f"{line.rstrip()}\n" for line in view.get().splitlines()))
        if piped:
            with _reader_may_leave(sys.stdout):
                sys.stdout.buffer.write(render(report, piped).encode())

    def _save_run(self, report: Report) -> Path | None:
        """Keeps HTML and JSON under a name that no other run has, and returns the page."""
        folder = self._folder or DEFAULT_FOLDER
        stem = re.sub(r"[^\w.-]", "", f"{report.host}-{report.started.replace('-', '')}-{os.urandom(3).hex()}")
        try:
            for name in ("json", "html"):
                write_whole(folder / f"{stem}.{name}", render(report, name))
        except OSError as error:
            if self._folder:
                raise InputError(f"--out {folder}: {error.strerror}") from error
            with _reader_may_leave(sys.stderr):
                print(f"gpu-doctor: warning: the report was not saved in {folder}: {error.strerror}", file=sys.stderr)
            return None
        return folder / f"{stem}.html"


@contextlib.contextmanager
def _reader_may_leave(stream: TextIO) -> Iterator[None]:
    """`| head` must not change the exit status."""
    try:
        yield
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise InputError(f"cannot write to {stream.name}: {error.strerror}") from error
