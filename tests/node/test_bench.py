"""The benchmarks: their verdicts on published figures, their formulas, and their GPU paths on pretend GPUs."""

import itertools
import types
from dataclasses import replace

import pytest
from browser import evaluate, needs_chromium
from machines import doctor, gpu_xml, write

from gpu_doctor.api.roofline import rooflines
from gpu_doctor.checks.bench import kernels, links, models, sustained, verdicts
from gpu_doctor.checks.bench.rig import Rig
from gpu_doctor.cli.options import duration
from gpu_doctor.core.config import Config, Timeouts, parse_config
from gpu_doctor.core.errors import InputError
from gpu_doctor.core.results import Finding, Level, Measurement, Report, Status
from gpu_doctor.core.system import System
from gpu_doctor.core.tables import load_table
from gpu_doctor.engine.devices import Device, Options, Runtime
from gpu_doctor.hardware import models as table
from gpu_doctor.hardware.models import Vendor, whole_card
from gpu_doctor.inventory.amd_vitals import read_amd_vitals
from gpu_doctor.inventory.gpus import Gpu, Link, Load, Partition, Vitals
from gpu_doctor.inventory.nvidia_smi import parse_xml
from gpu_doctor.reports import render

CARDS = {
    "h100": ("10de:2330", "sm_90", 132),
    "mi300x": ("1002:74a1", "gfx942", 304),
    "a10g": ("10de:2237", "sm_86", 80),
    "4090": ("10de:2684", "sm_89", 128),
}
RIGHT = {"case": "a case", "tensor": "output", "error": 0.001, "limit": 0.01}
# Azure's AI benchmarking guide, and SemiAnalysis for bfloat16.
HEALTHY = {
    "h100": {"bfloat16": 720, "float8": 1290, "copy": 2900, "host_transfers": 51},
    "mi300x": {"bfloat16": 620, "float8": 1159, "copy": 4110, "host_transfers": 55},
}
LOADED = Vitals(
    clock=1400,
    watts=695,
    power_limit=700,
    default_power_limit=700,
    reasons=frozenset({"sw_power_cap"}),
    link=Link(5, 16, 5, 16),
)


def result(params, value, spread=0.02, **more):
    times = {"median": 1 / value, "p10": (1 - spread / 2) / value, "p90": (1 + spread / 2) / value}
    return {"check": dict(RIGHT), "params": params, "flops": 1e12, "bytes": 1e9, "time": times, **more}


def card(name, name_of_device="0", spread=0.02, **figures):
    """A device whose probes answer with these figures."""
    pci_id, arch, units = CARDS[name]
    figures = HEALTHY.get(name, {}) | figures
    gpu = Gpu(vendor=Vendor.AMD if arch[0] == "g" else Vendor.NVIDIA, pci_id=pci_id, pci_address="0000:18:00.0")
    device = Device(
        name_of_device, "cuda:0", types.SimpleNamespace(timeouts=Timeouts(), python="python"), 1, arch, units, gpu
    )

    def run(probe, shape=None, dtype=None, op=None, **more):
        if probe.function == "gemm":
            return result(
                {**dict(zip("mnk", shape, strict=True)), "dtype": dtype, "op": op},
                figures.get(op) or figures.get(dtype, 15),
                spread,
            )
        if probe.function == "speed":
            return [
                result(
                    {
                        "mask": more["mask"],
                        "backend": more["backend"],
                        "pass": name,
                        "length": 4096,
                        "dtype": "bfloat16",
                    },
                    figures[name],
                )
                for name in ("forward", "backward")
            ]
        if probe.function == "start":
            return result({"m": 8192, "n": 8192, "k": 8192, "dtype": "bfloat16"}, 1, tested_bytes=70 << 30)
        if probe.function == "stretch":
            return result({}, figures["bfloat16"], products=8, wrong_products=0, wrong_words=0)
        params = {
            "copy": {"bytes": 2 << 30},
            "host_transfers": {"direction": "to-device", "bytes": 256 << 20},
            "train": {"mode": "eager", "dtype": "bfloat16"},
        }
        return result(params[probe.function], figures[probe.function], spread, items=100)

    device.run = run
    return device


def rig(*samples, level=Level.FULL, config=None, later=None):
    samples = samples or [LOADED]
    readings = iter([{"0": samples[0]}, {"0": later or samples[0]}])
    monitor = types.SimpleNamespace(since=lambda *_: list(enumerate(samples)), sample=lambda: next(readings))
    return Rig(Options(level=level, duration=1e-6), config or Config(), monitor)


def findings(outcomes):
    return [each for each in outcomes if isinstance(each, Finding)]


