"""Names the code that a check wants run inside the examined Python."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILT_IN_PROBES = Path(__file__).parents[1] / "probes"


@dataclass(frozen=True)
class Probe:
    """A function in a file that imports only the standard library, its sibling files and the examined packages."""

    path: Path | str
    function: str
    lines: tuple[int, ...] | None = None  # where the file's top-level statements to load begin; None loads it all


def built_in(module: str, function: str) -> Probe:
    return Probe(BUILT_IN_PROBES / f"{module}.py", function)


@functools.cache
def probe_of(function: Callable[..., Any]) -> Probe:
    """A plugin's own function, with the top-level definitions that it uses and none of the plugin's other imports."""
    if function.__qualname__ != function.__name__ or function.__name__ == "<lambda>":
        raise TypeError(f"a probe must be a top-level function, which {function.__qualname__} is not")
    path = Path(inspect.getfile(function))
    statements = ast.parse(path.read_bytes()).body
    needed: dict[int, ast.stmt] = {}
    names = {function.__name__}
    while new := [each for each in statements if each.lineno not in needed and names & _defined_by(each)]:
        needed |= {each.lineno: each for each in new}
        for statement in new:
            names |= _used_by(statement)
    return Probe(path, function.__name__, tuple(needed))


def _used_by(statement: ast.stmt) -> set[str]:
    """The global names, so that a probe's parameter is not mistaken for a check of the same name."""
    import symtable

    source = f"from __future__ import annotations\n{ast.unparse(statement)}"
    tables, names = [symtable.symtable(source, "probe", "exec")], set()
    for table in tables:
        tables += table.get_children()
        names |= {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
    return names


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    stored = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return {node.id for node in stored}
