"""Which runtime a driver can run, and which PyTorch wheel suits a machine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gpu_doctor.core.tables import load_table, version_key
from gpu_doctor.hardware.architectures import covers
from gpu_doctor.hardware.models import Vendor


def _table(name: str) -> Any:
    return load_table(__file__, "software.yaml")[name]


def cuda_driver_floor(runtime: str) -> str | None:
    floor: str | None = _table("cuda_driver_floors").get(version_key(runtime)[0])
    return floor


@dataclass(frozen=True)
class Driver:
    vendor: Vendor
    version: str | None = None
    cuda: str | None = None  # what nvidia-smi says that it supports, which takes cuda-compat into account

    @property
    def newest_rocm(self) -> str | None:
        newest: str | None = _table("amdgpu_modules").get(self.version, {}).get("newest_rocm")
        return newest

    def supports(self, runtime: str) -> bool | None:
        """Whether it runs this version of CUDA or ROCm; None when that is not known."""
        if self.vendor is Vendor.AMD:
            return version_key(runtime)[:2] <= version_key(self.newest_rocm) if self.newest_rocm else None
        if self.cuda:
            return version_key(runtime)[0] <= version_key(self.cuda)[0]
        floor = cuda_driver_floor(runtime)
        return version_key(self.version) >= version_key(floor) if self.version and floor else None


@dataclass(frozen=True)
class Wheel:
    release: str
    index: str
    runtime: str

    @property
    def pip_arguments(self) -> str:
        # With the local version, pip replaces another build of the same release.
        return f"torch=={self.release}+{self.index} --index-url https://download.pytorch.org/whl/{self.index}"


def choose_wheel(
    driver: Driver, archs: Collection[str], machine: str, python: str, installed: str | None = None
) -> Wheel | None:
    """A wheel for all of `archs`. The installed release is kept if it can be, since extensions are built for it."""
    first, last = _table("python_releases").get(".".join(python.split(".")[:2]), ("0", "99"))
    suitable = [
        Wheel(release, row["index"], row["runtime"])
        for row in _table("wheels")
        if row["index"].startswith("cu") == (driver.vendor is Vendor.NVIDIA)
        and machine in row
        and all(covers(row[machine], arch) for arch in archs)
        and driver.supports(row["runtime"]) is not False
        for release in row["releases"]
        if version_key(first) <= version_key(release) <= version_key(last)
    ]
    same_release = [wheel for wheel in suitable if version_key(wheel.release) == version_key(installed or "")]
    return next(iter(same_release + suitable), None)
