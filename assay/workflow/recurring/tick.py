"""One tick: the period that is due gets its outcome once, however often and wherever this is called."""

import traceback
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from assay.core.console import note, warn
from assay.core.errors import HARM, AssayError, DataError
from assay.data.setup import TooFewEpisodes
from assay.publishers.switching import catch_up
from assay.registry.clock import now
from assay.registry.damage import Damaged
from assay.registry.health import VersionHealth
from assay.registry.history import PeriodRecord
from assay.reporting.versions import period_text, time_text
from assay.workflow.recurring import webhook
from assay.workflow.recurring.job import RecurringJob


def tick(job: RecurringJob, at: datetime | None = None) -> PeriodRecord:
    """A failure is recorded and returned, and the next tick of the same period tries again."""
    address = webhook.resolve_address(job.options.webhook)
    period = job.timetable.latest(at or now())
    if period > now():
        warn(f"The period {time_text(period)} is still to come. Once it has a verdict, it won't run again.")
    job.claim_folders()
    with job.history.claim() as claimed:
        if not claimed:
            return _skipped(period, "Another process is running this job.")
        earlier, behind = job.history.find(period), catch_up(job.config.publisher)
        if earlier and earlier.settled:
            _announce(job, earlier, address)
            return replace(_skipped(period, f"It is done already: its policy was {earlier.outcome}."), warnings=behind)
        health = _health(job, period, earlier)  # first, so that a candidate meets what is live after a withdrawal
        record, quotes_log = _attempt(job, period, earlier, health)
        if health and job.registry and record.version and job.registry.linked_number() == record.version:
            health = replace(health, replaced_by=record.version)
        record = _with_health(record, health)
        if record.outcome != "published":  # otherwise every publisher has followed since
            record = replace(record, warnings=[*behind, *record.warnings])
        # A job that is ticked every minute would otherwise report one failure every minute.
        record = replace(record, posted=bool(earlier and earlier.posted and earlier.outcome == record.outcome))
        job.history.store(record)
        if record.settled:  # nights that fail must not cost the runs that worked
            job.remove_old_runs(period)
        return _announce(job, record, address, quotes_log=quotes_log)


def _health(job: RecurringJob, period: datetime, earlier: PeriodRecord | None) -> VersionHealth | None:
    """Of the live version, if that is older than the period. A withdrawal by an earlier try stays on the record."""
    from assay.workflow.monitor import UnattributedRows
    from assay.workflow.recurring.watch import watch

    known = replace(earlier.health, promise=earlier.promise) if earlier and earlier.health else None
    if job.registry is None or (known and known.withdrawal):
        return known
    try:
        live = job.registry.live()
        if live is None or (live.period and datetime.fromisoformat(live.period) >= period):
            return known
        return watch(job.config, job, period, in_detail=False)
    except UnattributedRows:
        return known
    except Exception:  # the period must still have its run
        failed = "The live version could not be monitored. `assay monitor` says why."
        return VersionHealth(status="too_early", reason=failed, at=period.isoformat(), version=None, warnings=[failed])


def _with_health(record: PeriodRecord, health: VersionHealth | None) -> PeriodRecord:
    if health is None:
        return record
    return replace(
        record,
        promise=health.promise,
        health=replace(health, promise=None, audit=[], actions={}, warnings=[]),
        warnings=[*record.warnings, *health.warnings],
        exit_status=HARM if health.harm else record.exit_status,
    )


def _attempt(
    job: RecurringJob, period: datetime, earlier: PeriodRecord | None, health: VersionHealth | None
) -> tuple[PeriodRecord, bool]:
    """The record, and whether its reason is an error that may quote the log's cells."""
    from assay.workflow.recurring.period import reason_to_skip, run_period  # a tick with nothing due needs no torch

    begun, quotes_log = earlier is not None and earlier.run_folder is not None, False
    unfinished = PeriodRecord(
        period=period.isoformat(),
        outcome="unfinished",
        reason="It is running, or was interrupted. A tick resumes it, until the next period is due.",
        run_folder=str(job.run_folder(period)) if begun else None,
    )
    try:
        if reason := reason_to_skip(job, period):
            record = replace(unfinished, outcome="skipped", reason=reason)
        else:
            unfinished = replace(unfinished, run_folder=str(job.run_folder(period)))
            job.history.store(_with_health(unfinished, health))
            record = run_period(job, period, resume=begun)
    except TooFewEpisodes as error:
        record = replace(unfinished, outcome="skipped", reason=str(error))
    except AssayError as error:
        quotes_log = isinstance(error, DataError) and not isinstance(error, Damaged)
        record = replace(unfinished, outcome="failed", reason=str(error), exit_status=error.exit_status)
    except Exception as error:
        if quotes_log := not isinstance(error, OSError):
            note(traceback.format_exc())
        record = replace(unfinished, outcome="failed", reason=f"{type(error).__name__}: {error}", exit_status=1)
    return replace(record, warnings=[*_lost_periods(job, period), *record.warnings]).redacted(), quotes_log


def _lost_periods(job: RecurringJob, period: datetime) -> Iterator[str]:
    """A process that was killed, or never started, could tell nobody. So the next one does."""
    last = job.history.last_before(period)
    if last is None:
        return
    time = datetime.fromisoformat(last.period)
    if last.outcome == "unfinished":
        yield f"The period {time_text(time)} was interrupted, and never finished."
    if (following := job.timetable.next_after(time)) < period:
        yield f"No tick came for the periods from {time_text(following)} on. Only this latest one is run."


def _announce(
    job: RecurringJob, record: PeriodRecord, address: str | None, *, quotes_log: bool = False
) -> PeriodRecord:
    if address is None or record.posted:
        return record
    record = replace(record, posted=True)
    shown = replace(record, reason=webhook.without_cells(record.reason, job.config) if quotes_log else record.reason)
    shown = replace(shown, reason=webhook.without_contacts(shown.reason))
    document = {**shown.to_document(), "name": job.name, "text": f"{job.name}: {period_text(shown)}"}
    if not webhook.post(address, document, job.options.webhook_format):
        return replace(record, posted=False)
    job.history.store(record)
    return record


def _skipped(period: datetime, reason: str) -> PeriodRecord:
    return PeriodRecord(period=period.isoformat(), outcome="skipped", reason=reason)
