"""A period's run: whether to start it, what it starts from, and what became of it."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from assay.core.console import note
from assay.core.errors import REFUSED
from assay.core.files.run_files import CONFIG_FILE, RESULT_FILE, SETUP_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.prepare.preparation import count_episodes
from assay.data.prepare.request import Window
from assay.data.setup import SetupData
from assay.registry.clock import now
from assay.registry.history import PeriodRecord
from assay.registry.registry import Registry
from assay.registry.version import Version, checksum, publication_key
from assay.reporting.summary import summarize_judgement
from assay.reporting.versions import time_text
from assay.workflow import champion
from assay.workflow.config import load_run_config
from assay.workflow.leakage import folds_differ
from assay.workflow.pipeline import publish_if_passed, run_pipeline
from assay.workflow.recurring.delay import unripe_rewards
from assay.workflow.recurring.job import RecurringJob
from assay.workflow.run import RunInputs, load_output
from assay.workflow.run_folder.folder import hold
from assay.workflow.run_folder.resume import CannotResume
from assay.workflow.run_folder.stored_secrets import redact_stored


def reason_to_skip(job: RecurringJob, period: datetime) -> str | None:
    live = job.registry.live() if job.registry else None
    if live and live.period and period < datetime.fromisoformat(live.period) <= now():
        return f"Live version {live.version} is from a later period, so this one's rows can't judge it."
    window, least = job.window_of(period), job.options.min_episodes
    episodes = count_episodes(job.config.input_table_spec, window, job.config.resource_options)
    if episodes < least:
        if outcomes := job.config.input_table_spec.outcomes:
            return (
                f"The job waits: {episodes:,} episodes {_span(window)} are older than outcomes.window "
                f"({outcomes.window}), and recurring.min_episodes is {least:,}."
            )
        return f"There are {episodes:,} episodes {_span(window)}, and recurring.min_episodes is {least:,}."
    return unripe_rewards(job.config, window)  # only of a period that is still to come


def run_period(job: RecurringJob, period: datetime, *, resume: bool) -> PeriodRecord:
    def is_own(version: Version) -> bool:
        return version.period is not None and datetime.fromisoformat(version.period) == period

    config = job.config
    incumbent = champion.incumbent(job.registry, is_own) if job.registry else None
    if incumbent and job.options.warm_start:
        # A refusal would come again in every period, since only a new version can end it.
        if folds_differ(config.input_table_spec, SetupData.load(incumbent.folder / SETUP_FILE).log.split_rule):
            note(f"Version {incumbent.version} learned from rows that now judge, so this period doesn't start from it.")
        else:
            note(f"recurring.warm_start sets warmstart_path to version {incumbent.version}.")
            config = replace(config, warmstart_path=str(incumbent.folder))
    inputs, folder = RunInputs(window=job.window_of(period), recurring_period=period), job.run_folder(period)
    note(f"Period {time_text(period)} reads the rows {_span(inputs.window)}.")
    if resume and folder.exists():
        try:
            return _record(job, period, run_pipeline(config, inputs, out=folder, resume=True))
        except CannotResume:
            note("The config or the window's rows have changed since this period began, so it can't resume.")
    # A period publishes one policy at most, even where the run that made it is lost.
    stored = job.registry.version_of_period(period) if job.registry else None
    if _began_publishing(folder, stored):
        as_it_ran = replace(load_run_config(folder / CONFIG_FILE), publisher=config.publisher)
        with hold(folder):  # its verdict stands, whatever has become of the table since
            redact_stored(folder, as_it_ran)
            output = publish_if_passed(load_output(folder / RESULT_FILE), as_it_ran)
        return _record(job, period, output)
    if job.registry and stored:
        return _lost_run(job.registry, stored, period)
    return _record(job, period, run_pipeline(config, inputs, out=folder, reset=True))


def _began_publishing(folder: Path, stored: Version | None) -> bool:
    if not (folder / RESULT_FILE).exists():
        return False
    output = RLTrainingOutput.load(folder / RESULT_FILE)
    if stored:
        return stored.workflow_id == output.workflow_id
    return bool(output.publishing_result and any(each.success for each in output.publishing_result.publications))


def _lost_run(registry: Registry, stored: Version, period: datetime) -> PeriodRecord:
    number = stored.version
    reason = f"An earlier try stored version {number}, and its run folder is gone, so no publisher is tried again."
    record = PeriodRecord(period=period.isoformat(), outcome="published", reason=reason, version=number)
    if registry.journal().status(number) != "held":
        return record
    remedy = f"It is not live. `assay models promote CONFIG {number}` makes it so."
    return replace(record, outcome="failed", reason=f"{reason} {remedy}", exit_status=1)


def _record(job: RecurringJob, period: datetime, output: RLTrainingOutput) -> PeriodRecord:
    note(f"\n{summarize_judgement(output.evaluation, output.validation_result)}\n")
    summary = output.setup_data.log.summary
    return replace(
        _outcome(output, period, job.registry),
        run_folder=str(output.run_folder),
        rows=summary.rows,
        left_out=summary.dropped,
    )


def _outcome(output: RLTrainingOutput, period: datetime, registry: Registry | None) -> PeriodRecord:
    verdict, published = output.validation_result, output.publishing_result
    if published is None or not (verdict and verdict.should_publish):
        refusals = [f"{check.name}: {check.reason}" for check in verdict.checks if not check.passed] if verdict else []
        reason = "\n".join(refusals) or "There is no test split, so there is no verdict."
        return PeriodRecord(period=period.isoformat(), outcome="refused", reason=reason, exit_status=REFUSED)
    publications, key = published.publications, publication_key(output.workflow_id, checksum(output.policy_path))
    return PeriodRecord(
        period=period.isoformat(),
        outcome="published" if published.success else "failed",
        reason="\n".join(
            each.detail if each.success else f"{each.name} failed: {each.detail}" for each in publications
        ),
        exit_status=0 if published.success else 1,
        version=registry.journal().published_as(key) if registry else None,
    )


def _span(window: Window | None) -> str:
    if window is None:
        return "in the whole table"
    if window.start is None:
        return f"before {time_text(window.end)}"
    return f"from {time_text(window.start)} to {time_text(window.end)}"
