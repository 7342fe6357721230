# Causes come before the symptoms that they lead to. Each of `match` is a phrase in any letter case, where ... stands for
# up to 160 characters. `checks` are those that find the cause on a node, and so choose between rows with the same phrase.
# A `vague` row is a symptom of many causes, or only advice, and is not given as the reason why a test failed.
# $PYTHON in a fix stands for the examined interpreter.
- name: version-mismatch
  match: [Driver/library version mismatch, 'NVRM: API mismatch', LibRmVersionMismatch]
  cause: the driver's packages were upgraded while the old kernel module is still loaded
  fix: sudo reboot
  owner: admin
  vendor: nvidia
  checks: [gpu.nvidia-smi]
- name: off-the-bus
  match: [fallen off the bus, GPU is lost, Unable to determine the device handle]
  cause: a GPU has dropped off the PCIe bus
  fix: Power-cycle the node. If it happens again, have the GPU reseated or replaced.
  owner: hardware
  checks: [gpu.driver, gpu.nvidia-smi]
- name: uncorrectable
  match: [uncorrectable ECC error, uncorrectable NVLink error, ECC_UNCORRECTABLE, ECCUncorrectable, ECCNotCorrectable, Invalid access of peer GPU memory over nvlink]
  cause: the GPU has a hardware fault
  fix: Reset the GPU (sudo nvidia-smi --gpu-reset) or reboot. If the error returns, have it replaced.
  owner: hardware
  checks: [health.ecc, health.row-remap]
- name: remap-failed
  match: ['Remapping Failure Occurred : Yes']
  cause: remapping a bad memory row has failed
  fix: Take the GPU out of service and have it replaced.
  owner: hardware
  vendor: nvidia
  checks: [health.row-remap]
- name: needs-reset
  match: [GPU requires reset, 'Pending : Yes', 'Pending Page Blacklist : Yes']
  cause: the GPU is waiting for a reset
  fix: sudo nvidia-smi --gpu-reset
  owner: hardware
  vendor: nvidia
  checks: [health.row-remap, health.recovery]
- name: gsp
  match: [waiting for RPC...GSP]
  cause: the GPU's firmware processor (GSP) stopped answering
  fix: Reboot the node. If it happens again, try another driver release.
  owner: hardware
  vendor: nvidia
  checks: [gpu.nvidia-smi, health.kernel-log]
- name: slowdown
  match: ['Thermal Slowdown : Active', 'HW Slowdown : Active', 'Power Brake Slowdown : Active']
  cause: the GPU is slowed for heat or power
  fix: Have the node's cooling and power supplies checked.
  owner: hardware
  vendor: nvidia
  checks: [health.slowdown]
- name: cgroup-withdrawn
  match: ['Failed to initialize NVML: Unknown Error']
  cause: this container has lost its access to the GPUs, as happens after `systemctl daemon-reload` on the host
  fix: Recreate the container. To prevent it, run `sudo nvidia-ctk system create-dev-char-symlinks --create-all` on the host.
  owner: admin
  vendor: nvidia
  checks: [gpu.nvidia-smi, stack.device-nodes]
- name: no-container-runtime
  match: [could not select device driver, 'unknown or invalid runtime name: nvidia', unresolvable CDI devices]
  cause: Docker or Podman does not have NVIDIA's container toolkit
  fix: 'Install nvidia-container-toolkit, then: sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker'
  owner: admin
  vendor: nvidia
- name: image-requirement
  match: ['unsatisfied condition: cuda>=']
  cause: the image's NVIDIA_REQUIRE_CUDA asks for a newer driver than the host has
  fix: Upgrade the driver, or use an image for an older CUDA. `gpu-doctor image` says which drivers work.
  owner: user
  vendor: nvidia
- name: no-driver
  match: [couldn't communicate with the NVIDIA driver, Found no NVIDIA driver, couldn't find libnvidia-ml, 'libcuda.so.1: cannot open', 'libnvidia-ml.so.1: cannot open', NVML Shared Library Not Found, Driver Not Loaded]
  cause: the NVIDIA driver is not loaded, or its libraries are not in this container
  fix: 'sudo modprobe nvidia  # in a container, start it with --gpus all'
  owner: admin
  vendor: nvidia
  checks: [gpu.driver, stack.device-nodes]
