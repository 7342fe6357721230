from __future__ import annotations

from pathlib import Path

import click

from gpu_doctor.cli.options import baseline_option, judging_options


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--target", default="mi300x", show_default=True, help="An AMD GPU, or an architecture such as gfx90a.")
@click.option("--rocm", default="7.0", show_default=True, help="The ROCm release to build with.")
@click.option(
    "--hipify",
    type=click.Choice(["perl", "torch", "none"], case_sensitive=False),
    help="Which hipify will run; none is for code that is HIP already.  [default: detected]",
)
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro.")
@click.option("-U", "undefines", multiple=True, metavar="NAME", help="Undefine a macro.")
@click.option("-I", "include_path", multiple=True, metavar="DIR", help="Look for headers here.")
@click.option("--compile-commands", metavar="FILE", help="A compile_commands.json.  [default: the nearest]")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these files or folders.")
@click.option("--compile", "with_compiler", is_flag=True, help="Confirm the findings with hipcc, on a scratch copy.")
@baseline_option
@click.option("--all", "everything", is_flag=True, help="Print every finding, not the first few of each rule.")
@judging_options("json", "html", "sarif", "junit", "markdown")
def audit(
    paths: tuple[str, ...],
    target: str,
    rocm: str,
    hipify: str | None,
    defines: tuple[str, ...],
    undefines: tuple[str, ...],
    include_path: tuple[str, ...],
    compile_commands: str | None,
    exclude: tuple[str, ...],
    with_compiler: bool,
    baseline: Path | None,
    everything: bool,
    only: list[str],
    skip: list[str],
    require: list[str],
    strict: bool,
    plugins: tuple[Path, ...],
    config: Path | None,
    **files: str | None,
) -> int:
    """Find what in a CUDA codebase will break on AMD GPUs."""
    from functools import partial

    from gpu_doctor.api.audit import audit as run_audit
    from gpu_doctor.cli.output import Outputs
    from gpu_doctor.core.config import load_config
    from gpu_doctor.engine.selection import Selection
    from gpu_doctor.hardware.targets import parse_target
    from gpu_doctor.hipify_audit.cpp.flags import parse_flags
    from gpu_doctor.hipify_audit.cpp.symbols import Hipify
    from gpu_doctor.hipify_audit.scanner import Settings
    from gpu_doctor.reports import audit_terminal
    from gpu_doctor.reports.progress import live_progress

    outputs = Outputs(files)
    given = {"-D": defines, "-U": undefines, "-I": include_path}
    flags = parse_flags([word for flag, values in given.items() for value in values for word in (flag, value)], ".")
    with live_progress("files") as progress:
        report = run_audit(
            paths,
            Settings(parse_target(target, rocm), Hipify(hipify) if hipify else None, flags),
            Selection(only=only, skip=skip, require=require),
            load_config(config),
            exclude=exclude,
            compile_commands=compile_commands,
            compile=with_compiler,
            baseline=baseline,
            plugins=plugins,
            progress=progress,
        )
    outputs.deliver(report, partial(audit_terminal.show, everything=everything))
    return report.exit_code(strict)
