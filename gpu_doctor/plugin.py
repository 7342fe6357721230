"""Everything that a check needs. The built-in checks import it from here, as plugins do."""

from gpu_doctor.core.config import Config
from gpu_doctor.core.results import Level, Measurement, Owner, Reason, Status
from gpu_doctor.core.system import System
from gpu_doctor.engine.check import Findings, Outcome, Outcomes, check, fail, info, ok, skip, warn
from gpu_doctor.engine.devices import Device, Options, Runtime
from gpu_doctor.engine.probe import Probe
from gpu_doctor.engine.workers import ProbeFailure
from gpu_doctor.hardware.models import Vendor
from gpu_doctor.inventory.gpus import Gpu
from gpu_doctor.inventory.host import Host
from gpu_doctor.inventory.node import Node
from gpu_doctor.inventory.occupancy import Occupancy
from gpu_doctor.inventory.stack import Stack

AMD, NVIDIA = Vendor.AMD, Vendor.NVIDIA

__all__ = [
    "AMD", "NVIDIA", "Config", "Device", "Findings", "Gpu", "Host", "Level", "Measurement", "Node", "Occupancy",
    "Options", "Outcome", "Outcomes", "Owner", "Probe", "ProbeFailure", "Reason", "Runtime", "Stack", "Status",
    "System", "check", "fail", "info", "ok", "skip", "warn",
]  # fmt: skip
