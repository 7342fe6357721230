"""gpu-doctor.yaml: expectations, deadlines and waivers. It is only ever data, as it may sit in untrusted code."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from gpu_doctor.core.errors import InputError
from gpu_doctor.core.results import Finding, Status

DEFAULT_FILE = Path("gpu-doctor.yaml")
SIZE_LIMIT = 256 << 10
NESTING_LIMIT = 20


@dataclass(frozen=True)
class Timeouts:
    """Seconds."""

    tool: float = 30
    startup: float = 180  # a cold import of torch from a network file system is slow
    probe: float = 90
    compile: float = 300
    tune: float = 45


def path_matches(path: str, glob: str) -> bool:
    """A folder stands for everything in it."""
    glob = glob.removeprefix("./").rstrip("/")
    return fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*")


@dataclass(frozen=True)
class Waiver:
    id: str
    reason: str
    device: str | None = None
    path: str | None = None

    def covers(self, finding: Finding) -> bool:
        here = not self.path or path_matches(finding.path or "", self.path)
        return here and fnmatchcase(finding.id, self.id.lower()) and self.device in (None, finding.device)


@dataclass(frozen=True)
class Config:
    expect_gpus: int | None = None
    timeouts: Timeouts = field(default_factory=Timeouts)
    waivers: tuple[Waiver, ...] = ()

    def waive(self, finding: Finding) -> Finding:
        if finding.status in (Status.FAIL, Status.WARN):
            for waiver in self.waivers:
                if waiver.covers(finding):
                    return replace(finding, status=Status.INFO, waiver=waiver.reason)
        return finding


def load_config(path: Path | None) -> Config:
    if path is None and not DEFAULT_FILE.exists():
        return Config()
    path = path or DEFAULT_FILE
    try:
        with path.open("rb") as file:
            return parse_config(file.read(SIZE_LIMIT + 1))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_config(content: bytes) -> Config:
    top = _mapping(_compose(content), ("expect", "timeouts", "waivers"))
    expect = _mapping(top.get("expect"), ("gpus",))
    timeouts = _mapping(top.get("timeouts"), [field.name for field in fields(Timeouts)])
    return Config(
        expect_gpus=int(_positive(expect["gpus"], int)) if "gpus" in expect else None,
        timeouts=Timeouts(**{name: _positive(node, float) for name, node in timeouts.items()}),
        waivers=tuple(_waiver(node) for node in _sequence(top.get("waivers"))),
    )


def _compose(content: bytes) -> Any:
    """YAML's node tree, which keeps line numbers and repeated keys, and leaves "0.10" as it was typed."""
    import yaml

    if len(content) > SIZE_LIMIT:
        raise InputError(f"larger than the limit of {SIZE_LIMIT >> 10} KiB")
    try:
        depth = 0
        for event in yaml.parse(content, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > NESTING_LIMIT:
                raise InputError(f"nested deeper than the limit of {NESTING_LIMIT} levels")
        return yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"line {line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError("not UTF-8 or UTF-16 text; save it as UTF-8") from error


def _wrong(node: Any, problem: str) -> InputError:
    return InputError(f"line {node.start_mark.line + 1}: {problem}")


def _is_empty(node: Any) -> bool:
    return node is None or node.tag.endswith(":null")


def _mapping(node: Any, keys: Sequence[str]) -> dict[str, Any]:
    if _is_empty(node):
        return {}
    if node.id != "mapping":
        raise _wrong(node, f"expected `key: value` lines with the keys {', '.join(keys)}")
    found = {}
    for key_node, value in node.value:
        key = _text(key_node).lower()
        if key not in keys:
            import difflib

            close = difflib.get_close_matches(key, keys, 1)
            hint = f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(keys)}"
            raise _wrong(key_node, f"unknown key {key[:40]!r}; {hint}")
        if key in found:
            raise _wrong(key_node, f"{key} is given twice")
        found[key] = value
    return {key: value for key, value in found.items() if not _is_empty(value)}


def _sequence(node: Any) -> list[Any]:
    if node is None:
        return []
    if node.id != "sequence":
        raise _wrong(node, "expected a list whose items start with `- `")
    return [item for item in node.value if not _is_empty(item)]


def _text(node: Any) -> str:
    if node.id != "scalar":
        raise _wrong(node, "expected a single value")
    return str(node.value).strip()


def _positive(node: Any, kind: type[int] | type[float]) -> float:
    try:
        number = kind(_text(node))
    except ValueError:
        number = 0
    if not 0 < number < math.inf:
        raise _wrong(node, f"expected a {'whole number' if kind is int else 'number of seconds'} above 0")
    return number


def _waiver(node: Any) -> Waiver:
    given = {key: _text(value) for key, value in _mapping(node, [field.name for field in fields(Waiver)]).items()}
    if not given.get("id") or not given.get("reason"):
        raise _wrong(node, "a waiver needs an id and a reason")
    return Waiver(**given)
