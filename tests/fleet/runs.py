"""Synthetic saved runs."""

import json

from machines import write

CUBE = {"m": 8192, "n": 8192, "k": 8192, "dtype": "bfloat16"}


def saved(folder, host, *findings, name=None, tflops=640, slow=None, gpus=8, driver="6.12.12", **more):
    devices = [
        {"id": str(n), "vendor": "amd", "name": "AMD Instinct MI300X", "memory_bytes": 206141652992}
        for n in range(gpus)
    ]
    values = [tflops * (slow or {}).get(n, 1) for n in range(gpus)]
    run = {
        "schema": 1, "command": "check", "host": host, "started": "2027-01-03T10:00:00Z", "devices": devices,
        "versions": {"driver": driver}, "findings": [{"id": "eager.launch", "status": "pass", "message": "ok"}, *findings],
        "measurements": [
            {"id": "bench.gemm", "device": str(n), "value": value, "unit": "TFLOPS", "params": CUBE, "p10": 0.99 * value, "p90": 1.01 * value}
            for n, value in enumerate(values)
        ],
    }  # fmt: skip
    return write(folder / f"{name or host}.json", json.dumps(run | more))