def only(check, *facts):
    (finding,) = findings(check.judge(*facts))
    return finding


def launched(devices):
    return [Finding(id="eager.launch", status=Status.PASS, message="", device=each.id) for each in devices]


@pytest.mark.parametrize("name", HEALTHY)
@pytest.mark.parametrize("check", [kernels.gemm, kernels.memory, kernels.host_transfer])
def test_published_healthy_cards_pass(name, check):
    assert only(check, card(name), rig()).status == "pass"


@pytest.mark.parametrize("level", [Level.STANDARD, Level.FULL])
def test_mi300x_at_110_fp8_tflops_fails_and_the_library_is_blamed(level):
    finding = only(kernels.gemm, card("mi300x", float8=110), rig(level=level))
    assert (finding.status, finding.owner, "110 TFLOPS is 11%" in finding.message) == ("fail", "user", True)


@pytest.mark.parametrize(
    ("vitals", "words", "owner"),
    [
        ({"reasons": {"sw_power_cap", "hw_thermal_slowdown"}, "celsius": 91}, "overheated", "hardware"),
        ({"power_limit": 400}, "set to 400 W of 700 W", "admin"),
        ({"reasons": {"applications_clocks_setting"}, "clock": 900}, "locked at 900 MHz", "admin"),
        ({"memory_clock": 1593, "best_memory_clock": 2619}, "memory ran at 1593", "admin"),
        ({"clock": None, "reasons": None}, "gave no clocks", "admin"),
    ],
)
def test_a_card_that_is_30_percent_slow_fails_with_its_cause(vitals, words, owner):
    finding = only(kernels.gemm, card("h100", bfloat16=504), rig(replace(LOADED, **vitals)))
    assert (finding.status, words in finding.message, finding.owner) == ("fail", True, owner)


def test_a_little_slow_warns_and_so_does_a_narrow_link():
    assert only(kernels.memory, card("h100", copy=2350), rig()).status == "warn"
    finding = only(
        kernels.host_transfer,
        card("h100", host_transfers=25),
        rig(replace(LOADED, link=Link(1, 8, 5, 16)), replace(LOADED, link=Link(5, 8, 5, 16))),
    )
    assert (finding.status, "gen 5 x8 of gen 5 x16" in finding.message) == ("warn", True)


def test_noise_another_job_and_an_impossible_figure_are_inconclusive():
    busy = card("h100", copy=1000)
    busy.gpu = replace(busy.gpu, load=Load(compute_processes=1))
    cases = [
        (card("h100", spread=0.6, copy=1000), rig()),
        (busy, rig()),
        (card("h100", copy=1000), rig(replace(LOADED, processes=2))),
        (card("h100", copy=3600), rig()),
    ]
    for facts in cases:
        assert only(kernels.memory, *facts).reason == "inconclusive"
    assert len(list(kernels.memory.judge(card("h100", copy=3600), rig()))) == 1
    assert only(kernels.gemm, card("4090", bfloat16=175, float16=175, float8=400), rig()).status == "info"


def test_a_wrong_result_is_not_a_measurement():
    device = card("h100")
    device.run = lambda *_, **__: {"check": RIGHT | {"error": 0.5}, "time": None}
    assert [each.status for each in kernels.memory.judge(device, rig())] == ["fail"]


def test_no_figure_is_no_failure():
    sliced, fewer, shared = (card("h100", copy=300) for _ in range(3))
    sliced.gpu, fewer.compute_units, shared.gpu = (
        replace(sliced.gpu, partitions=(Partition(),)),
        16,
        replace(shared.gpu, name="NVIDIA H100-20C"),
    )
    for device in (sliced, fewer, shared, card("a10g", copy=300)):
        measurement, finding = kernels.memory.judge(device, rig())
        assert (finding.status, measurement.peak) == ("info", None)


def test_ratios_on_any_card():
    assert "linear runs at 50%" in findings(kernels.gemm.judge(card("a10g", linear=30, matmul=60), rig()))[0].message
    assert only(kernels.gemm, card("4090", bfloat16=160, float8=60), rig()).status == "fail"
    assert only(kernels.attention, card("a10g", forward=60, backward=40), rig()).status == "info"
    assert {each.status for each in findings(kernels.attention.judge(card("a10g", forward=60, backward=6), rig()))} == {
        "warn"
    }


def test_mfu():
    assert "50% MFU" in only(models.training, card("h100", train=494.7), rig()).message


