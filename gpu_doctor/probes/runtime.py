"""Imports torch and asks what it sees. Nothing here creates a GPU context until a device is selected."""

from __future__ import annotations

from typing import Any

import torch


def versions() -> dict[str, str]:
    return {"torch": str(torch.__version__)}


def census() -> dict[str, Any]:
    torch.cuda.init()  # raises the real error, which is_available() would swallow
    # The first number comes from the management library and the second from the runtime; MIG makes them differ.
    count = min(torch.cuda.device_count(), torch._C._cuda_getDeviceCount())
    return {"devices": [_describe(index) for index in range(count)], "versions": _libraries()}


def _describe(index: int) -> dict[str, Any]:
    found: Any = torch.cuda.get_device_properties(index)
    has_address = hasattr(found, "pci_bus_id")
    return {
        # MI300X reports capability 9.4, so the vendor comes first.
        "arch": found.gcnArchName.split(":")[0] if torch.version.hip else f"sm_{found.major}{found.minor}",
        "compute_units": found.multi_processor_count,
        "uuid": str(getattr(found, "uuid", "")),
        "pci_slot": f"{found.pci_domain_id:04x}:{found.pci_bus_id:02x}:{found.pci_device_id:02x}"
        if has_address
        else None,
    }


def _libraries() -> dict[str, str]:
    found = {}
    number = torch.backends.cudnn.version()
    if number and torch.version.hip:
        found["miopen"] = f"{number // 1000000}.{number // 1000 % 1000}.{number % 1000}"
    elif number:
        major, rest = divmod(number, 10000 if number >= 90000 else 1000)
        found["cudnn"] = f"{major}.{rest // 100}.{rest % 100}"
    if hasattr(torch._C, "_nccl_version"):
        found["rccl" if torch.version.hip else "nccl"] = ".".join(map(str, torch.cuda.nccl.version()))
    return found


def select(device: str, threads: int) -> None:
    """Runs before every probe, so that each starts alike whatever ran before it."""
    torch.manual_seed(0)
    torch.set_num_threads(min(threads, torch.get_num_threads()))
    if device != "cpu":
        torch.cuda.set_device(device)
        torch.cuda.empty_cache()
