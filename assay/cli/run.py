"""`assay check`, `assay run` and `assay demo`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.common import AsJson, ConfigFile, Settings, report
from assay.core.errors import REFUSED
from assay.core.own_process import lasting_imports

if TYPE_CHECKING:
    from assay.core.results.output import RLTrainingOutput


def check(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Check a config and its table, and show the features, actions and splits. Nothing is trained."""
    with lasting_imports():
        from assay.commands import check as checks
        from assay.reporting.check import describe_check
        from assay.workflow.config import load_run_config

    result = checks.check(load_run_config(config, settings or ()))
    report(describe_check(result), result, as_json)


def run(
    config: ConfigFile,
    out: Annotated[Path | None, typer.Option(help="The run folder. The default is a new one under runs/.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from where the run in --out stopped.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="First remove what Assay wrote in --out.")] = False,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a policy, judge it on held-out rows, and publish it if it passes."""
    with lasting_imports():
        from assay.workflow.config import load_run_config

        checked = load_run_config(config, settings or ())  # a mistake in it is told without waiting for torch
        from assay.workflow.pipeline import run_pipeline

    _finish(run_pipeline(checked, out=out, resume=resume, reset=reset), as_json)


def demo(
    out: Annotated[Path | None, typer.Option(help="Where to write. The default is a new folder under runs/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a sample log and run the whole workflow on it, sweep included."""
    from assay.commands.demo import run_demo

    output, truth = run_demo(out)
    _finish(output, as_json, f"\n\n{truth}")


def _finish(output: "RLTrainingOutput", as_json: bool, postscript: str = "") -> None:
    """Show a run's result, and exit with the status that it calls for."""
    from assay.reporting.summary import summarize

    report(f"\n{summarize(output)}{postscript}", output, as_json)
    if output.validation_result and not output.validation_result.should_publish:
        raise typer.Exit(REFUSED)
    if output.publishing_result and not output.publishing_result.success:
        raise typer.Exit(1)
