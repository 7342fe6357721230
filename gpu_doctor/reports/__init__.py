"""A Report in each format. A format is a module here with `render(report) -> str`."""

import importlib

from gpu_doctor.core.results import Report


def render(format_name: str, report: Report) -> str:
    text: str = importlib.import_module(f"{__name__}.{format_name}_format").render(report)
    return text
