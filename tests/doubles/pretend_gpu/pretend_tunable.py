"""A stand-in for torch.cuda.tunable that follows its documented behaviour, with planted kernels and a clock of its own.

SETTINGS["tunable"] maps a GEMM's BLAS m, or "*", to the kernel that wins its tuning:
fast, default, lucky (no faster in truth), drops-alpha, bad-tile, crashes-in-use, crash, hang or leak.
"""

import os
import time

import torch
from torch.cuda import tunable

PREFIX = "PYTORCH_TUNABLEOP_"
GEMMS = {"mm": 0, "bmm": 0, "addmm": 1, "addmm_": 1, "baddbmm_": 1}
NAMES = {torch.float32: "float", torch.bfloat16: "BFloat16", torch.float16: "Half"}
ROCM = {
    "PT_VERSION": "2.13.0",
    "HIP_VERSION": "702",
    "HIPBLASLT_VERSION": "100200-a",
    "GCN_ARCH_NAME": "gfx942:sramecc+:xnack-",
}


def key_of(name, args, out):
    left, right = args[GEMMS[name] : GEMMS[name] + 2]
    layout = "".join("n" if each.stride(-1) == 1 else "t" for each in (right, left))
    leading = "_".join(str(max(each.stride()[-2:])) for each in (right, left, out))
    kind = "GemmStridedBatched" if left.dim() == 3 else "GemmAndBias" if name == "addmm" else "Gemm"
    batch = f"_B_{len(left)}" if left.dim() == 3 else ""
    sizes = f"{right.size(-1)}_{left.size(-2)}_{left.size(-1)}{batch}_ld_{leading}"
    return f"{kind}TunableOp_{NAMES[left.dtype]}_{layout.upper()}", f"{layout}_{sizes}"


class Tunable:
    def __init__(self, settings, state):
        self.settings, self.state = settings, state
        self.validators = ROCM if settings.get("hip") else {"PT_VERSION": "2.14.1"}
        self.is_on, self.is_tuning, self.filename, self.rows = False, True, None, None
        self.clock = 0
        torch._C._cuda_tunableop_enable = None
        vars(tunable).update(
            enable=lambda on=True: setattr(self, "is_on", on),
            tuning_enable=lambda on=True: setattr(self, "is_tuning", on),
            set_filename=lambda name: setattr(self, "filename", name),
            set_rotating_buffer_size=lambda _: None,
            get_validators=lambda: tuple(self.validators.items()),
            get_results=lambda: tuple((*key, *row) for key, row in self.results().items()),
            read_file=self.read_file,
        )

    def results(self):
        """The file is read once, at first use."""
        if self.rows is None:
            self.rows = {}
            named = os.environ.get(f"{PREFIX}FILENAME", "tunableop_results%d.csv")
            self.filename = self.filename or named.replace("%d", str(self.state.index))
            self.read_file(self.filename)
        return self.rows

    def read_file(self, name):
        rows = self.results()
        if not os.path.exists(name) or self.settings.get("rejects_files"):
            return False
        with open(name, newline="") as file:
            lines = [line.split(",") for line in file.read().split("\n") if line]
        if {line[1]: line[2] for line in lines if line[0] == "Validator"} != self.validators:
            return False
        for op, params, solution, *rest in (line for line in lines if line[0] != "Validator"):
            rows.setdefault((op, params), (solution, float(rest[0])))
        return True

    def tune(self, key):
        kernels = self.settings["tunable"]
        kernel = kernels.get(key[1].split("_")[1], kernels.get("*", "default"))
        with open(self.settings.get("tuning_log", os.devnull), "a") as log:
            print(key[1], self.state.index, os.getpid(), file=log)
        if kernel == "crash":
            os.abort()
        time.sleep(600 if kernel == "hang" else 0)
        self.state.leaked += (3 << 30) * (kernel == "leak")
        self.rows[key] = ("Default" if kernel == "default" or not self.settings.get("hip") else f"Gemm_{kernel}", 0.001)
        with open(self.filename, "a") as file:
            print(*key, *self.rows[key], sep=",", file=file)

    def run(self, function, args, kwargs):
        name, solution = function.__name__, "Default"
        key = key_of(name, args, kwargs.get("out", args[0]))
        is_on = self.is_on or os.environ.get(f"{PREFIX}ENABLED") == "1"
        if is_on:
            if key not in self.results() and self.is_tuning and os.environ.get(f"{PREFIX}TUNING") != "0":
                self.tune(key)
            solution = self.rows.get(key, ("Default",))[0]
        is_faster = solution not in ("Default", "Gemm_lucky") or (is_on and self.settings.get("biased_clock"))
        self.clock += 0.0007 if is_faster else 0.001
        if solution == "Gemm_crashes-in-use" and not self.is_tuning:
            os.abort()
        if solution == "Gemm_drops-alpha":
            kwargs.pop("alpha", None)
        result = function(*args, **kwargs)
        if solution == "Gemm_bad-tile":
            result[..., 1, 1] += 100
        return result
