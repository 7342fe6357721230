"""Will torch accept the TunableOp results that it is given?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from gpu_doctor.checks.gpu_code import target_archs
from gpu_doctor.core.tables import version_key
from gpu_doctor.core.wording import count
from gpu_doctor.hardware.architectures import capability
from gpu_doctor.inventory import tunable_files
from gpu_doctor.inventory.stack import TorchBuild
from gpu_doctor.inventory.tunable_files import ENABLED, ResultFiles
from gpu_doctor.plugin import AMD, Host, Node, Outcome, Stack, check, ok, skip, warn


@check("tune.results-file", needs="stack.torch-build", on="both")
def results_file(node: Node, host: Host, stack: Stack, results: ResultFiles) -> Outcome:
    """TunableOp's result files were made with this torch, ROCm and architecture.

    torch drops a file whose validators differ, with only a warning, and then runs untuned or tunes everything again.
    The versions of the BLAS libraries are validators too, and cannot be compared without running them.
    """
    archs = target_archs(node, host)
    if stack.torch is None or not archs:
        return skip("no GPU build of torch")
    if not results.validators:
        if host.environ.get(ENABLED) == "1" and host.environ.get("PYTORCH_TUNABLEOP_TUNING") == "0":
            message = f"TunableOp is on with tuning off, but there is no {tunable_files.results_pattern(host)}"
            return warn(
                message,
                fix=f"Put the results there, one for each device, or set {tunable_files.FILENAME}.",
                variable=ENABLED,
            )
        return skip("no TunableOp results are in use")
    wrong = {path: "; ".join(differences(each, stack.torch, archs[0])) for path, each in results.validators.items()}
    rejected = [path for path, why in wrong.items() if why]
    # Files that no variable names may be there for several kinds of GPU, to be chosen from at run time.
    if not rejected or (len(rejected) < len(wrong) and not results.are_named):
        return ok(f"{count(len(wrong) - len(rejected), 'TunableOp file')} made for this torch and GPU")
    others = f" and {count(len(rejected) - 1, 'other file')}" if rejected[1:] else ""
    message = f"torch will reject {rejected[0]}{others}: {wrong[rejected[0]]}"
    return warn(message, fix="Tune again with this stack on this GPU, into a new file.", path=rejected[0])


def differences(validators: Mapping[str, str], torch: TorchBuild, arch: str) -> Iterator[str]:
    release = ".".join(map(str, version_key(torch.version)[:3]))
    if validators.get("PT_VERSION") != release:
        yield f"its PT_VERSION is {validators.get('PT_VERSION', 'missing')}, not {release}"
    if ("GCN_ARCH_NAME" in validators) != (torch.vendor is AMD):
        yield f"it was not made with a {torch.vendor.platform if torch.vendor else 'CPU'} build"
        return
    hip = (*version_key(torch.hip or ""), 0, 0)
    expected = {
        "GCN_ARCH_NAME": arch,
        "HIP_VERSION": str(100 * hip[0] + hip[1]),
        "ROCM_VERSION": f"{'.'.join((torch.runtime or '').split('.')[:2])}.",
        "CUDA_DEVICE": "{}.{}:".format(*capability(arch) or (0, 0)),
    }
    for key, ours in expected.items():
        if key in validators and not (
            validators[key] == ours or (ours[-1] in ".:" and validators[key].startswith(ours))
        ):
            yield f"its {key} is {validators[key]}, not {ours.rstrip('.:')}"