- name: cuda-build-on-amd
  match: [Found no NVIDIA driver, 'libcuda.so.1: cannot open']
  cause: if the GPU is AMD's, this is a CUDA build, which is what a plain `pip install torch` brings
  fix: Install the ROCm build. `gpu-doctor` prints the command.
  owner: user
  vendor: amd
  checks: [stack.torch-build]
- name: cpu-build
  match: [Torch not compiled with CUDA enabled, PyTorch is not linked with support for cuda]
  cause: this is a CPU build of torch
  fix: Install the CUDA or ROCm build. `gpu-doctor` prints the command.
  owner: user
  checks: [stack.torch-build, stack.user-site]
- name: fabric-manager
  match: [Error 802, system not yet initialized, SYSTEM_NOT_READY, SystemNotReady, fabric manager...don't match with driver]
  cause: Fabric Manager, which NVSwitch machines need, is not running or is not the driver's version
  fix: sudo systemctl restart nvidia-fabricmanager
  owner: admin
  vendor: nvidia
  checks: [health.fabric]
- name: compat-on-geforce
  match: [Error 804, forward compatibility was attempted]
  cause: a cuda-compat library is hiding the host's driver, and works only on data centre GPUs
  fix: Take the cuda compat folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, run ldconfig, and upgrade the host's driver.
  owner: user
  vendor: nvidia
  checks: [stack.libcuda]
- name: compat-shadows
  match: [Error 803, SYSTEM_DRIVER_MISMATCH, unsupported display driver / cuda driver combination]
  cause: a cuda-compat library is hiding the host's driver
  fix: Take the cuda compat folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, then run ldconfig.
  owner: user
  vendor: nvidia
  checks: [stack.libcuda, gpu.nvidia-smi]
- name: stub
  match: [driver is a stub library]
  cause: the toolkit's stub libcuda is loaded instead of the driver's
  fix: Take the stubs folder out of LD_LIBRARY_PATH.
  owner: user
  vendor: nvidia
  checks: [stack.libcuda]
- name: old-driver
  match: [driver on your system is too old, driver version is insufficient, ErrorInsufficientDriver]
  cause: the driver is older than this torch's CUDA needs
  fix: Upgrade the driver, or install a torch built for the CUDA version that nvidia-smi shows.
  owner: user
  vendor: nvidia
  checks: [stack.driver-version]
- name: new-ptx
  match: [PTX was compiled with an unsupported toolchain, UnsupportedPtxVersion, UNSUPPORTED_PTX_VERSION]
  cause: a library has only PTX for this GPU, from a newer CUDA than the driver knows
  fix: Upgrade the driver, or build the library for this GPU's architecture.
  owner: user
  vendor: nvidia
  checks: [stack.gpu-code]
- name: uvm
  match: [CUDA unknown error, CUDA driver initialization failed]
  cause: the nvidia_uvm module is missing or stuck
  fix: sudo rmmod nvidia_uvm; sudo nvidia-modprobe -c 0 -u
  owner: admin
  vendor: nvidia
  checks: [stack.device-nodes]
- name: exclusive
  match: [busy or unavailable]
  cause: the GPU is in exclusive mode and another process holds it
  fix: sudo nvidia-smi --compute-mode=DEFAULT
  owner: admin
  vendor: nvidia
  checks: [gpu.compute-mode, gpu.in-use]
- name: mig-slices
  match: [device >= 0 && device < num_gpus]
  cause: torch counted more devices than CUDA gives it, because several MIG slices are visible or the mask changed after `import torch`
  fix: Name one slice in CUDA_VISIBLE_DEVICES, and set it before Python starts.
  owner: user
  checks: [stack.visibility]
- name: amdgpu-not-loaded
  match: [ROCk module is NOT loaded, amdgpu not found in modules, amdgpu...Key was rejected by service]
  cause: 'the amdgpu driver is not loaded: its DKMS build failed, or Secure Boot refuses it'
  fix: 'sudo modprobe amdgpu  # if that fails: sudo amdgpu-install --usecase=dkms, and sign the module or turn Secure Boot off'
  owner: admin
  vendor: amd
  checks: [gpu.driver]
- name: kfd-missing
  match: [/dev/kfd...No such file]
  cause: this container was not given the GPUs' device files, or amdgpu is not loaded
  fix: docker run --device /dev/kfd --device /dev/dri ...
  owner: admin
  vendor: amd
  checks: [stack.device-nodes, gpu.driver]
- name: kfd-denied
  match: [/dev/kfd...Permission denied, not member of...render, missing the following required groups]
  cause: this user is not in the group of /dev/kfd
  fix: 'sudo usermod -aG render,video "$USER"  # in Docker, --group-add the group''s number'
  owner: admin
  vendor: amd
  checks: [stack.device-nodes]
- name: render-denied
  match: [amdgpu_get_auth, /dev/kfd...Operation not permitted]
  cause: the container's device rules keep it from the GPUs' files
  fix: Update the container runtime and AMD's device plugin, and ask for the GPUs in the pod's limits.
  owner: admin
  vendor: amd
  checks: [stack.device-nodes]
- name: no-atomics
  match: [Pcie atomics not enabled, operation cannot be performed in the present state]
  cause: the GPU's PCIe path has no atomics
  fix: Move it to a slot that is wired to the CPU; in a VM, turn on atomics for the passed-through device.
  owner: admin
  vendor: amd
  checks: [health.pcie]
- name: masks
  match: [No HIP GPUs are available, No CUDA GPUs are available, no CUDA-capable device is detected, no ROCm-capable device is detected, ErrorNoDevice, CUDA_ERROR_NO_DEVICE, contains more devices than ROCR_VISIBLE_DEVICES]
  cause: the visibility masks hide every GPU; on AMD, HIP_ and CUDA_VISIBLE_DEVICES count within ROCR_VISIBLE_DEVICES
  fix: Set only one of CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES, and ask the scheduler for GPUs.
  owner: user
  checks: [stack.visibility]
- name: no-device-files
  match: [No HIP GPUs are available, No CUDA GPUs are available, no CUDA-capable device is detected, no ROCm-capable device is detected, ErrorNoDevice, CUDA_ERROR_NO_DEVICE]
  cause: this user or container cannot open the GPUs' device files
  fix: Start the container with --gpus all, or on AMD with --device /dev/kfd --device /dev/dri and the render group.
  owner: admin
  checks: [stack.device-nodes, gpu.driver]
- name: two-smi-libraries
  match: [No HIP GPUs are available]
  cause: a separate amdsmi package makes torch count no GPU
  fix: $PYTHON -m pip uninstall amdsmi
  owner: user
  vendor: amd
  checks: [stack.conflicts]
- name: ordinal
  match: [invalid device ordinal, Duplicate GPU detected]
  cause: the program asks for a GPU that is not visible, or gives two ranks the same one
  fix: Start one rank for each visible GPU, and call torch.cuda.set_device(LOCAL_RANK) first.
  owner: user
  checks: [stack.visibility]
- name: no-kernels
  match: [no kernel image is available, invalid device function, hipErrorNoBinaryForGpu, ErrorNoKernelImageForDevice, ErrorInvalidDeviceFunction, CUDA_ERROR_NO_BINARY_FOR_GPU, is not compatible with the current PyTorch installation]
  cause: this torch has no kernels for the GPU's architecture
  fix: Install a torch that was built for this architecture.
  owner: user
  checks: [stack.architecture, stack.gpu-code]
- name: gfx-override
  match: ['HIP error: invalid device function', HSA_STATUS_ERROR_INVALID_ISA, HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION]
  cause: HSA_OVERRIDE_GFX_VERSION names another architecture, or an integrated GPU was chosen
  fix: 'unset HSA_OVERRIDE_GFX_VERSION  # and leave integrated graphics out of ROCR_VISIBLE_DEVICES'
  owner: user
  vendor: amd
  checks: [stack.variables, stack.visibility]
- name: rocblas-data
  match: [rocBLAS error...TensileLibrary, rocBLAS error...Cannot read, rocblaslt error...Cannot read, 'rocBLAS error: Could not initialize Tensile']
  cause: rocBLAS has no kernels for the GPU's architecture
  fix: Install a torch or ROCm that was built for this architecture, and unset ROCBLAS_TENSILE_LIBPATH.
  owner: user
  vendor: amd
  checks: [stack.rocm-data, stack.architecture]
- name: amdsmi-mismatch
  match: ['undefined symbol: amdsmi_']
  cause: the amdsmi package does not match the installed ROCm
  fix: $PYTHON -m pip uninstall amdsmi
  owner: user
  vendor: amd
  checks: [stack.conflicts]
- name: pynvml
  match: [name 'amdsmi' is not defined]
  cause: pynvml is installed beside a ROCm torch
  fix: $PYTHON -m pip uninstall pynvml nvidia-ml-py
  owner: user
  vendor: amd
  checks: [stack.conflicts]
- name: library-shadowed
  match: ['undefined symbol: __nvJitLink', 'undefined symbol: nccl', 'undefined symbol: cublas', 'undefined symbol: cudnn', libcudnn...undefined symbol, version libnvJitLink, cuDNN version incompatibility, CUDNN_STATUS_SUBLIBRARY, CUBLAS_STATUS_INVALID_VALUE]
  cause: another copy of a CUDA library is loaded instead of the one that torch came with
  fix: unset LD_LIBRARY_PATH LD_PRELOAD
  owner: user
  vendor: nvidia
  checks: [stack.library-path]
- name: other-torch
  match: ['undefined symbol: _ZN3c10', 'undefined symbol: _ZNK3c10', 'undefined symbol: _ZN2at', 'undefined symbol: _ZNK2at', 'undefined symbol: _ZN5torch', 'operator torchvision::nms does not exist']
  cause: an extension was built for another torch, or another C++ ABI
  fix: Install the extension's build for this torch, or rebuild it with `pip install --no-build-isolation --no-cache-dir`.
  owner: user
  checks: [stack.linkage]
- name: missing-library
  match: [libcudart.so...cannot open shared, libcudnn...cannot open shared, libcublas...cannot open shared, libcusparse...cannot open shared, libnccl.so...cannot open shared, libnvrtc...cannot open shared, libamdhip64.so...cannot open shared, libtorch_cuda...cannot open shared, 'libc10_cuda.so: cannot open shared']
  cause: a package was built for a CUDA or ROCm that is not installed here
  fix: Install that package's build for torch's own CUDA or ROCm, and reinstall torch with its dependencies.
  owner: user
  checks: [stack.linkage]
- name: old-libstdcxx
  match: [version `GLIBCXX_...not found, version `GLIBC_...not found]
  cause: a library needs a newer libstdc++ or glibc than the one that is loaded
  fix: 'Use a newer base image. In conda: conda install -c conda-forge libstdcxx-ng'
  owner: user
  checks: [stack.linkage]
- name: toolkit-mismatch
  match: [mismatches the version that was used to compile PyTorch, Unsupported gpu architecture 'compute_]
  cause: nvcc is from another CUDA than torch or this GPU needs
  fix: Point CUDA_HOME at a toolkit of torch.version.cuda's release.
  owner: user
  vendor: nvidia
- name: executable-stack
  match: [cannot enable executable stack]
  cause: glibc 2.41 and later refuse a library in this torch
  fix: Upgrade torch, or run `patchelf --clear-execstack` on the library that the error names.
  owner: user
- name: no-cxx-headers
  match: ['''limits'' file not found', '''cmath'' file not found', '''type_traits'' file not found', '''utility'' file not found', HIPRTC_ERROR_COMPILATION]
  cause: the C++ standard headers, which kernels built at run time need, are missing for the newest GCC
  fix: sudo apt-get install build-essential libstdc++-12-dev
  owner: admin
  checks: [compile.toolchain]
- name: miopen-cache
  match: [miopenStatusInternalError, miopenStatusUnknownError, database disk image is malformed, MIOpen...readonly database, MIOpen...Cannot open database]
  cause: MIOpen's cache is read-only, damaged or shared between jobs
  fix: export MIOPEN_USER_DB_PATH=$(mktemp -d) MIOPEN_CUSTOM_CACHE_DIR=$(mktemp -d)
  owner: user
  vendor: amd
  checks: [host.miopen-cache]
- name: no-compiler
  match: [Failed to find C compiler, No working C++ compiler, execute...cc1plus, exec 'cc1plus]
  cause: no working compiler with its standard headers is installed
  fix: sudo apt-get install build-essential
  owner: admin
  checks: [compile.toolchain]
- name: no-python-h
  match: ['Python.h: No such file', '''Python.h'' file not found']
  cause: the Python headers are missing
  fix: sudo apt-get install python3-dev
  owner: admin
  checks: [compile.toolchain]
- name: no-ldconfig
  match: ['No such file or directory: ''ldconfig''', 'No such file or directory: ''/sbin/ldconfig''']
  cause: Triton looks for libcuda with ldconfig, which is not on PATH
  fix: 'export PATH=$PATH:/sbin:/usr/sbin  # or export TRITON_LIBCUDA_PATH= the folder that holds libcuda.so.1'
  owner: user
- name: triton-libcuda
  match: [libcuda.so cannot found, cannot find -lcuda, 'cannot find -l:libcuda']
  cause: Triton cannot find the driver's library
  fix: 'sudo ldconfig  # or export TRITON_LIBCUDA_PATH= the folder that holds libcuda.so.1'
  owner: admin
  vendor: nvidia
- name: upstream-triton
  match: [libcuda.so cannot found, cannot find -lcuda]
  cause: if the GPU is AMD's, another package has replaced ROCm's Triton
  fix: Uninstall triton, and reinstall torch with its dependencies from the ROCm index.
  owner: user
  vendor: amd
  checks: [stack.conflicts, compile.triton]
- name: wrong-triton
  match: [Cannot find a working triton, cannot import name 'triton_key', cannot import name 'AttrsDescriptor', No module named 'triton]
  cause: Triton is missing or does not match torch
  fix: Reinstall torch with its dependencies, which bring the matching Triton.
  owner: user
  checks: [compile.triton, compile.toolchain]
- name: old-ptxas
  match: [ptxas fatal...is not defined for option]
  cause: Triton's own ptxas is older than this GPU
  fix: export TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas
  owner: user
  vendor: nvidia
- name: triton-tiles
  match: ['out of resource: shared memory']
  cause: a Triton kernel's tiles need more shared memory than this GPU has, which is 64 KiB on MI300X
  fix: Lower num_stages or the block sizes. `gpu-doctor audit` finds such kernels.
  owner: user
- name: noexec
  match: [failed to map segment]
  cause: a library could not be mapped, from a noexec mount or for want of address space
  fix: export TORCHINDUCTOR_CACHE_DIR=$HOME/.cache/inductor TRITON_CACHE_DIR=$HOME/.cache/triton; ulimit -v unlimited
  owner: user
  checks: [compile.cache]
- name: shared-cache
  match: [Stale file handle]
  cause: ranks race for files, often the compile cache's, on a network file system
  fix: export TORCHINDUCTOR_CACHE_DIR=/tmp/inductor-$USER TRITON_CACHE_DIR=/tmp/triton-$USER
  owner: user
  checks: [compile.cache]
- name: fp8-type
  match: [Float8_e4m3fn is only supported for ROCm, Float8_e4m3fnuz is only supported, not implemented for 'Float8_e, type fp8e4nv not supported, _scaled_mm is only supported, HIPBLAS_STATUS_NOT_SUPPORTED...Float8]
  cause: 'this FP8 type is not the GPU''s: MI300 takes the fnuz types, MI350 and NVIDIA from Ada on the others'
  fix: Choose torch.float8_e4m3fnuz on gfx942 and torch.float8_e4m3fn elsewhere.
  owner: user
- name: tunableop-rejected
  match: ['Failed validator:', Unmatched validator, results validator check failed]
  cause: the TunableOp file was made with another stack, so torch ignores it
  fix: gpu-doctor tune inspect FILE
  owner: user
  checks: [tune.results-file]
- name: shm
  match: [shared memory segment, insufficient shared memory, unable to write to file </torch_, out of shared memory, unable to allocate shared memory(shm), shmOpen...No space]
  cause: /dev/shm is too small
  fix: 'docker run --shm-size 16g ...  # in Kubernetes, mount an emptyDir with `medium: Memory` there'
  owner: user
  checks: [host.shm]
- name: memlock
  match: [ibv_reg_mr...Cannot allocate memory, ibv_create_cq...Cannot allocate memory, ibv_create_qp...Cannot allocate memory, RLIMIT_MEMLOCK is, Call to ibv_reg_mr failed]
  cause: the locked-memory limit is too low for RDMA
  fix: 'ulimit -l unlimited  # in Docker: --ulimit memlock=-1'
  owner: user
  checks: [host.memlock]
- name: rdma-provider
  match: [does not support the kernel ABI, no userspace device-specific driver found]
  cause: the container's RDMA library does not fit the host's driver
  fix: Install the provider library of the host's driver release in the container.
  owner: admin
  checks: [host.rdma-access]
- name: rdma-retries
  match: [Got completion...error 12, Got completion...status=12, IBV_WC_RETRY_EXC_ERR, ibv_modify_qp failed]
  cause: RDMA packets do not reach the other node
  fix: Check the port and cable of the card that the error names. On RoCE, check NCCL_IB_GID_INDEX and NCCL_IB_HCA.
  owner: admin
  checks: [host.rdma-ports]
- name: nvls
  match: [Failed to bind NVLink SHARP, transport/nvls.cc...Cuda failure]
  cause: NVLink SHARP is in a bad state, as after restarting Fabric Manager without a GPU reset
  fix: 'Reboot. Until then: export NCCL_NVLS_ENABLE=0'
  owner: admin
  vendor: nvidia
  checks: [health.fabric]
- name: ipc-mode
  match: [hipIpcGetMemHandle failed, hipIpcOpenMemHandle failed]
  cause: the IPC mode does not suit this host's driver
  fix: Unset HSA_ENABLE_IPC_MODE_LEGACY, or give it the other value. `gpu-doctor --only multi` tries both.
  owner: user
  vendor: amd
- name: scratch-reclaim
  match: [HSA_NO_SCRATCH_RECLAIM=1 must be set, HSA_STATUS_ERROR_OUT_OF_RESOURCES]
  cause: the firmware or HIP cannot reclaim scratch memory, or the GPU's memory is full
  fix: export HSA_NO_SCRATCH_RECLAIM=1
  owner: user
  vendor: amd
  checks: [health.scratch-reclaim]
- name: socket-interface
  match: [no socket interface found, socketStartConnect...failed, socketPollConnect, connectFullMesh failed]
  cause: the ranks chose a network interface on which they cannot reach each other
  fix: 'export NCCL_SOCKET_IFNAME=eth0 GLOO_SOCKET_IFNAME=eth0  # the interface that joins the nodes'
  owner: user
- name: port-in-use
  match: [server socket has failed to listen, EADDRINUSE]
  cause: another job, or a dead one's rank, holds the rendezvous port
  fix: Stop it, or choose another --master-port.
  owner: user
- name: fork
  match: [Cannot re-initialize CUDA in forked subprocess]
  cause: the process was forked after it had started CUDA or ROCm
  fix: Use the `spawn` start method, or make the workers before the first GPU call.
  owner: user
- name: device-assert
  match: [device-side assert triggered]
  cause: a kernel's own check failed, most often on an index or label that is out of range; the GPU is not at fault
  fix: Rerun on the CPU, or with CUDA_LAUNCH_BLOCKING=1, to see which.
  owner: user
- name: disk-full
  match: [No space left on device]
  cause: a disk is full
  fix: Free some space, or point TMPDIR and TORCHINDUCTOR_CACHE_DIR at a disk that has it.
  owner: user
  checks: [host.shm]
- name: out-of-memory
  match: [out of memory, MemoryError, can't allocate memory, _STATUS_ALLOC_FAILED]
  cause: memory ran out
  fix: Stop what else is using the memory, use a smaller batch, or raise the job's memory limit.
  owner: user
  checks: [gpu.in-use]
- name: killed
  match: [crashed with SIGKILL, Signal 9 (SIGKILL), oom-kill, oom_kill event]
  cause: the system killed the process, most often for using more host memory than the job may
  fix: Allow more host memory (srun --mem, docker run --memory); the tests need about 3 GiB for each GPU.
  owner: user
- name: gpudirect
  match: [GPU Direct RDMA Disabled]
  cause: NCCL did not find nvidia-peermem or DMA-BUF, or the card is far from the GPU, so traffic goes through the host
  fix: 'sudo modprobe nvidia-peermem  # and use NCCL 2.23.4 or later'
  owner: admin
  vendor: nvidia
  checks: [host.gpudirect]
  vague: true
- name: no-rdma
  match: ['NET/IB : No device found', Failed to open libibverbs]
  cause: NCCL found no RDMA card, so nodes talk over TCP
  fix: If the node has one, give the container /dev/infiniband and install libibverbs.
  owner: admin
  checks: [host.rdma-access, host.rdma-ports]
  vague: true
- name: iommu
  match: [Missing "iommu=pt", Missing \"iommu=pt\"]
  cause: the IOMMU is not in pass-through mode, so RCCL can hang
  fix: Add iommu=pt to the kernel's command line, and reboot.
  owner: admin
  vendor: amd
  checks: [host.iommu]
  vague: true
- name: numa-balancing
  match: [NUMA auto balancing enabled]
  cause: NUMA balancing is on, which makes step times uneven
  fix: sudo sysctl kernel.numa_balancing=0
  owner: admin
  vendor: amd
  checks: [host.numa-balancing]
  vague: true
- name: no-hipblaslt
  match: [hipBLASLt on an unsupported architecture, hipBLASLt on a unsupported architecture]
  cause: hipBLASLt has no kernels for this GPU, so torch falls back to rocBLAS
  fix: 'Upgrade torch, or accept it: export TORCH_BLAS_PREFER_HIPBLASLT=0'
  owner: user
  vendor: amd
  vague: true
- name: bad-address
  match: [illegal memory access, Memory access fault by GPU, misaligned address, unspecified launch failure, ErrorLaunchFailure, ErrorIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, illegal instruction was encountered, MEMORY_APERTURE_VIOLATION]
  cause: a kernel used memory that it does not own, which is nearly always a bug in the program or a library
  fix: Rerun with CUDA_LAUNCH_BLOCKING=1 (AMD_SERIALIZE_KERNEL=3 on ROCm) to find it. If `gpu-doctor` fails on that GPU too, it is the card.
  owner: user
  vague: true
- name: bad-firmware
  match: [Memory access fault by GPU]
  cause: on gfx1151, MES firmware 0x83 causes such faults; so does a wrong HSA_OVERRIDE_GFX_VERSION
  fix: Install a linux-firmware with another MES release, and unset HSA_OVERRIDE_GFX_VERSION.
  owner: admin
  vendor: amd
  checks: [health.firmware, stack.variables]
  vague: true
- name: gpu-hang
  match: [HW Exception by GPU, 'reason :GPU Hang']
  cause: the GPU hung, through a kernel that never ended or a hardware error
  fix: Read `sudo dmesg | grep amdgpu`, or pipe it into `gpu-doctor explain -`.
  owner: hardware
  vendor: amd
  checks: [health.ecc, health.kernel-log]
  vague: true
- name: blas-start
  match: [CUBLAS_STATUS_NOT_INITIALIZED, CUDNN_STATUS_NOT_INITIALIZED, CUDNN_STATUS_INTERNAL_ERROR, CUBLAS_STATUS_EXECUTION_FAILED, CUDNN_STATUS_EXECUTION_FAILED, HIPBLAS_STATUS_INTERNAL_ERROR, HIPBLAS_STATUS_NOT_INITIALIZED, unable to find an engine to execute, Unable to find a valid cuDNN algorithm]
  cause: the library ran out of GPU memory, met an earlier kernel's error, or is not the copy that torch came with
  fix: Rerun with a smaller batch and CUDA_LAUNCH_BLOCKING=1, and with LD_LIBRARY_PATH unset.
  owner: user
  checks: [gpu.in-use, stack.library-path]
  vague: true
- name: collective-timeout
  match: [Watchdog caught collective operation timeout, watchdog got stuck, Timed out...waiting for...ranks]
  cause: 'a rank did not join a collective: it died, took another path through the code, or its traffic is blocked by ACS or the IOMMU'
  fix: Look for an earlier error on another rank. `gpu-doctor --only multi` tests the node, and tries NCCL_P2P_DISABLE=1.
  owner: user
  checks: [host.iommu, health.nvlink, health.xgmi]
  vague: true
- name: nccl-error
  match: [ncclSystemError, ncclUnhandledCudaError, ncclInternalError, ncclRemoteError, unhandled system error, 'DistBackendError: NCCL error', unhandled cuda error]
  cause: NCCL or RCCL failed, and gives the reason only in its own log
  fix: Rerun with NCCL_DEBUG=WARN, and pipe the output into `gpu-doctor explain -`.
  owner: user
  checks: [host.shm, host.memlock]
  vague: true
