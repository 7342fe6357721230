"""Everything that a check or an audit rule needs. The built-in ones import it from here, as plugins do.

Names are imported at first use, so that neither command pays for loading the other.
"""

import importlib
from typing import TYPE_CHECKING

from gpu_doctor.hardware.models import Vendor

if TYPE_CHECKING:
    from gpu_doctor.core.config import Config
    from gpu_doctor.core.results import Impact, Level, Measurement, Owner, Reason, Status
    from gpu_doctor.core.system import System
    from gpu_doctor.engine.check import Findings, Measurements, Outcome, Outcomes, check, fail, info, ok, skip, warn
    from gpu_doctor.engine.devices import Device, Options, Runtime
    from gpu_doctor.engine.probe import Probe
    from gpu_doctor.engine.workers import ProbeFailure
    from gpu_doctor.hipify_audit.build_file import BuildFile
    from gpu_doctor.hipify_audit.cpp.file import CppFile
    from gpu_doctor.hipify_audit.python_file import PythonFile
    from gpu_doctor.hipify_audit.rule import Example, Hits, rule
    from gpu_doctor.hipify_audit.source import Hit
    from gpu_doctor.images.image import Image
    from gpu_doctor.inventory.gpus import Gpu
    from gpu_doctor.inventory.host import Host
    from gpu_doctor.inventory.node import Node
    from gpu_doctor.inventory.occupancy import Occupancy
    from gpu_doctor.inventory.software import Software
    from gpu_doctor.inventory.stack import Stack
    from gpu_doctor.inventory.tree import Tree

AMD, NVIDIA = Vendor.AMD, Vendor.NVIDIA
_HOMES = {
    "core.config": "Config",
    "core.results": "Impact Level Measurement Owner Reason Status",
    "core.system": "System",
    "engine.check": "Findings Measurements Outcome Outcomes check fail info ok skip warn",
    "engine.devices": "Device Options Runtime",
    "engine.probe": "Probe",
    "engine.workers": "ProbeFailure",
    "hipify_audit.build_file": "BuildFile",
    "hipify_audit.cpp.file": "CppFile",
    "hipify_audit.python_file": "PythonFile",
    "hipify_audit.rule": "Example Hits rule",
    "hipify_audit.source": "Hit",
    "images.image": "Image",
    "inventory.gpus": "Gpu",
    "inventory.host": "Host",
    "inventory.node": "Node",
    "inventory.occupancy": "Occupancy",
    "inventory.software": "Software",
    "inventory.stack": "Stack",
    "inventory.tree": "Tree",
}

__all__ = [
    "AMD",
    "NVIDIA",
    "BuildFile",
    "Config",
    "CppFile",
    "Device",
    "Example",
    "Findings",
    "Gpu",
    "Hit",
    "Hits",
    "Host",
    "Image",
    "Impact",
    "Level",
    "Measurement",
    "Measurements",
    "Node",
    "Occupancy",
    "Options",
    "Outcome",
    "Outcomes",
    "Owner",
    "Probe",
    "ProbeFailure",
    "PythonFile",
    "Reason",
    "Runtime",
    "Software",
    "Stack",
    "Status",
    "System",
    "Tree",
    "check",
    "fail",
    "info",
    "ok",
    "rule",
    "skip",
    "warn",
]  # fmt: skip


if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"gpu_doctor.{module}"), name)
        raise AttributeError(f"gpu_doctor.plugin has no {name}")
