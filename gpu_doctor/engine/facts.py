"""Facts by type, each read once and only if a check asks for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


class Facts:
    def __init__(self, readers: Mapping[type, Callable[[Facts], Any]]) -> None:
        self._readers = readers
        self._known: dict[type, Any] = {}
        self._lock = threading.RLock()

    def __getitem__(self, kind: type[T]) -> T:
        if kind not in self._readers:
            names = ", ".join(known.__name__ for known in self._readers)
            raise TypeError(f"{kind!r} is not a fact; a check can take Gpu, Device, Findings, Measurements, {names}")
        with self._lock:
            if kind not in self._known:
                self._known[kind] = self._readers[kind](self)
            fact: T = self._known[kind]
        return fact

    def if_read(self, kind: type[T]) -> T | None:
        return self._known.get(kind)
