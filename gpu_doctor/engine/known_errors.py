"""Turns an error's text into its cause and fix, from known_errors.yaml."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass

from gpu_doctor.core.results import Finding, Owner
from gpu_doctor.core.tables import load_table
from gpu_doctor.engine.check import broken, fail
from gpu_doctor.engine.workers import ProbeFailure

UNKNOWN_FIX = (
    "Rerun to see whether it repeats. If one GPU alone fails, have it reset or replaced; "
    "if all do, try another torch release or driver."
)


@dataclass(frozen=True)
class KnownError:
    cause: str
    fix: str
    owner: Owner


def recognise(text: str, python: str = "python") -> KnownError | None:
    for row in load_table(__file__, "known_errors.yaml"):
        if re.search(row["match"], text):
            return KnownError(row["cause"], row["fix"].replace("PYTHON", shlex.quote(python)), Owner(row["owner"]))
    return None


def explained(message: str, evidence: str | None, python: str, fix: str, owner: Owner | None = None) -> Finding:
    """A failure whose cause, fix and owner come from the table if the error is a known one."""
    if known := recognise(message, python) or recognise(evidence or "", python):
        message, fix, owner = f"{known.cause}: {message}", known.fix, known.owner
    return fail(message, fix=fix, owner=owner, detail=evidence or None)


def diagnose(failure: ProbeFailure, python: str) -> Finding:
    if failure.own_fault:
        return broken(f"the probe broke: {failure}", detail=failure.stderr, fix="Report this to the check's author.")
    return explained(str(failure), failure.stderr, python, UNKNOWN_FIX)
