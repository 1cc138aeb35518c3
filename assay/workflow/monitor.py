"""Reading the log that a config names as the record of its live version."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from assay.core.config.base import dump
from assay.core.config.durations import duration
from assay.core.console import warn
from assay.core.errors import AssayError, ConfigError
from assay.core.files.run_files import CONFIG_FILE
from assay.data.prepare.identify import identify
from assay.data.prepare.request import Window
from assay.data.setup import SetupData
from assay.monitoring.live_log import LiveLog
from assay.monitoring.published import Published
from assay.registry.journal import Journal
from assay.workflow.config import RunConfig, load_run_config
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.prepare import temporary_log, with_gaps

DEFAULT_WINDOW = timedelta(days=28)
_LEAST_READ = timedelta(days=14)
"""A week in which to catch a collapse, and the week before it for its season."""


class UnattributedRows(ConfigError):
    """The log has neither versions nor times."""


@contextmanager
def live_log(config: RunConfig, published: Published, journal: Journal, at: datetime) -> Iterator[LiveLog]:
    spec, options, gamma = config.input_table_spec, config.recurring, config.model.horizon.gamma
    end = at.astimezone(UTC) - (options.delay if options else timedelta())
    wait = duration(spec.outcomes.window if spec.outcomes else "0")
    length = duration(options.window) if options and options.window else DEFAULT_WINDOW
    start = end - wait - max(length, _LEAST_READ)
    if gamma:  # an episode counts only with its start, and may take longer than any window
        start = min(start, datetime.fromtimestamp(published.time, UTC))
    has_times = spec.columns.timestamp or "timestamp" in published.log.summary.role_columns
    window = Window(start, end) if has_times or (options and options.window_of(at, spec.outcomes)) else None
    with temporary_log(config, window=window, keep=tuple(spec.outcomes.values if spec.outcomes else ())) as log:
        roles = log.summary.role_columns
        if not roles.keys() & {"timestamp", "policy_version"}:
            raise UnattributedRows(
                f"Nothing says which rows version {published.version.version} served. Log each decision's "
                "policy_version or its timestamp, and name the column in input_table_spec.columns."
            )
        since = _live_since(published, journal, at, is_named="policy_version" in roles)
        yield LiveLog(
            published=published,
            log=log,
            gamma=gamma,
            present=(end - wait).timestamp(),
            window_start=(end - wait - length).timestamp(),
            live_since=since if "timestamp" in roles else -math.inf,
            outcome_window=wait.total_seconds(),
            holdback=config.serve.holdback if config.serve else 0.0,
            last_rows_end=spec.episode_end == "terminal",
        )


def with_audit(live: LiveLog, config: RunConfig) -> LiveLog:
    """A window that no policy could be trained on may still show harm."""
    if not live.log.train.rows:
        return live
    try:
        setup = SetupData(live.log, identify(live.log, config.model.preprocessing_options, config.seed))
        return replace(live, audit=audit_log(with_gaps(config, setup), config.validator, dump(config), config.seed))
    except AssayError as error:
        warn(f"The log could not be audited: {error}")
        return live


def is_comparable(config: RunConfig, published: Published) -> bool:
    """Whether the reward and its discount are defined as when the version was published."""

    def definition(each: RunConfig) -> object:
        outcomes, model = each.input_table_spec.outcomes, each.model
        discount = model.horizon.gamma, model.discount_by_time and model.time_unit
        return each.reward_options, discount, outcomes and outcomes.seconds

    with suppress(AssayError):
        return definition(load_run_config(published.version.folder / CONFIG_FILE)) == definition(config)
    return True


def _live_since(published: Published, journal: Journal, at: datetime, *, is_named: bool) -> float:
    """Rows that name a version are its own, unless it has been out of service since: it then starts afresh."""
    number, switch = published.version.version, journal.last_switch()
    if is_named and (journal.versions("promoted") + journal.versions("rolled_back_to")).count(number) <= 1:
        return -math.inf
    went_live = datetime.fromisoformat(switch.time if switch else published.version.created)
    return went_live.timestamp() if went_live <= at else published.time  # the latter in a replay
