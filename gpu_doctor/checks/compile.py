"""Does torch.compile build kernels here, and are they right?"""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from gpu_doctor.checks.cases import judge_cases
from gpu_doctor.checks.eager import BLOCK
from gpu_doctor.checks.fixes import install_system_packages, install_torch
from gpu_doctor.core.wording import count
from gpu_doctor.engine.probe import built_in
from gpu_doctor.hardware.architectures import capability
from gpu_doctor.inventory import caches
from gpu_doctor.plugin import (
    Device,
    Host,
    Level,
    Measurement,
    Node,
    Occupancy,
    Outcome,
    Outcomes,
    Owner,
    Stack,
    Status,
    System,
    check,
    fail,
    ok,
    skip,
    warn,
)

TRITON_PACKAGES = r"(pytorch-)?triton(-rocm)?"
_WRONG_FIX = "Eager is right here, so the compiler is at fault: try another torch release with its own Triton."


@check("compile.enabled", needs="stack.torch")
def enabled(host: Host) -> Outcome:
    """No environment variable turns torch.compile off or hides its failures.

    With TORCH_COMPILE_DISABLE=1 or TORCHDYNAMO_DISABLE=1, "compiled" code runs eagerly and nothing says so.
    """
    if switches := [name for name in ("TORCH_COMPILE_DISABLE", "TORCHDYNAMO_DISABLE") if host.environ.get(name) == "1"]:
        message = f"{switches[0]}=1 is set, so torch.compile generates no kernels and silently runs eagerly"
        return fail(message, fix=f"unset {' '.join(switches)}")
    if host.environ.get("TORCHDYNAMO_SUPPRESS_ERRORS"):  # torch takes any value as true, even 0
        message = "TORCHDYNAMO_SUPPRESS_ERRORS is set, so a compile that fails silently runs eagerly"
        return warn(message, fix="unset TORCHDYNAMO_SUPPRESS_ERRORS")
    return ok("no variable disables torch.compile")


@check("compile.toolchain", needs=("gpu.present", "stack.torch-build"), owner=Owner.ADMIN)
def toolchain(stack: Stack, node: Node, host: Host, system: System) -> Outcomes:
    """torch.compile has a compiler, the Python headers and, for a GPU, Triton.

    Triton builds a launcher with $CC, gcc or clang. On the CPU, Inductor builds its kernels with $CXX or g++. Runtime
    images often have neither.
    """
    variable, language, usual = ("CC", "C", ["gcc", "clang"]) if node.vendor else ("CXX", "C++", ["g++"])
    chosen = host.environ.get(variable)
    # Inductor splits CXX into words, as in "ccache g++"; Triton does not split CC.
    candidates = usual if chosen is None else [chosen] if node.vendor else chosen.split()[:1]
    compiler = next(filter(None, map(system.which, candidates)), None)
    problems = []
    if compiler is None:
        fix = install_system_packages(host, "build-essential", "gcc gcc-c++")
        why = f"{' or '.join(usual)} is not on PATH"
        if chosen is not None:
            why = f"{variable}={shlex.quote(chosen)} does not exist"
            fix = f"unset {variable}" + ("" if any(map(system.which, usual)) else f"; {fix}")
        problems.append(fail(f"torch.compile needs a {language} compiler, and {why}", fix=fix))
    search = [
        stack.include_dir,
        *":".join(host.environ.get(name, "") for name in ("CPATH", "C_INCLUDE_PATH")).split(":"),
    ]
    if not any(system.exists(f"{folder}/Python.h") for folder in search if folder):
        release = ".".join(stack.python_version.split(".")[:2])
        fix = install_system_packages(host, f"python{release}-dev", f"python{release}-devel")
        problems.append(fail(f"torch.compile needs Python.h, which is not in {stack.include_dir}", fix=fix))
    if node.vendor and not stack.package_like(TRITON_PACKAGES):
        fix = install_torch(node, stack, host)
        problems.append(fail("torch.compile needs Triton, which is not installed", fix=fix, owner=Owner.USER))
    yield from problems or [ok(f"found {compiler}{', Triton' if node.vendor else ''} and Python.h")]


