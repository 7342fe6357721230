"""TunableOp's result files, and the validators by which torch accepts or rejects each."""

from __future__ import annotations

import glob
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpu_doctor.inventory.host import Host
from gpu_doctor.inventory.tree import Tree

FILENAME, ENABLED = "PYTORCH_TUNABLEOP_FILENAME", "PYTORCH_TUNABLEOP_ENABLED"
HEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*Validator,")


def results_pattern(host: Host) -> str:
    """torch puts the device's ordinal in place of %d, else before the last dot, else at the end."""
    name = host.environ.get(FILENAME) or "tunableop_results.csv"
    if "%d" not in name:
        stem, dot, ending = name.rpartition(".")
        name = f"{stem}%d.{ending}" if dot else f"{name}%d"
    return posixpath.join(host.folder, name)


@dataclass(frozen=True)
class ResultFiles:
    validators: dict[str, dict[str, str]]  # by path
    are_named: bool  # by the environment, so that torch will read them


def read_result_files(files: Tree, host: Host, others: Sequence[str] = ()) -> ResultFiles:
    """Those that the environment names, else whichever of `others` are result files."""
    named = []
    if host.environ.get(ENABLED) == "1" or FILENAME in host.environ:
        named = files.glob(glob.escape(results_pattern(host)).replace("%d", "[0-9]*", 1))
        others = () if host.environ.get(ENABLED) == "1" else others
    heads = {path: files.read_bytes(path, 4096) or b"" for path in named or others}
    rows = r"^\W*Validator,(\w+),([^\r\n]*)"
    found = {
        path: dict(re.findall(rows, head.decode(errors="replace"), re.MULTILINE))
        for path, head in heads.items()
        if named or HEAD.match(head)
    }
    return ResultFiles(found, bool(named))
