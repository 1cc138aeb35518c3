"""`assay tick`, `assay schedule`, `assay monitor` and `assay history`"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from assay.cli.common import AsJson, ConfigFile, Settings, report, text_or_json
from assay.core.errors import HARM, Interrupted
from assay.core.signals import interruptible


def tick(
    config: ConfigFile,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Act as at this time, such as 2026-03-29T03:00 in the schedule's zone."),
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Run the period that is due, unless it is done, is running elsewhere or has too little data."""
    from assay.reporting.versions import period_text
    from assay.workflow.recurring import tick as ticks
    from assay.workflow.recurring.job import RecurringJob
    from assay.workflow.recurring.timetable import read_time

    job = RecurringJob.load(config, settings or ())
    with _stoppable():
        record = ticks.tick(job, None if at is None else read_time(at, job.options.timezone))
    report(period_text(record), record, as_json, is_error=record.outcome == "failed")
    raise typer.Exit(record.exit_status)


def schedule(config: ConfigFile, settings: Settings = None) -> None:
    """Tick whenever a period is due, until stopped. A period that fails doesn't stop it."""
    from assay.workflow.recurring.job import RecurringJob
    from assay.workflow.recurring.loop import keep_ticking

    arguments = [str(config.absolute()), *(f"--set={setting}" for setting in settings or ())]
    with _stoppable():
        keep_ticking(RecurringJob.load(config, settings or ()), arguments)


def monitor(
    config: ConfigFile,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Act as at this time, in the schedule's zone or else in UTC."),
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Say whether the live version is healthy. Harm exits 4, and recurring.on_harm says what else follows."""
    from assay.registry.clock import now
    from assay.reporting.health import health_text
    from assay.workflow.config import load_run_config
    from assay.workflow.recurring.job import RecurringJob
    from assay.workflow.recurring.timetable import read_time
    from assay.workflow.recurring.watch import watch

    loaded = load_run_config(config, settings or ())
    job = RecurringJob.load(config, settings or ()) if loaded.recurring else None
    health = watch(loaded, job, now() if at is None else read_time(at, job.options.timezone if job else "UTC"))
    report(health_text(health), health, as_json)
    raise typer.Exit(HARM if health.harm else 0)


def history(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Show what became of each period, and what the live version earned."""
    from assay.reporting.versions import history_document, history_text
    from assay.workflow.recurring.job import history_of_config

    records = history_of_config(config, settings or ()).records()
    text_or_json(lambda: history_text(records), lambda: history_document(records), as_json)


@contextmanager
def _stoppable() -> Iterator[None]:
    """These commands have no --resume, which the usual message would advise."""
    try:
        with interruptible():
            yield
    except Interrupted as interruption:
        typer.echo("Stopped. If a period was running, the next tick resumes it.", err=True)
        raise typer.Exit(interruption.exit_status) from None