@check("compile.cache", needs=("gpu.present", "stack.torch"))
def cache(node: Node, system: System) -> Outcome:
    """The compile caches can be written, and libraries can be loaded from them.

    torch.compile builds shared libraries there, which a noexec mount refuses to load.
    """
    holds_libraries = caches.TRITON if node.vendor else caches.INDUCTOR
    for variable in dict.fromkeys((caches.INDUCTOR, holds_libraries)):
        folder = caches.read_cache_folder(system, variable)
        if not folder.writable or (variable == holds_libraries and not folder.executable):
            state = "is on a noexec mount" if folder.writable else "cannot be written"
            fix = f"export {variable}=$HOME/.cache/torch-compile  # or any local folder that allows execution"
            return fail(f"torch.compile keeps its cache under {folder.existing}, which {state}", fix=fix)
    return ok(f"the cache under {folder.existing} is usable")


def _compile(device: Device, probe: str, **arguments: Any) -> tuple[Outcome, Mapping[str, Any]]:
    if (capability(device.arch) or (7, 0)) < (7, 0):
        return skip(f"Triton does not support {device.arch}"), {}
    result = device.run(built_in("compiled", probe), timeout=device.workers.timeouts.compile, **arguments)
    outcome = judge_cases(result["cases"], _WRONG_FIX)
    if outcome.status is Status.PASS and not result["kernels"]:
        fix = "Look for what disables it: TORCH_COMPILE_* and TORCHDYNAMO_* variables, or a sitecustomize.py."
        return fail("torch.compile generated no kernel: the code silently ran eagerly", fix=fix), result
    return outcome, result


@check("compile.inductor", needs=("compile.enabled", "compile.toolchain", "compile.cache", *BLOCK))
def inductor(device: Device) -> Outcomes:
    """A transformer block compiles from empty caches, really into generated kernels, and is right.

    A warm cache would hide a broken toolchain. The compile time and the speed-up of a forward and backward pass over
    eager are measured, not judged.
    """
    outcome, result = _compile(device, "inductor", timed=device.occupancy is Occupancy.FREE)
    if outcome.status is not Status.PASS:
        yield outcome
        return
    message = f"{count(result['kernels'], 'kernel')} generated in {result['seconds']:.0f} s; they match the reference"
    yield Measurement("compile.time", result["seconds"], "s", params=result["params"])
    if times := result["times"]:
        speed_up = times["eager"]["median"] / times["compiled"]["median"]
        message += f" and run at {speed_up:.2f}x eager's speed"
        yield Measurement("compile.speed-up", speed_up, "x", params=result["params"])
    yield ok(message)


@check("compile.dynamic-shapes", needs="compile.inductor", level=Level.FULL)
def dynamic_shapes(device: Device) -> Outcome:
    """A block compiled with dynamic=True is right at several batch sizes and lengths."""
    return _compile(device, "dynamic_shapes")[0]


@check("compile.reduce-overhead", needs=("compile.inductor", "eager.graph"), level=Level.FULL)
def reduce_overhead(device: Device) -> Outcome:
    """mode="reduce-overhead" captures graphs, and their replays are right."""
    if device.is_cpu:
        return skip("only for GPUs")
    outcome, result = _compile(device, "reduce_overhead")
    if outcome.status is Status.PASS and result["graphs_skipped"]:
        return warn(
            "the results are right, but no graph was captured", fix="Rerun with TORCH_LOGS=perf_hints to see why."
        )
    return outcome


@check("compile.flex-attention", needs="compile.inductor", level=Level.FULL)
def flex_attention(device: Device) -> Outcome:
    """Compiled FlexAttention with a sliding window is right, and fits in shared memory.

    On the CPU only the forward pass exists.
    """
    return _compile(device, "flex_attention")[0]
