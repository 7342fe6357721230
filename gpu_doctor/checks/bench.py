"""First measurements of speed. They are shown beside the datasheet's peak, and not judged against healthy cards."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpu_doctor.checks.cases import judge_cases
from gpu_doctor.checks.eager import BLAS
from gpu_doctor.engine.probe import built_in
from gpu_doctor.hardware.models import Model, find_model
from gpu_doctor.plugin import Device, Measurement, Occupancy, Outcomes, Reason, Status, check, info, skip

IN_USE = skip("not measured, because full load would disturb another job on the GPU", Reason.INCONCLUSIVE)
_UNITS = {"TFLOPS": 1e12, "GB/s": 1e9}


def rate(name: str, result: Mapping[str, Any], unit: str, peak: float | None = None, **params: Any) -> Measurement:
    work, time = result["work"] / _UNITS[unit], result["time"]
    return Measurement(
        name,
        work / time["median"],
        unit,
        params={**result["params"], **params},
        p10=work / time["p90"],
        p90=work / time["p10"],
        peak=peak,
    )


def _whole_card(device: Device) -> Model:
    """A partition, or a slice of a virtual GPU, is not held against the whole card's figures."""
    model = find_model(device.gpu.pci_id if device.gpu and not device.gpu.partitions else None)
    return model if model.compute_units in (None, device.compute_units) else Model()


def _measure(device: Device, probe: str, name: str, unit: str, peak: float | None) -> Outcomes:
    if device.occupancy is not Occupancy.FREE:
        yield IN_USE
        return
    result = device.run(built_in("bench", probe))
    checked, measured = judge_cases([result["check"]]), rate(name, result, unit, peak)
    figure = f"{measured.value:,.{0 if measured.value >= 100 else 1 if measured.value >= 1 else 3}f} {unit}"
    if checked.status is not Status.PASS:
        yield checked
    elif peak and measured.value > 1.1 * peak:  # a card may boost a little beyond its rated clock
        yield skip(f"{figure} is above the peak of {peak:,g}, so the timing is wrong", Reason.INCONCLUSIVE)
    else:
        yield measured
        yield info(f"{figure}, {result['check']['case']}" + (f" ({measured.value / peak:.0%} of peak)" if peak else ""))


@check("bench.gemm", needs=BLAS)
def gemm(device: Device) -> Outcomes:
    """How fast a large 16-bit matrix product runs.

    The median over random inputs, timed with device events and flushed caches. Healthy cards reach about half of the
    datasheet's peak on MI300X and three quarters on H100.
    """
    return _measure(device, "gemm", "bench.gemm", "TFLOPS", _whole_card(device).peak_tflops)


@check("bench.memory")
def memory(device: Device) -> Outcomes:
    """How fast the device copies its own memory, counting the bytes read and the bytes written."""
    return _measure(device, "copy", "bench.memory", "GB/s", _whole_card(device).peak_gbps)
