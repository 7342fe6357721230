"""Reading and writing the user's files."""

from __future__ import annotations

import itertools
import os
from pathlib import Path

from gpu_doctor.core.errors import InputError

DEFAULT_FOLDER = Path("gpu-doctor-reports")


def require_writable(option: str, path: Path, is_folder: bool) -> None:
    existing = next(filter(os.path.exists, (path, *path.absolute().parents)))
    if existing.is_dir() != (is_folder or existing != path):
        raise InputError(f"{option}: {existing} is {'a' if existing.is_dir() else 'not a'} folder")
    if not os.access(existing, os.W_OK):
        raise InputError(f"{option}: no permission to write to {existing}")


def write_whole(path: Path, text: str) -> None:
    """A reader sees the whole file or none of it."""
    if path.exists() and not path.is_file():  # /dev/stdout or a named pipe
        path.write_text(text, "utf-8")
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        partial.write_text(text, "utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_bounded(path: Path, limit: int) -> bytes:
    """`-` is standard input."""
    try:
        with open(0 if str(path) == "-" else path, "rb", closefd=str(path) != "-") as file:
            content = b"".join(itertools.islice(iter(lambda: file.read(1 << 20), b""), (limit >> 20) + 1))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    return content
