"""A first look at whether TunableOp helps."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpu_doctor.checks.bench.rig import Rig, rate
from gpu_doctor.checks.cases import judge_cases
from gpu_doctor.checks.eager import BLAS
from gpu_doctor.engine.probe import built_in
from gpu_doctor.plugin import (
    Device,
    Host,
    Occupancy,
    Outcomes,
    ProbeFailure,
    Reason,
    Runtime,
    Status,
    check,
    info,
    skip,
)

_LEAST_NOISE = 0.02
_NO_CHOICE = {
    "absent": "there is no TunableOp for this device in this torch",
    "one-candidate": "TunableOp has only the default kernel to choose from in this torch, so it cannot gain anything",
}


@check("tune.gemm", needs=BLAS)
def tunable_gemm(device: Device, runtime: Runtime, host: Host, rig: Rig) -> Outcomes:
    """Whether TunableOp finds a faster kernel for one matrix product, on one device.

    Off, on and off again each run in a process of their own, and a gain counts only beyond the noise between the two
    runs with it off. Your own TunableOp files are neither read nor written.
    """
    first = next((each for each in runtime.devices if each.occupancy is Occupancy.FREE), None)
    if first is not device:
        yield info(f"TunableOp is tried on GPU {first.id} only") if first else rig.in_use()
        return
    support = device.run(built_in("tunable", "support"))
    if support in _NO_CHOICE:
        yield skip(_NO_CHOICE[support], Reason.UNAVAILABLE)
        return
    theirs = [name for name in host.environ if name.startswith("PYTORCH_TUNABLEOP_")]
    clean = dict.fromkeys([*theirs, "PYTORCH_TUNABLEOP_TUNING"])
    results, deadline = f"{device.workers.scratch()}/results.csv", device.workers.timeouts.tune
    with device.fresh(clean) as process:
        before = process.run(built_in("tunable", "untuned"))
        try:
            process.run(built_in("tunable", "tune"), results=results, timeout=deadline)
        except ProbeFailure as failure:
            if not failure.hung:
                raise
            yield skip(f"tuning one shape took more than {deadline:g} s (timeouts.tune)", Reason.INCONCLUSIVE)
            return
    with device.fresh(clean) as process:
        tuned = process.run(built_in("tunable", "tuned"), results=results)
    with device.fresh(clean) as process:
        after = process.run(built_in("tunable", "untuned"))
    yield from judge_tuning([before, after], tuned)


def judge_tuning(off: Sequence[Mapping[str, Any]], on: Mapping[str, Any]) -> Outcomes:
    if on["kernel"] is None or any(run["params"] != on["params"] for run in off):
        yield skip("a new process did not load the tuned kernel, so there is nothing to compare", Reason.INCONCLUSIVE)
        return
    checked = judge_cases([on["check"]], "Leave PYTORCH_TUNABLEOP_ENABLED unset with this torch.")
    if checked.status is not Status.PASS:
        yield replace(
            checked, status=Status.WARN, message=f"TunableOp chose {on['kernel']}, which gives {checked.message}"
        )
        return
    if on["kernel"] == "Default":
        yield info("TunableOp kept the default kernel, so it gains nothing on this shape")
        return
    untuned, tuned = (
        [rate("tune.gemm", run, "TFLOPS", tunableop="off") for run in off],
        rate("tune.gemm", on, "TFLOPS", tunableop="on"),
    )
    values = [run.value for run in untuned]
    gain = tuned.value / statistics.mean(values) - 1
    spreads = [(run["time"]["p90"] - run["time"]["p10"]) / run["time"]["median"] / 2 for run in (*off, on)]
    noise = max(_LEAST_NOISE, max(values) / min(values) - 1, *spreads)
    yield max(untuned, key=lambda run: run.value)
    yield tuned
    if abs(gain) <= noise:
        yield info(f"TunableOp makes no difference beyond the noise of {noise:.0%} on this shape")
    else:
        yield info(f"TunableOp makes this shape {abs(gain):.0%} {'faster' if gain > 0 else 'slower'} ({on['kernel']})")
