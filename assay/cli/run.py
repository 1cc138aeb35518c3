"""`assay run`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.common import REFUSED, AsJson, ConfigFile, Settings, print_json

if TYPE_CHECKING:
    from assay.core.results.output import RLTrainingOutput


def run(
    config: ConfigFile,
    out: Annotated[Path | None, typer.Option(help="The run folder. The default is a new one under runs/.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from where the run in --out stopped.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="First remove what Assay wrote in --out.")] = False,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a policy, judge it on held-out episodes, and publish it if it passes."""
    from assay.workflow import config as configs
    from assay.workflow import pipeline as runs

    finish(runs.run(configs.load_run_config(config, settings or ()), out=out, resume=resume, reset=reset), as_json)


def finish(output: "RLTrainingOutput", as_json: bool, postscript: str = "") -> None:
    """Show a run's result, and exit with the status that it calls for."""
    from assay.reporting.summary import summarize

    typer.echo(f"\n{summarize(output)}{postscript}", err=as_json)
    if as_json:
        print_json(output.to_document())
    if output.validation_result and not output.validation_result.should_publish:
        raise typer.Exit(REFUSED)
    if output.publishing_result and not output.publishing_result.success:
        raise typer.Exit(1)
