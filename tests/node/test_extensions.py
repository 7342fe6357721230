"""The node check judges the user's extensions as the image check does."""

import pytest
from libraries import library
from machines import write


@pytest.fixture
def h100(machine):
    machine.pci("18")
    machine.nvidia()
    machine.torch()
    return machine


@pytest.mark.parametrize(
    ("built", "problems"),
    [
        ({"code": "sm_90"}, []),
        ({"code": "sm_80"}, ["stack.gpu-code"]),
        ({"code": "compute_80@9.3"}, ["stack.gpu-code"]),
        ({"code": "sm_90", "needs": "libcudart.so.11.0"}, ["stack.linkage"]),
    ],
)
def test_extensions(h100, built, problems):
    write(
        h100.site / "ext/_C.abi3.so", library(built["code"], defines="PyInit__C", needs=built.get("needs", "libc.so.6"))
    )
    run = h100.quick()
    assert run.problems == problems
    assert problems or run["stack.gpu-code"]["status"] == run["stack.linkage"]["status"] == "pass"


def test_a_stub_on_the_library_path_and_a_debugging_variable(h100):
    stub = write(h100.folder / "stubs/libcuda.so.1", library())
    assert h100.quick(LD_LIBRARY_PATH=str(stub.parent), CUDA_LAUNCH_BLOCKING="1").problems == [
        "stack.libcuda",
        "stack.variables",
    ]


def test_stale_tunableop_results(h100):
    write(h100.folder / "tunableop_results0.csv", "Validator,PT_VERSION,2.9.1\n")
    assert h100.quick().problems == []
    assert h100.quick(PYTORCH_TUNABLEOP_ENABLED="1").problems == ["tune.results-file"]
