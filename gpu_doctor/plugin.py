"""Everything that a check needs. The built-in checks import it from here, as plugins do."""

from gpu_doctor.core.config import Config
from gpu_doctor.core.results import Impact, Level, Measurement, Owner, Reason, Status
from gpu_doctor.core.system import System
from gpu_doctor.engine.check import Findings, Outcome, Outcomes, check, fail, info, ok, skip, warn
from gpu_doctor.engine.devices import Device, Options, Runtime
from gpu_doctor.engine.probe import Probe
from gpu_doctor.engine.workers import ProbeFailure
from gpu_doctor.hardware.models import Vendor
from gpu_doctor.hipify_audit.build_file import BuildFile
from gpu_doctor.hipify_audit.cpp.file import CppFile
from gpu_doctor.hipify_audit.python_file import PythonFile
from gpu_doctor.hipify_audit.rule import Example, Hits, rule
from gpu_doctor.hipify_audit.source import Hit
from gpu_doctor.inventory.gpus import Gpu
from gpu_doctor.inventory.host import Host
from gpu_doctor.inventory.node import Node
from gpu_doctor.inventory.occupancy import Occupancy
from gpu_doctor.inventory.stack import Stack

AMD, NVIDIA = Vendor.AMD, Vendor.NVIDIA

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
    "Impact",
    "Level",
    "Measurement",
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
    "Stack",
    "Status",
    "System",
    "check",
    "fail",
    "info",
    "ok",
    "rule",
    "skip",
    "warn",
]  # fmt: skip
