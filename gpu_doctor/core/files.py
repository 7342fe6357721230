"""Writing files for the user."""

from __future__ import annotations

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
