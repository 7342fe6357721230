# The lowest Linux driver for each CUDA major version, from NVIDIA's "Minor Version Compatibility" page.
cuda_driver_floors: {11: "450.80.02", 12: "525.60.13", 13: "580.65.06"}

# The newest ROCm that AMD supports on each packaged amdgpu module, from its user and kernel space compatibility matrix.
# The module has a numbering of its own. Modules not listed, and the one inside the Linux kernel, are not judged.
amdgpu_modules:
  "6.2.4": {release: "5.7", newest_rocm: "6.1"}
  "6.3.6": {release: "6.0", newest_rocm: "6.2"}
  "6.7.0": {release: "6.1", newest_rocm: "6.4"}
  "6.8.5": {release: "6.2", newest_rocm: "7.0"}
  "6.10.5": {release: "6.3", newest_rocm: "7.0"}
  "6.12.12": {release: "6.4", newest_rocm: "7.2"}

# PyTorch's own wheels, preferred first. Releases are from pytorch/test-infra 61a77570
# (tools/scripts/generate_binary_build_matrix.py); architectures from pytorch's RELEASE.md and build scripts.
wheels:
  - index: cu130
    runtime: "13.0"
    releases: [2.14.1, 2.14.0, 2.13.0, 2.12.1, 2.12.0, 2.11.0, 2.10.0, 2.9.1, 2.9.0]
    x86_64: [sm_75, sm_80, sm_86, sm_90, sm_100, sm_120]
    aarch64: [sm_80, sm_90, sm_100, sm_110, sm_120]
  - index: cu126
    runtime: "12.6"
    releases: [2.14.1, 2.14.0, 2.13.0, 2.12.1, 2.12.0, 2.11.0, 2.10.0, 2.9.1, 2.9.0, 2.8.0, 2.7.1, 2.7.0, 2.6.0]
    x86_64: [sm_50, sm_60, sm_70, sm_75, sm_80, sm_86, sm_90]
    aarch64: [sm_80, sm_90]
  - index: cu128
    runtime: "12.8"
    releases: [2.11.0, 2.10.0, 2.9.1, 2.9.0, 2.8.0, 2.7.1, 2.7.0]
    x86_64: [sm_75, sm_80, sm_86, sm_90, sm_100, sm_120]
    aarch64: [sm_90, sm_100, sm_120]
  - index: cu118
    runtime: "11.8"
    releases: [2.7.1, 2.7.0, 2.6.0, 2.5.1, 2.5.0, 2.4.1, 2.4.0]
    x86_64: [sm_50, sm_60, sm_70, sm_75, sm_80, sm_86, sm_90]
  - index: rocm7.2
    runtime: "7.2"
    releases: [2.13.0, 2.12.1, 2.12.0, 2.11.0]
    x86_64: [gfx908, gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1101, gfx1102, gfx1150, gfx1151, gfx1200, gfx1201]
  - index: rocm6.4
    runtime: "6.4"
    releases: [2.9.1, 2.9.0, 2.8.0]
    x86_64: [gfx900, gfx906, gfx908, gfx90a, gfx942, gfx1030, gfx1100, gfx1101, gfx1102, gfx1200, gfx1201]
  - index: rocm6.1
    runtime: "6.1"
    releases: [2.6.0, 2.5.1, 2.5.0, 2.4.1, 2.4.0]
    x86_64: [gfx900, gfx906, gfx908, gfx90a, gfx942, gfx1030, gfx1100]

# The first and last torch release with wheels for each Python, where that limits the choice.
python_releases:
  "3.9": ["2.4", "2.8.9"]
  "3.13": ["2.6", "99"]
  "3.14": ["2.9", "99"]
  "3.15": ["2.14", "99"]
