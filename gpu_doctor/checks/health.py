"""Faults that a GPU reports about itself."""

from gpu_doctor.plugin import NVIDIA, Gpu, Outcome, Owner, Reason, check, fail, ok, skip


@check("health.row-remap", vendor=NVIDIA, owner=Owner.HARDWARE, needs="gpu.nvidia-smi")
def row_remap(gpu: Gpu) -> Outcome:
    """No bad row of GPU memory is still in use.

    From Ampere on, a GPU swaps a failing row for a spare one at its next reset. A finished swap is healthy. A pending
    one leaves the bad row in use, and a failed one means that the spares have run out.
    """
    if gpu.remap_failed:
        return fail("remapping a bad memory row has failed", fix="Take the GPU out of service and have it replaced.")
    if gpu.remap_pending:
        return fail(
            "a bad memory row stays in use until the GPU is reset",
            fix=f"sudo nvidia-smi --gpu-reset -i {gpu.pci_address}",
        )
    if gpu.remap_pending is None:
        return skip("the GPU does not report row remapping", Reason.UNAVAILABLE)
    return ok("no row remap is pending or has failed")
