"""Output of real machines, published by other people. It is not part of this repository."""

import tarfile

import pytest
from machines import SHARED

CAPTURES = SHARED / "captures"
pytestmark = pytest.mark.skipif(not CAPTURES.is_dir(), reason="the captures are not beside the checkout")


def from_kfd(machine, name):
    with tarfile.open(CAPTURES / f"kfd/{name}.tar.gz") as archive:
        for member in archive:
            if member.isfile() and "links/" not in member.name and "caches/" not in member.name:
                machine.file(f"/sys/class/kfd/kfd/{member.name}", archive.extractfile(member).read())
    for path in ("/dev/kfd", *(f"/dev/dri/renderD{minor}" for minor in range(128, 200))):
        machine.file(path)
    machine.rocm_torch("gfx900 gfx90a gfx942")
    run = machine.quick()
    assert run.problems == []
    return run.report["devices"]


def test_mi300x_in_cpx_mode(machine):
    gpus = from_kfd(machine, "mi300-cpx")
    facts = {(gpu["name"], gpu["arch"], gpu["partition_mode"], gpu["firmware"], gpu["memory_bytes"]) for gpu in gpus}
    assert facts == {("AMD Instinct MI300X", "gfx942", "CPX", "177", None)}
    assert sorted(len(gpu["partitions"]) for gpu in gpus) == [7] + 7 * [8]
    assert {part["compute_units"] for gpu in gpus for part in gpu["partitions"]} == {38}
    assert {gpu["compute_units"] for gpu in gpus} == {304}
    assert len({gpu["hive"] for gpu in gpus}) == 1


def test_mi210_in_two_hives(machine):
    gpus = from_kfd(machine, "mi210-xgmi-pcie")
    assert {(gpu["name"], gpu["arch"], gpu["compute_units"]) for gpu in gpus} == {("AMD Instinct MI210", "gfx90a", 104)}
    assert [gpu["hive"] for gpu in gpus] == 4 * ["1001"] + 4 * ["1006"]


def test_vega_on_an_old_kernel(machine):
    gpus = from_kfd(machine, "vega10-old-kernel")
    assert [(gpu["pci_id"], gpu["compute_units"], gpu["memory_bytes"]) for gpu in gpus] == 2 * [
        ("1002:6860", 64, 17163091968)
    ]
    assert [gpu["pci_address"] for gpu in gpus] == 2 * ["0000:19:00.0"]


def test_amd_smi(machine):
    machine.tool_printing("amd-smi", (CAPTURES / "amd-smi/mi210-static.json").read_text())
    machine.file("/dev/kfd")
    machine.rocm_torch()
    run = machine.quick()
    (gpu,) = run.report["devices"]
    assert (gpu["name"], gpu["arch"], gpu["compute_units"], gpu["memory_bytes"]) == (
        "AMD Instinct MI210",
        "gfx90a",
        104,
        65520 << 20,
    )
    assert run.report["versions"]["driver"] is None
    assert run.problems == []


@pytest.mark.parametrize(
    ("file", "name", "arch", "mebibytes", "driver", "slices"),
    [
        ("a100-sxm4-v12", "NVIDIA A100-SXM4-80GB", "sm_80", 81920, "535.54.03", 4),
        ("gtx-1070-ti", "GeForce GTX 1070 Ti", None, 4096, None, 0),
        ("gtx-1660-ti", "Graphics Device", "sm_75", 5912, "418.43", 0),
        ("quadro-p2000-v12", "Quadro P2000", "sm_61", 5120, "525.125.06", 0),
        ("quadro-p400", "Quadro P400", "sm_61", 1998, "418.43", 0),
        ("rtx-3060-v12", "NVIDIA GeForce RTX 3060", "sm_86", 12288, "570.124.04", 0),
        ("rtx-3080-v12", "NVIDIA GeForce RTX 3080", "sm_86", 10240, "536.40", 0),
        ("rtx-3080-v13", "NVIDIA GeForce RTX 3080", "sm_86", 10240, "595.58.03", 0),
        ("rtx-3090-v12", "NVIDIA GeForce RTX 3090", "sm_86", 24576, "525.147.05", 0),
        ("tesla-t4", "Tesla T4", "sm_75", 15360, "515.105.01", 0),
    ],
)
def test_nvidia_xml(machine, file, name, arch, mebibytes, driver, slices):
    machine.nvidia()
    machine.tool_printing("nvidia-smi", (CAPTURES / f"nvidia-smi-xml/{file}.xml").read_text())
    machine.torch("2.7.1+cu118", "11.8", archs="sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90")
    run = machine.quick()
    (gpu,) = run.report["devices"]
    assert (gpu["name"], gpu["arch"], gpu["memory_bytes"], len(gpu["partitions"])) == (
        name,
        arch,
        mebibytes << 20,
        slices,
    )
    assert run.report["versions"]["driver"] == driver
    assert run.problems == (["stack.driver-version"] if driver == "418.43" else [])