@pytest.mark.parametrize(
    ("speeds", "slow"), [([60, 63, 58, 61], []), ([60, 61, 40, 62], [("2", "fail")]), ([60, 49], [("1", "warn")])]
)
def test_siblings(speeds, slow):
    devices = [card("a10g", str(number), bfloat16=speed) for number, speed in enumerate(speeds)]
    measured = [
        each
        for device in devices
        for each in kernels.gemm.judge(device, rig(level=Level.STANDARD))
        if isinstance(each, Measurement)
    ]
    mixed = Runtime(devices=(*devices, card("h100", "9")))
    found = verdicts.siblings.judge(mixed, rig(), [*measured, replace(measured[0], device="9", value=720)], [])
    assert [(each.device, each.status) for each in found] == (slow or [(None, "pass")])


def test_pairs():
    def copies(slow):
        return [
            Measurement("bench.peer-copy", 20 if (a, b) == slow else 48, "GB/s", a, params={"to": b})
            for a, b in itertools.permutations("0123", 2)
        ]

    assert links.judge_pairs(copies(None), True).status == "pass"
    assert "GPU 1 to 3 at 20 GB/s" in links.judge_pairs(copies(("1", "3")), True).message
    assert links.judge_pairs(copies(("1", "3")), False).status == "info"


@pytest.mark.parametrize(
    ("name", "bus", "status"),
    [
        ("h100", 466, "pass"),
        ("h100", 365, "pass"),
        ("h100", 120, "fail"),
        ("mi300x", 313, "pass"),
        ("mi300x", 500, "skip"),
    ],
)
def test_all_reduce(monkeypatch, name, bus, status):
    devices = [card(name, str(number)) for number in range(8)]
    for device in devices:
        device.gpu = replace(device.gpu, id=device.id)
    answer = result({"collective": "all-reduce", "bytes": 1 << 30, "ranks": 8}, bus)
    monkeypatch.setattr(links, "run_as_ranks", lambda *_, **__: [[answer]])
    assert (
        only(
            links.collectives,
            Runtime(devices=devices),
            rig(),
            types.SimpleNamespace(environ={}),
            None,
            launched(devices),
        ).status
        == status
    )


@pytest.mark.parametrize(
    ("speed", "during", "after", "status"),
    [
        (640, {}, {}, "pass"), (450, {}, {}, "fail"), (640, {"reasons": {"sw_thermal_slowdown"}}, {}, "warn"),
        (450, {"reasons": {"hw_power_brake_slowdown"}}, {}, "fail"), (640, {}, {"uncorrectable errors": 3}, "fail"),
        (640, {}, {"PCIe replays": 5000}, "warn"), (640, {}, {"PCIe replays": 12}, "pass"),
    ],
)  # fmt: skip
def test_sustained_verdicts(speed, during, after, status):
    devices, errors = [card("h100", bfloat16=speed)], {"uncorrectable errors": 2, "PCIe replays": 9}
    used = rig(replace(LOADED, errors=errors, **during), later=replace(LOADED, errors=errors | after))
    assert only(sustained.sustained, Runtime(devices=devices), used, launched(devices)).status == status


CONFIG = b"""
floors:
  - {id: bench.gemm, dtype: BF16, m: 8192, at_least: 650}
devices:
  - {ids: ["10DE:2237"], peak: {half: 70}, healthy: [{id: bench.memory, value: 480}]}
shapes: [4096 x 1024 x 2048, [16, 32, 64]]
"""


def test_the_config_adds_floors_devices_and_shapes():
    config = parse_config(CONFIG)

    def floor(speed, spread=0.02, **params):
        measured = [
            each
            for each in kernels.gemm.judge(card("h100", spread=spread, bfloat16=speed), rig())
            if isinstance(each, Measurement)
        ]
        finding = only(
            verdicts.floors,
            config,
            Options(level=Level.FULL),
            [replace(each, params=each.params | params) for each in measured],
            [],
        )
        return "incomplete" if finding.is_gap else finding.status

    assert [floor(700), floor(640), floor(640, 0.5), floor(100, 0.5), floor(700, m=1)] == [
        "pass",
        "fail",
        "incomplete",
        "fail",
        "incomplete",
    ]
    assert only(kernels.memory, card("a10g", copy=300), rig(config=config)).status == "fail"
    measured = [each for each in kernels.gemm.judge(card("a10g"), rig(config=config)) if isinstance(each, Measurement)]
    assert {(4096, 70), (16, 70)} <= {(each.params["m"], each.peak) for each in measured}


@pytest.mark.parametrize(
    "text",
    [
        "shapes: [1x2]",
        "floors: [{id: bench.gemm}]",
        "floors: [{id: x, at_least: fast}]",
        "devices: [{ids: [h100]}]",
        "floors: [{id: x, type: y, at_least: 1}]",
    ],
)
def test_bad_config(text):
    with pytest.raises(InputError, match="line 1"):
        parse_config(text.encode())


