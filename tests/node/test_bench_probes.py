"""The benchmarks' formulas, timer and memory pattern."""

import itertools

import pytest


def test_flop_formulas_against_torchs_counter():
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count

    from gpu_doctor.probes import attention, attention_speed, gemm, llama

    def counted(work):
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            work()
        return counter.get_total_flops()

    assert counted(gemm.product("cpu", (32, 48, 64), "float32", "matmul")[0]) == gemm.gemm("cpu", (32, 48, 64))["flops"]
    q = torch.randn(2, 3, 512, 16)
    forward = attention_speed.attention_flops(2, 3, 512, 16, "none", 0)
    assert counted(lambda: torch.nn.functional.scaled_dot_product_attention(q, q, q)) == forward
    assert sdpa_backward_flop_count(*[q.shape] * 4) == 2.5 * forward
    for mask, window in (("causal", 512), ("sliding-window", 128)):
        kept = float(attention.sliding_window(512, window).float().mean())
        assert attention_speed.attention_flops(2, 3, 512, 16, mask, window) == pytest.approx(kept * forward, rel=0.005)
    size, tokens = llama.Size(2, 64, 4, 2, 96, 50), torch.randint(50, (3, 16))
    model = llama.Llama(size, 16, "cpu", torch.float32)
    masked_half = size.layers * attention_speed.attention_flops(3, 4, 16, 16, "causal", 0)  # the counter ignores masks
    assert counted(lambda: model.prefill(tokens)) == size.forward_flops(3, 16, 1) + masked_half
    for weight in model.weights:
        weight.requires_grad_()
    assert counted(lambda: model.loss(tokens).backward()) == 3 * (size.forward_flops(3, 16, 16) + masked_half)


def test_the_timer_stops_once_it_is_sure(monkeypatch):
    from gpu_doctor.probes import timing

    def runs(*pattern):
        times = itertools.cycle(pattern)
        monkeypatch.setattr(timing, "_wall_clock_round", lambda _, calls: [next(times) for _ in range(calls)])
        return timing.measure(None, "cpu")["runs"]

    assert [runs(1e-3, 1.004e-3), runs(1e-3, 2e-3), runs(5.0)] == [20, 60, 3]


def test_memory_that_changes_is_caught():
    from gpu_doctor.probes import burn

    memory = burn.Memory("cpu", 0.2)
    memory.write()
    before = memory._chunks[3].clone()
    memory.write()
    assert (memory.wrong_words(), bool((memory._chunks[3] == ~before).all())) == (0, True)
    memory._chunks[3][5] ^= 4
    assert memory.wrong_words() == 1
    memory._chunks[4].copy_(memory._chunks[2])
    assert memory.wrong_words() == 1 + len(before)
