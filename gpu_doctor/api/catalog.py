"""The checks that a run would have."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from pathlib import Path

from gpu_doctor.audit_rules import AUDIT_RULES
from gpu_doctor.checks import CHECKS
from gpu_doctor.core.errors import InputError
from gpu_doctor.engine.catalog import Catalog, load_catalog
from gpu_doctor.engine.check import Check


def all_checks(plugins: Sequence[Path] = ()) -> Catalog:
    return load_catalog([*CHECKS, *AUDIT_RULES], plugins)


def find_check(check_id: str, plugins: Sequence[Path] = ()) -> Check | None:
    """None if it is not even like an id."""
    checks, wanted = all_checks(plugins).checks, check_id.strip().lower()
    if wanted in checks:
        return checks[wanted]
    close = [known for known in checks if wanted in known][:3] or difflib.get_close_matches(wanted, checks, cutoff=0.7)
    if close or wanted.partition(".")[0] in {known.partition(".")[0] for known in checks}:
        hint = f"did you mean {' or '.join(close)}?" if close else "see `gpu-doctor list`"
        raise InputError(f"no check has the id {check_id!r}; {hint}")
    return None
