from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from gpu_doctor.cli.check import run_on_node
from gpu_doctor.cli.options import PATH, duration, judging_options, named_gpu, node_options

_FORMATS = ("json", "html", "junit", "markdown")
_COMMAND = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")


@click.group(invoke_without_command=True)
@click.option(
    "--shapes", type=PATH, multiple=True, metavar="FILE", help="From `tune record`, or torch's untuned or results file."
)
@click.option(
    "--model", type=PATH, metavar="config.json", help="A Hugging Face transformer.  [default: Llama 70B's shapes]"
)
@click.option(
    "--tokens",
    type=click.IntRange(1, 1 << 30),
    multiple=True,
    metavar="N",
    help="In one step of the model.  [default: 4096]",
)
@click.option("--forward-only", is_flag=True, help="Leave out the model's backward pass.")
@click.option("--budget", type=duration, default="5m", show_default=True, metavar="TIME", help="For the whole run.")
@click.option("--dry-run", is_flag=True, help="Show the plan and tune nothing.")
@click.option("--target", type=named_gpu, metavar="GPU", help="With --dry-run: plan for this GPU from its figures.")
@node_options
@judging_options(*_FORMATS)
@click.pass_context
def tune(
    context: click.Context,
    /,
    shapes: tuple[Path, ...],
    model: Path | None,
    tokens: tuple[int, ...],
    forward_only: bool,
    budget: float,
    dry_run: bool,
    target: Any,
    config: Path | None,
    **more: Any,
) -> int:
    """Find out whether TunableOp is worth turning on, and get verified files to deploy."""
    if name := context.invoked_subcommand:
        if any(context.get_parameter_source(each) is not click.core.ParameterSource.DEFAULT for each in context.params):
            raise click.UsageError(f"put the options after `{name}`")
        return 0
    from gpu_doctor.api.tune import plan_for, tuning_task, wanted_shapes
    from gpu_doctor.core.config import load_config
    from gpu_doctor.core.files import DEFAULT_FOLDER, require_writable
    from gpu_doctor.tunables.tuning import Request, Tuning

    wanted, caveat = wanted_shapes(shapes, model, tokens, forward_only)
    folder = more["out"] or DEFAULT_FOLDER
    if target and not dry_run:
        raise click.UsageError("--target is for --dry-run; tuning needs the GPU itself")
    if target:
        request = Request(wanted, budget, folder, dry_run, caveat)
        return _deliver(
            lambda *chosen: plan_for(request, target, more["expect_gpus"] or 1, *chosen),
            config=config,
            save=True,
            **more,
        )
    if not dry_run:
        require_writable(f"--out {folder}", folder, is_folder=True)

    def task(progress: Any) -> Any:
        return tuning_task(Tuning(Request(wanted, budget, folder, dry_run, caveat, progress)))

    return run_on_node("standard", load_config(config), {}, task, **more)


def _deliver(
    make: Any,
    only: list[str],
    skip: list[str],
    require: list[str],
    strict: bool,
    config: Path | None,
    save: bool = False,
    **more: Any,
) -> int:
    from gpu_doctor.cli.output import Outputs
    from gpu_doctor.core.config import load_config
    from gpu_doctor.engine.selection import Selection
    from gpu_doctor.reports import terminal

    outputs = Outputs({name: more[name] for name in _FORMATS}, more.get("out"))
    report = make(Selection(only=only, skip=skip, require=require), load_config(config))
    outputs.deliver(report, terminal.show, save)
    return int(report.exit_code(strict))


@tune.command(context_settings={"allow_interspersed_args": False})
@click.option("--shapes", type=PATH, required=True, metavar="FILE", help="Write each GEMM's key and calls here.")
@_COMMAND
@judging_options(*_FORMATS)
def record(shapes: Path, command: tuple[str, ...], **more: Any) -> int:
    """Run a command unchanged, on a GPU or the CPU, and count its GEMMs."""
    from gpu_doctor.api import tune_record

    stdout = 2 if "-" in (more[name] for name in _FORMATS) else None  # a report on standard output has it to itself
    return _deliver(lambda *chosen: tune_record.record(command, shapes, chosen[0], chosen[1], stdout), **more)


@tune.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--results",
    type=PATH,
    metavar="PATH",
    help="A results file or folder.  [default: the environment's, else the last tuned]",
)
@click.option(
    "--runs", type=click.IntRange(2, 100), default=4, show_default=True, help="For each side, after one to warm up."
)
@click.option("--out", type=PATH, metavar="DIR", help="Where `tune` left its results.  [default: gpu-doctor-reports]")
@_COMMAND
@judging_options(*_FORMATS)
def ab(results: Path | None, runs: int, command: tuple[str, ...], **more: Any) -> int:
    """Time a command with TunableOp off and on, in turn."""
    from gpu_doctor.api.tune_ab import compare_command
    from gpu_doctor.core.files import DEFAULT_FOLDER
    from gpu_doctor.reports.progress import live_progress

    def make(selection: Any, config: Any) -> Any:
        with live_progress("runs") as progress:
            return compare_command(command, results, runs, more["out"] or DEFAULT_FOLDER, selection, config, progress)

    return _deliver(make, save=True, **more)


@tune.command()
@click.argument("file", type=PATH)
@click.option("--python", metavar="PATH", help="The Python whose torch is to read it.")
@click.option("--target", type=named_gpu, metavar="GPU", help="The GPU that it is for.  [default: this node's]")
@judging_options(*_FORMATS)
def inspect(file: Path, python: str | None, target: Any, **more: Any) -> int:
    """Say whether torch will accept a TunableOp file, and what is wrong in it."""
    from gpu_doctor.api import tune_inspect

    return _deliver(lambda *chosen: tune_inspect.inspect(file, python, target, *chosen), **more)
