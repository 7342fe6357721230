"""Starts the recorder in every Python that a command runs, as soon as that Python has imported torch."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


class _AfterTorch:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch":
            return None
        # It stays in place, since libraries look torch up without importing it.
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            import_torch = spec.loader.exec_module

            def import_and_record(module: Any) -> None:
                import_torch(module)
                _run(importlib.util.spec_from_file_location("gpu_doctor_recorder", f"{_HERE}/../recorder.py")).start()

            spec.loader.exec_module = import_and_record
        return spec


def _run(spec: Any) -> Any:
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    sys.meta_path.insert(0, _AfterTorch())
    # This file hides the one that the user or the distribution has.
    if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize"):
        _run(hidden)
