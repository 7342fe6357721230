"""GPU models, looked up by PCI id: an Instinct card may call itself "AMD Radeon Graphics"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gpu_doctor.core.results import Word
from gpu_doctor.core.tables import load_table


class Vendor(Word):
    NVIDIA = "nvidia"
    AMD = "amd"

    @property
    def platform(self) -> str:
        return "CUDA" if self is Vendor.NVIDIA else "ROCm"

    @property
    def kernel_driver(self) -> str:
        return "nvidia" if self is Vendor.NVIDIA else "amdgpu"


@dataclass(frozen=True)
class Model:
    name: str | None = None
    arch: str | None = None
    compute_units: int | None = None
    peak_tflops: float | None = None
    peak_gbps: float | None = None


def _table() -> Any:
    return load_table(__file__, "devices.yaml")


def find_model(pci_id: str | None) -> Model:
    """What is known about an id such as "10de:2330"; every field is None for an unknown one."""
    if pci_id is None:
        return Model()
    row: dict[str, Any] = next((row for row in _table()["models"] if pci_id in row["ids"]), {})
    arch = row.get("arch")
    if pci_id.startswith("10de:"):
        device = int(pci_id[5:], 16)
        arch = next((arch for first, last, arch in _table()["nvidia_blocks"] if first <= device <= last), None)
    return Model(row.get("name"), arch, row.get("units"), row.get("tflops"), row.get("gbps"))


def is_integrated(arch: str | None) -> bool:
    return arch in _table()["integrated"]
