"""Commands that mend a Python stack or a host."""

from __future__ import annotations

import shlex
from dataclasses import replace

from gpu_doctor.hardware.software import Wheel, choose_wheel, cuda_driver_floor
from gpu_doctor.plugin import NVIDIA, Host, Node, Stack


def pip_install(stack: Stack, arguments: str) -> str:
    python = shlex.quote(stack.python)
    if stack.externally_managed:
        return f"{python} -m venv ~/torch-env && . ~/torch-env/bin/activate && pip install {arguments}"
    if "pip" not in stack.packages:
        return f"uv pip install --python {python} {arguments}"
    return f"{python} -m pip install {arguments}"


def wheel_for(node: Node, stack: Stack, host: Host, *, any_driver: bool = False) -> Wheel | None:
    driver = replace(node.survey.driver, version=None, cuda=None) if any_driver else node.survey.driver
    archs = {gpu.arch for gpu in node.visible_gpus or node.compute_gpus if gpu.arch}
    return choose_wheel(driver, archs, host.machine, stack.python_version, stack.torch.version if stack.torch else None)


def install_torch(node: Node, stack: Stack, host: Host) -> str:
    """How to get a torch that suits these GPUs, their driver and this Python."""
    if node.vendor is None:
        return pip_install(stack, "torch")
    if wheel := wheel_for(node, stack, host):
        return pip_install(stack, wheel.pip_arguments)
    if wheel := wheel_for(node, stack, host, any_driver=True):
        newer = f" to {cuda_driver_floor(wheel.runtime)} or later" if node.vendor is NVIDIA else ""
        return f"Upgrade the driver{newer}, then:\n{pip_install(stack, wheel.pip_arguments)}"
    archs = ", ".join(sorted({gpu.arch for gpu in node.compute_gpus if gpu.arch}))
    variable = "TORCH_CUDA_ARCH_LIST" if node.vendor is NVIDIA else "PYTORCH_ROCM_ARCH"
    return (
        f"No wheel known here covers {archs} on {host.machine} with Python {stack.python_version}. "
        f"Use the vendor's PyTorch image, or build torch with {variable} set."
    )


def install_system_packages(host: Host, debian: str, rpm: str) -> str:
    if host.package_manager in (None, "apt-get"):
        return f"sudo apt-get install {debian}"
    return f"sudo {host.package_manager} install {rpm}"