def test_durations_and_bad_arguments():
    assert list(map(duration, ["30m", "1H 30min", "2.5", "90s"])) == [1800, 5400, 2.5, 90]
    for arguments in (["--duration", "0"], ["--duration", "5ms"], ["--shape", "8192"], ["--only", "eager.fp8"]):
        run = doctor("bench", *arguments)
        assert (run.code, run.stderr.count("\n")) == (2, 1)


def test_the_device_table_is_dense_and_sourced():
    for row in load_table(table.__file__, "devices.yaml")["models"]:
        model = whole_card(row["ids"][0], None, row.get("units"))
        assert not row.get("peak") or row["source"]
        for figure in model.healthy:
            peak = {
                "bench.gemm": model.peak_for(figure.params.get("dtype", "")),
                "bench.memory": model.peaks["memory"],
            }.get(figure.id)
            assert figure.source != "the config"
            assert peak is None or 0.35 * peak < figure.value < 0.92 * peak, (row["name"], figure)
    assert (whole_card("1002:740c", None, 104).peaks["half"], whole_card("1002:744c", None, 48).name) == (
        181,
        "AMD Radeon RX 7900 XTX",
    )
    assert whole_card(None, "NVIDIA H200", 132).peaks["memory"] == 4800


def test_vitals(machine):
    inside = """<clocks_event_reasons><clocks_event_reason_hw_slowdown>Active</clocks_event_reason_hw_slowdown>
        <clocks_event_reason_gpu_idle>Not Active</clocks_event_reason_gpu_idle></clocks_event_reasons>
        <gpu_power_readings><average_power_draw>N/A</average_power_draw><instant_power_draw>612.5 W</instant_power_draw></gpu_power_readings>
        <ecc_errors><volatile><sram_uncorrectable_parity>1</sram_uncorrectable_parity><dram_uncorrectable>2</dram_uncorrectable>
        <dram_correctable>7</dram_correctable></volatile></ecc_errors>"""
    vitals = parse_xml(f"<nvidia_smi_log>{gpu_xml(inside=inside)}</nvidia_smi_log>").gpus[0].vitals
    assert (vitals.reasons, vitals.watts, vitals.errors) == (
        {"hw_slowdown"},
        612,
        {"uncorrectable errors": 3, "corrected errors": 7},
    )
    files = {
        "hwmon/hwmon3/freq1_input": "1207000000", "hwmon/hwmon3/power1_input": "748000000", "hwmon/hwmon3/temp2_input": "99000",
        "hwmon/hwmon3/temp2_crit": "100000", "ras/umc_err_count": "ue: 1\nce: 4", "ras/gfx_err_count": "ue: 0\nce: 1\nde: 0",
        "current_link_speed": "32.0 GT/s PCIe", "current_link_width": "8", "max_link_speed": "32.0 GT/s PCIe", "max_link_width": "16",
    }  # fmt: skip
    for name, text in files.items():
        machine.file(f"/sys/bus/pci/devices/0000:05:00.0/{name}", text)
    vitals = read_amd_vitals(System(machine.root), "0000:05:00.0")
    assert (vitals.clock, vitals.watts, vitals.reasons, vitals.link) == (
        1207,
        748,
        {"sw_thermal_slowdown"},
        Link(5, 8, 5, 16),
    )
    assert vitals.errors == {"uncorrectable errors": 1, "corrected errors": 5}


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


def test_the_gpu_paths_on_two_pretend_gpus(machine):
    clocks = "<clocks><sm_clock>1755 MHz</sm_clock></clocks>"
    machine.nvidia(*(gpu_xml(slot, "NVIDIA H100", "2339", inside=clocks) for slot in ("18", "2a")))
    machine.pretend("18", "2a", free=4 << 20)
    left_out = "bench.flex-attention,bench.training-compiled,bench.siblings,bench.gemm"
    run = machine.check("--skip", left_out, "--duration", "1s", command="bench")
    assert (run.code, run.report["command"], run.problems) == (0, "bench", []), run.stderr
    measured = {(each["id"], each.get("device")) for each in run.report["measurements"]}
    assert measured >= {
        ("bench.collectives", None),
        *itertools.product(("bench.peer-copy", "bench.inference", "bench.attention", "bench.clock"), "01"),
    }


