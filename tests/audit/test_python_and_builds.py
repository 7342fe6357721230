import json

import pytest
from auditing import PTX, places, report_on, rules_on

GATE = "torch.cuda.get_device_capability()"
TUNED = """import triton, triton.language as tl
CONFIGS = [triton.Config({{"M": m}}, num_stages=4) for m in {}]
@triton.autotune(CONFIGS, key=[])
@triton.jit
def kernel(a, K, M: tl.constexpr):
    p = tl.make_block_ptr(a, (K, K), (K, 1), (0, 0), (M, M), (1, 0))
    for k in range(K):
        x = tl.load(p)
        acc = tl.dot(x.to(tl.float16), tl.trans(tl.load(p)))
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('x = torch.zeros(1).cuda().to("cuda:0"); torch.cuda.synchronize(); dist.init_process_group("nccl")', ""),
        ('"""nvidia-smi and torch.version.cuda.split"""\n# import pynvml\ntorch.backends.cudnn.benchmark = True', ""),
        (f"print({GATE}, torch.version.cuda)", ""),
        (f"if not torch.version.hip:\n    import pynvml\n    ok = {GATE} > (8, 0)", ""),
        (
            f"ON_NV = torch.version.hip is None\ndef f():\n    if not ON_NV:\n        return\n    import tensorrt\n    return {GATE}",
            "",
        ),
        ("if torch.version.cuda is not None and int(torch.version.cuda[:2]) > 11:\n    import nvtx", ""),
        ("if platform.is_cuda():\n    import flashinfer", ""),
        ("try:\n    import pynvml\nexcept ImportError:\n    pynvml = None", ""),
        ("@pytest.mark.skipif(IS_ROCM, reason='')\ndef test():\n    import cudnn", ""),
        ("def is_fp8(x):\n    return x.dtype == torch.float8_e4m3fn\nSIZE = 448", ""),
        ("if torch.version.hip:\n    import pynvml", "nvidia-only-import?"),
        ("if x.is_cuda:\n    import pynvml", "nvidia-only-import?"),
        ("from torch.cuda import get_device_capability as cap\nnew = cap()[0] >= 8", "capability-gate?"),
        ("p = torch.cuda.get_device_properties(0)\nnew = p.major >= 8", "capability-gate?"),
        ("if torch.version.cuda is None:\n    raise SystemExit('no GPU')", "torch-version-cuda?"),
        ("configs = [triton.Config({}, num_warps=w) for w in (4, 32)]", "triton-num-warps?"),
        ("import triton\nkernel[grid](num_ctas=2)", "triton-nvidia-only"),
        (TUNED.format([32, 64]), ""),
        (TUNED.format([32, 128]), "triton-num-stages-lds?"),
        ('setup(install_requires=["torch", "nvidia_ml_py>=12"])', "nvidia-only-package"),
        ('flags = {"nvcc": ["-O3"] + ([] if torch.version.hip else ["--use_fast_math"])}', ""),
        ("def f():\n    assert torch.version.hip is None\n    import pynvml", ""),
        ("if importlib.util.find_spec('pynvml'):\n    import pynvml", ""),
        ("tag = torch.version.cuda or 'none'\nnum_warps = 32 if device == 'xpu' else 8", ""),
        ("from numba import cuda", "nvidia-only-import"),
        ("nvml = importlib.import_module('pynvml')", "nvidia-only-import?"),
        ("command = ['nvidia-smi', '-L']", "nvidia-program?"),
        ("import triton.language.extra.cuda.libdevice as libdevice", "triton-nvidia-only"),
        ("from torch import float8_e4m3fn\noptions = {'dtype': float8_e4m3fn}", "fp8-ocp-dtype?"),
        ("def (", "unreadable"),
    ],
    ids=lambda value: value[:24],
)
def test_python(tmp_path, code, expected):
    assert rules_on(tmp_path, "model.py", f"import torch\n{code}\n") == expected


def test_standard_fp8_is_right_for_mi355x(tmp_path):
    code = "import torch\nFP8_MAX = 448.0\nx = y.to(torch.float8_e4m3fn)"
    assert rules_on(tmp_path, "model.py", code) == "fp8-ocp-range? fp8-ocp-dtype?"
    assert rules_on(tmp_path, "model.py", code, target="mi355x") == ""


def test_a_notebook_s_findings_point_into_its_file(tmp_path):
    sources = [
        "!pip install \\\n  pynvml\nimport torch as t",
        "%%time\nv = t.version.cuda.split('.')",
        "def (",
        f"%%writefile k.cu\n{PTX}",
    ]
    cells = [{"cell_type": "markdown", "source": ["import pynvml"]}]
    cells += [{"cell_type": "code", "outputs": [], "source": source.splitlines(True)} for source in sources]
    text = json.dumps({"cells": cells}, indent=1)
    found = [each for each in report_on(tmp_path, {"n.ipynb": text}).findings if each.is_problem]
    assert [(each.id, text.splitlines()[each.line - 1].strip()[1:9]) for each in found] == [
        ("audit.nvidia-only-package", "  pynvml"),
        ("audit.torch-version-cuda", "v = t.ve"),
        ("audit.unreadable", 'def ("'),
        ("audit.inline-ptx", "__global"),
    ]
    assert found[1].message.startswith("cell 3: ")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("requirements.txt", "# pynvml\ntorch  # not tensorrt\nmy-pynvml-notes\n-e ./cuda", ""),
        ("requirements/gpu.txt", "NVIDIA_cublas.cu12==12.1", "nvidia-only-package"),
        ("Requirements.TXT", "torch==2.4.0+cu121", "cuda-wheel"),
        (
            "pyproject.toml",
            '[project]\nkeywords = ["cuda"]\ndependencies = [\n "jax[cuda12]>=0.4",\n]',
            "nvidia-only-package",
        ),
        ("pyproject.toml", '[project]\nkeywords = ["cuda"]\n[project.optional-dependencies]\ncuda = ["numpy"]', ""),
        ("pyproject.toml", '[project.optional-dependencies]\nfast = ["tensorrt"]', "nvidia-only-package?"),
        (
            "environment.yml",
            "name: cuda\nchannels:\n  - nvidia\ndependencies:\n  - python\n  - nvidia::cuda-toolkit=12",
            "nvidia-only-package",
        ),
        (
            "CMakeLists.txt",
            'project(cuda_demo CXX)\nmessage(STATUS "find_package(CUDA REQUIRED)")\n#[[\nenable_language(CUDA)\n]]',
            "",
        ),
        ("CMakeLists.txt", "if(USE_ROCM)\n find_package(hip)\nelse()\n enable_language(CUDA)\nendif()", ""),
        ("CMakeLists.txt", "FIND_PACKAGE(CUDAToolkit REQUIRED)", "cuda-toolchain"),
        ("Makefile", "ifeq ($(GPU), HIP)\nCC = hipcc\nelse\nCC = nvcc -arch=sm_80\nendif", ""),
        ("Makefile", "k:\n\tnvcc -G \\\n\t -arch=sm_80 k.cu", "cuda-toolchain nvcc-flag"),
        (
            "run.sh",
            'useradd -G video u; make --threads 4; echo "run nvidia-smi"\nif command -v nvidia-smi; then\n nvidia-smi\nfi',
            "",
        ),
        ("run.sh", "docker run --rm \\\n --gpus all app", "nvidia-runtime?"),
        (
            "Dockerfile",
            "ARG BASE=nvcr.io/nvidia/pytorch:24.01\nFROM $BASE\nRUN pip install -U cupy-cuda12x",
            "nvidia-image nvidia-only-package",
        ),
        ("Dockerfile", "FROM rocm/pytorch:latest\nENV CUDA_VISIBLE_DEVICES=0", ""),
    ],
    ids=lambda value: value[:24],
)
def test_build_and_deployment_files(tmp_path, name, text, expected):
    assert rules_on(tmp_path, name, text) == expected


def test_a_file_with_a_rocm_twin_is_for_nvidia_only(tmp_path):
    files = {"requirements-cuda.txt": "pynvml", "requirements-rocm.txt": "amdsmi", "requirements.txt": "pynvml"}
    assert places(report_on(tmp_path, files)) == ["requirements.txt:1 nvidia-only-package"]
