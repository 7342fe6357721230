# The first row whose `match` is found in an error wins. PYTHON in a fix stands for the examined interpreter.
- match: Driver/library version mismatch
  cause: the driver's packages were upgraded while the old kernel module is still loaded
  fix: sudo reboot
  owner: admin
- match: fallen off the bus|GPU is lost|Unable to determine the device handle
  cause: a GPU has dropped off the PCIe bus
  fix: Power-cycle the node. If it happens again, have the GPU reseated or replaced.
  owner: hardware
- match: uncorrectable (ECC|NVLink) error
  cause: the GPU has a hardware fault
  fix: Reset the GPU (sudo nvidia-smi --gpu-reset) or reboot. If the error returns, have it replaced.
  owner: hardware
- match: 'Failed to initialize NVML: Unknown Error'
  cause: this container has lost its access to the GPUs, as happens after `systemctl daemon-reload` on the host
  fix: Recreate the container. To prevent it, run `sudo nvidia-ctk system create-dev-char-symlinks --create-all` on the host.
  owner: admin
- match: couldn't communicate with the NVIDIA driver|Found no NVIDIA driver|couldn't find libnvidia-ml
  cause: the NVIDIA driver is not loaded, or its libraries are not in this container
  fix: sudo modprobe nvidia  # in a container, start it with --gpus all
  owner: admin
- match: Error 802|system not yet initialized
  cause: Fabric Manager, which NVSwitch machines need, is not running or is not the driver's version
  fix: sudo systemctl restart nvidia-fabricmanager
  owner: admin
- match: Error 80[34]|unsupported display driver / cuda driver combination|forward compatibility was attempted
  cause: a cuda-compat library is hiding the host's driver
  fix: Take the cuda compat folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, then run ldconfig.
  owner: user
- match: driver on your system is too old|driver version is insufficient
  cause: the driver is older than this torch's CUDA needs
  fix: Upgrade the driver, or install a torch built for the CUDA version that nvidia-smi shows.
  owner: user
- match: CUDA unknown error
  cause: the nvidia_uvm module is missing or stuck
  fix: sudo rmmod nvidia_uvm; sudo nvidia-modprobe -c 0 -u
  owner: admin
- match: busy or unavailable
  cause: the GPU is in exclusive mode and another process holds it
  fix: sudo nvidia-smi --compute-mode=DEFAULT
  owner: admin
- match: no kernel image is available|invalid device function|hipErrorNoBinaryForGpu
  cause: this torch has no kernels for the GPU's architecture
  fix: Install a torch that was built for this architecture.
  owner: user
- match: rocBLAS error.*(TensileLibrary|Cannot read)
  cause: rocBLAS has no kernels for the GPU's architecture
  fix: Install a torch or ROCm that was built for this architecture, and unset ROCBLAS_TENSILE_LIBPATH.
  owner: user
- match: 'undefined symbol: amdsmi_'
  cause: the amdsmi package does not match the installed ROCm
  fix: PYTHON -m pip uninstall amdsmi
  owner: user
- match: name 'amdsmi' is not defined
  cause: pynvml is installed beside a ROCm torch
  fix: PYTHON -m pip uninstall pynvml nvidia-ml-py
  owner: user
- match: 'undefined symbol: (__nvJitLink|nccl|cublas|cudnn)|cuDNN version incompatibility|CUBLAS_STATUS_INVALID_VALUE'
  cause: another copy of a CUDA library is loaded instead of the one that torch came with
  fix: unset LD_LIBRARY_PATH LD_PRELOAD
  owner: user
- match: cannot enable executable stack
  cause: glibc 2.41 and later refuse a library in this torch
  fix: Upgrade torch, or run `patchelf --clear-execstack` on the library that the error names.
  owner: user
- match: miopenStatusInternalError|database disk image is malformed
  cause: MIOpen's cache is read-only, damaged or shared between jobs
  fix: export MIOPEN_USER_DB_PATH=$(mktemp -d) MIOPEN_CUSTOM_CACHE_DIR=$(mktemp -d)
  owner: user
- match: Failed to find C compiler|No working C\+\+ compiler|'(limits|cmath|type_traits)' file not found|cc1plus
  cause: no working compiler with its standard headers is installed
  fix: sudo apt-get install build-essential
  owner: admin
- match: 'Python\.h: No such file'
  cause: the Python headers are missing
  fix: sudo apt-get install python3-dev
  owner: admin
- match: libcuda\.so cannot found|cannot find -lcuda
  cause: Triton cannot find the driver's library
  fix: sudo ldconfig  # or export TRITON_LIBCUDA_PATH= the folder that holds libcuda.so.1
  owner: admin
- match: Cannot find a working triton|cannot import name 'triton_key'
  cause: Triton is missing or does not match torch
  fix: Reinstall torch with its dependencies, which bring the matching Triton.
  owner: user
- match: ptxas fatal.*is not defined for option
  cause: Triton's own ptxas is older than this GPU
  fix: export TRITON_PTXAS_PATH=/usr/local/cuda/bin/ptxas
  owner: user
- match: failed to map segment
  cause: a library could not be mapped, from a noexec mount or for want of address space
  fix: export TORCHINDUCTOR_CACHE_DIR=$HOME/.cache/inductor TRITON_CACHE_DIR=$HOME/.cache/triton; ulimit -v unlimited
  owner: user
- match: No space left on device
  cause: a disk is full
  fix: Free some space, or point TMPDIR and TORCHINDUCTOR_CACHE_DIR at a disk that has it.
  owner: user
- match: (?i)out of memory|MemoryError|can't allocate memory|_STATUS_ALLOC_FAILED
  cause: memory ran out
  fix: Stop what else is using the memory, or raise the job's memory limit, and rerun.
  owner: user
- match: crashed with SIGKILL
  cause: the system killed the test, most often for using more host memory than the job may
  fix: Allow about 3 GiB of host memory for each GPU (srun --mem, docker run --memory), and rerun.
  owner: user