def test_silent_corruption_under_load_names_the_gpu(machine):
    machine.nvidia(gpu_xml("18"), gpu_xml("2a"), gpu_xml("3a", used=5000))
    machine.pretend("18", "2a", "3a", fault={"op": "linear", "kind": "bit-flip", "after": 20}, fault_on=1)
    run = machine.check("--only", "bench.sustained", "--duration", "1s", command="bench")
    found = {each["device"]: each for each in run.all("bench.sustained")}
    assert [found[name]["status"] for name in "012"] == ["pass", "fail", "skip"]
    assert ("silent corruption" in found["1"]["message"], found["1"]["owner"], found["2"]["required"]) == (
        True,
        "hardware",
        True,
    )


def test_a_rank_that_dies_ends_the_collectives_at_once(machine):
    machine.nvidia(gpu_xml("18"), gpu_xml("2a"))
    machine.pretend("18", "2a", fault={"op": "randint", "kind": "segfault"}, fault_on=1)
    run = machine.check("--only", "bench.collectives", command="bench")
    assert (run.code, run.problems) == (1, ["multi.all-reduce"])
    assert "cures it" in run["multi.all-reduce"]["message"]


def test_a_floor_makes_an_acceptance_test_of_the_chosen_benchmarks(machine):
    floors = (
        "floors: [{id: bench.memory, at_least: 90000}, {id: bench.gemm, at_least: 1}, {id: bench.typo, at_least: 1}]"
    )
    write(machine.folder / "gpu-doctor.yaml", floors)
    run = machine.check("--allow-cpu", "--only", "bench.memory", command="bench")
    assert (run.code, run.problems) == (1, ["bench.floors"])
    missed, unknown = run.all("bench.floors")
    assert "bench.memory" in missed["message"]
    assert unknown["required"]
    assert run["bench.siblings"]["reason"] != "excluded"


def test_floors_with_no_benchmark_are_no_pass(machine):
    write(machine.folder / "gpu-doctor.yaml", "floors: [{id: bench.memory, at_least: 1}]")
    assert machine.check("--allow-cpu", "--only", "bench.floors", command="bench").code == 3


def report_of_eight():
    devices = [
        card("h100", str(number), bfloat16=700 + 5 * number, tf32=350, float32=50, float16=680) for number in range(8)
    ]
    measured = [
        each
        for device in devices
        for check in (kernels.gemm, kernels.memory)
        for each in check.judge(device, rig())
        if isinstance(each, Measurement)
    ]
    for name, moved in (("add", 3e9), ("tiny", 3e4)):
        measured.append(
            Measurement(
                "bench.elementwise",
                1,
                "GB/s",
                "0",
                params={"dtype": "bfloat16", "kernel": name},
                cost={"flops": moved / 6, "bytes": moved, "seconds": 4e-6 + moved / 3e12},
            )
        )
    measured += [
        Measurement("bench.peer-copy", 380 - 200 * (a + b == "25"), "GB/s", a, params={"to": b})
        for a, b in itertools.permutations("01234567", 2)
    ]
    measured += [
        Measurement(
            "bench.collectives",
            70 * power,
            "GB/s",
            params={"collective": "all-reduce", "bytes": 4 ** (9 + power), "ranks": 8},
        )
        for power in range(1, 7)
    ]
    measured += [
        Measurement("bench.power", 690, "W", name, series=((1, 300), (10, 690), (30, 680 + 5 * int(name))))
        for name in "01"
    ]
    return Report(
        command="bench",
        host="h",
        started="",
        seconds=1,
        scope="",
        measurements=tuple(measured),
        summary={"rooflines": rooflines(measured)},
    )


def test_the_roofline_says_what_limits_each_kernel():
    limits = {
        each["params"].get("kernel", "gemm"): each["limited_by"]
        for each in report_of_eight().summary["rooflines"][0]["kernels"]
        if each["params"]["dtype"] == "bfloat16"
    }
    assert limits == {"gemm": "maths", "add": "memory", "tiny": "latency"}


@needs_chromium
def test_the_charts(tmp_path):
    page = write(tmp_path / "r.html", render(report_of_eight(), "html"))
    inside = "[...document.querySelectorAll('circle')].every(c => c.cx.baseVal.value >= 62 && c.cy.baseVal.value <= 256 && c.textContent)"
    counts = "['svg', '.heat td[title]', '.healthy'].map(each => document.querySelectorAll(each).length)"
    assert evaluate(page, f"[document.documentElement.scrollWidth <= 380, {inside}, {counts}]", 380) == [
        True,
        True,
        [10, 56, 15],
    ]


@pytest.mark.gpu
def test_bench_on_real_gpus(tmp_path):
    run = doctor("bench", "--json", "-", cwd=tmp_path)
    assert (run.code, run.problems) == (0, []), run.stderr
