"""What every judging command does with its options."""

from __future__ import annotations

from functools import partial
from typing import Any

import gpu_doctor

_FORMATS = ("json", "html", "sarif", "junit", "markdown", "github")


def run(command: str, options: dict[str, Any], saves: bool = False, **more: Any) -> int:
    """Calls the API's function of that name, and delivers its report. `saves` keeps HTML and JSON under --out."""
    from gpu_doctor.cli.output import Outputs
    from gpu_doctor.reports import show
    from gpu_doctor.reports.progress import live_progress

    outputs = Outputs({name: options.pop(name, None) for name in _FORMATS}, options.pop("out", None))
    strict, everything = options.pop("strict"), options.pop("everything", False)
    with live_progress(command) as progress:
        report = getattr(gpu_doctor, command)(**options, **more, progress=progress)
    outputs.deliver(report, partial(show, everything=everything), saves)
    return int(report.exit_code(strict))
