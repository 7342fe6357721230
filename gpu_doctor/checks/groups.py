"""What the checks that use several GPUs at once share."""

from __future__ import annotations

from gpu_doctor.engine.together import working
from gpu_doctor.plugin import Device, Findings, Occupancy, Runtime

# Ranks on one node need no other interface, and must not listen on one.
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}


def idle_gpus(runtime: Runtime, findings: Findings) -> list[Device]:
    """One device for each GPU that works and is free. MIG slices can reach no other."""
    devices = [each for each in working(runtime, findings) if each.gpu and each.occupancy is Occupancy.FREE]
    first = {device.gpu.id: device for device in reversed(devices) if device.gpu and device.gpu.partition_mode != "MIG"}
    return list(first.values())[::-1]
