"""An example plugin: one check that judges facts, and one that runs its own torch code."""

from gpu_doctor.plugin import Device, Gpu, Outcome, Reason, check, fail, ok, skip, warn

SMALLEST_GIB = 40
TOKENS = 50_000


@check("site.gpu-memory")
def gpu_memory(gpu: Gpu) -> Outcome:
    """Our models need GPUs with 40 GiB or more."""
    if gpu.memory_bytes is None:
        return skip("the size of the memory is unknown", Reason.UNAVAILABLE)
    size = gpu.memory_bytes / 2**30
    if size < SMALLEST_GIB:
        return warn(f"only {size:.0f} GiB", fix="Ask for a node with larger GPUs.")
    return ok(f"{size:.0f} GiB")


def count_misrouted(device: str, experts: int) -> int:
    """The probe. It runs in the examined Python, which is why torch is imported here and not at the top."""
    import torch

    scores = torch.rand(TOKENS, experts)
    best = scores.to(device).topk(2).values.cpu()
    return int((best != scores.sort(descending=True).values[:, :2]).any(1).sum())


@check("site.expert-routing")
def expert_routing(device: Device) -> Outcome:
    """top-k picks the right experts, which our mixture-of-experts models depend on."""
    if misrouted := device.run(count_misrouted, experts=64):
        return fail(f"{misrouted} of {TOKENS} tokens went to the wrong experts", fix="Try another torch release.")
    return ok(f"all {TOKENS} tokens were routed rightly")
