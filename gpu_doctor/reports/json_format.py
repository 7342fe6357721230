"""JSON, as report.schema.json describes it."""

from __future__ import annotations

import json
from typing import Any

from gpu_doctor.core.results import SCHEMA_VERSION, Report


def render(report: Report) -> str:
    document = {"schema": SCHEMA_VERSION, "command": report.command, "verdict": report.verdict, **vars(report)}
    return json.dumps(document, indent=1, default=_fields_that_apply, allow_nan=False) + "\n"


def _fields_that_apply(record: Any) -> dict[str, Any]:
    values = ((name, getattr(record, name)) for name in record.__dataclass_fields__)
    return {name: value for name, value in values if name == "fix" or (value is not None and value is not False)}
