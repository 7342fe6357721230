"""Lets a test require a check: @pytest.mark.gpu_ready("eager.fp8")."""

from __future__ import annotations

import functools

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpu-doctor")
    group.addoption(
        "--gpu-ready",
        choices=("skip", "fail"),
        default="skip",
        help="what a test does when its gpu_ready check does not pass",
    )
    group.addoption("--gpu-ready-allow-cpu", action="store_true", help="with no GPU, run gpu_ready checks on the CPU")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "gpu_ready(*checks, fail=False): skip or fail unless these gpu-doctor checks pass"
    )


def pytest_runtest_setup(item: pytest.Item) -> None:
    for mark in item.iter_markers("gpu_ready"):
        for glob in mark.args or ("eager.launch",):
            if reason := _obstacle(glob, item.config.getoption("gpu_ready_allow_cpu")):
                if mark.kwargs.get("fail") or item.config.getoption("gpu_ready") == "fail":
                    pytest.fail(reason, pytrace=False)
                pytest.skip(reason)


@functools.cache
def _obstacle(glob: str, allow_cpu: bool) -> str | None:
    import sys

    from gpu_doctor import InputError, check
    from gpu_doctor.core.results import Reason, Status
    from gpu_doctor.engine.selection import matches

    try:
        # The GPU may be busy with this very test run.
        report = check("full", only=glob, python=sys.executable, allow_cpu=allow_cpu, include_busy=True)
    except InputError as error:
        raise pytest.fail.Exception(f"gpu_ready({glob!r}): {error}", pytrace=False) from None
    if report.interrupted:
        raise KeyboardInterrupt
    own = [each for each in report.findings if matches(each.id, [glob])]
    stops = [each for each in report.findings if each.status is Status.FAIL or each.is_gap]
    stops += [each for each in own if each.status is Status.SKIP and each.reason is not Reason.NOT_APPLICABLE]
    stops += own if all(each.status is Status.SKIP for each in own) else []
    if not stops:
        return None
    return f"{glob} is not ready: {stops[0].id}: {stops[0].message}" + (
        f". Fix: {stops[0].fix}" if stops[0].fix else ""
    )
