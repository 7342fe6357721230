"""Finds the project's own headers, with or without being told the include path."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence

from gpu_doctor.hipify_audit.cpp.symbols import is_nvidia_header
from gpu_doctor.hipify_audit.walk import project_folders

_USUAL_FOLDERS = ("", "include", "inc", "common", "Common", "src", "csrc", "common/inc", "utils")
# Never taken from a stranger's folder, however well the name matches.
_SYSTEM = frozenset(
    """assert.h ctype.h errno.h fcntl.h float.h getopt.h inttypes.h limits.h malloc.h math.h memory.h omp.h pthread.h
    signal.h stdarg.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h time.h unistd.h windows.h Python.h mpi.h
    sys hip thrust torch ATen c10 pybind11 GL""".split()  # noqa: SIM905
)


def is_system_header(name: str) -> bool:
    return "." not in name or name.partition("/")[0] in _SYSTEM


class HeaderFinder:
    def __init__(self, files: Sequence[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for path in files:
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)
        self._files = set(files)
        self.find = functools.cache(self._find)
        self._existing = functools.cache(self._existing_file)

    def _existing_file(self, path: str) -> str | None:
        return path if path in self._files else os.path.realpath(path) if os.path.isfile(path) else None

    def _first(self, name: str, folders: Sequence[str]) -> str | None:
        paths = (os.path.normpath(f"{folder}/{name}") for folder in folders)
        return next(filter(None, map(self._existing, paths)), None)

    def _find(self, name: str, is_quoted: bool, folder: str, include_path: tuple[str, ...]) -> str | None:
        found = self._first(name, (folder, *include_path) if is_quoted else include_path)
        if found or is_system_header(name):
            # The toolkit's own headers are not the project's, even if -I points at them.
            is_toolkit = found and found not in self._files and is_nvidia_header(name)
            return None if is_toolkit else found
        if is_nvidia_header(name) and "/" not in name:
            return None
        ending = f"/{name}"
        candidates = [path for path in self._by_name.get(name.rpartition("/")[2], ()) if path.endswith(ending)]
        if candidates:
            return max(candidates, key=lambda path: (_shared_depth(path, folder), -len(path)))
        if is_nvidia_header(name):
            return None
        return self._first(name, [f"{above}/{usual}" for above in project_folders(folder) for usual in _USUAL_FOLDERS])


def _shared_depth(path: str, folder: str) -> int:
    return os.path.commonprefix([path, f"{folder}/"]).count("/")
