from __future__ import annotations

from pathlib import Path

import click

from gpu_doctor.cli.options import PATH, baseline_option, judging_options


@click.command()
@click.argument("source")
@click.option(
    "--target", "targets", multiple=True, required=True, metavar="GPU", help="Such as mi300x, h100, gfx942 or sm_90."
)
@click.option(
    "--driver",
    "drivers",
    multiple=True,
    metavar="VERSION",
    help="The hosts' NVIDIA driver (580) or amdgpu release (6.4).",
)
@click.option(
    "--platform", metavar="OS/ARCH", help="linux/amd64 or linux/arm64.  [default: that of the target's hosts]"
)
@click.option(
    "--python", metavar="PATH", help="The Python in the image to examine.  [default: the one that it would run]"
)
@click.option(
    "--require-package", "packages", multiple=True, metavar="NAME", help="Fail unless it has this, as in 'vllm>=0.9'."
)
@click.option(
    "--cache", type=PATH, metavar="DIR", help="Keep layers' facts here.  [default: ~/.cache/gpu-doctor/layers]"
)
@click.option("--no-cache", is_flag=True, help="Read and verify every layer, and keep nothing.")
@baseline_option
@judging_options("json", "html", "sarif", "junit", "markdown")
def image(
    source: str,
    targets: tuple[str, ...],
    drivers: tuple[str, ...],
    platform: str | None,
    python: str | None,
    packages: tuple[str, ...],
    cache: Path | None,
    no_cache: bool,
    baseline: Path | None,
    only: list[str],
    skip: list[str],
    require: list[str],
    strict: bool,
    plugins: tuple[Path, ...],
    config: Path | None,
    **files: str | None,
) -> int:
    """Find what will stop an image on a GPU, with no GPU and no Docker.

    SOURCE is a `docker save` or OCI archive (- for standard input), an OCI layout, a local or registry image such as
    rocm/pytorch:latest, a root folder, a virtual environment, a wheel or a shared library. Nothing in it is run.
    """
    from gpu_doctor.api.deployments import parse_deployments
    from gpu_doctor.api.image import check_image
    from gpu_doctor.cli.output import Outputs
    from gpu_doctor.core.config import load_config
    from gpu_doctor.engine.selection import Selection
    from gpu_doctor.images.layer_cache import default_folder
    from gpu_doctor.reports import image_terminal
    from gpu_doctor.reports.progress import live_progress

    outputs = Outputs(files)
    with live_progress("image", in_bytes=True) as progress:
        report = check_image(
            source,
            parse_deployments(targets, drivers, platform, packages),
            Selection(only=only, skip=skip, require=require),
            load_config(config),
            python=python,
            cache=None if no_cache else cache or default_folder(),
            baseline=baseline,
            plugins=plugins,
            progress=progress,
        )
    outputs.deliver(report, image_terminal.show)
    return report.exit_code(strict)
