"""When a recurring run is due, and which rows it reads."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from assay.core.config.base import Config
from assay.core.config.durations import Duration, duration
from assay.core.config.fields import Count, Flag, Location
from assay.core.errors import suggest
from assay.data.prepare.request import Window
from assay.data.spec import Outcomes
from assay.workflow.recurring.webhook_forms import WebhookFormat


def _check_schedule(schedule: str) -> str:
    form = 'Write minute, hour, day, month and weekday, as in "0 3 * * *" for 03:00 every day.'
    if len(schedule.split()) != 5:
        raise ValueError(f"'{schedule}' is no cron schedule of five fields. {form}")
    try:
        next(CronSim(schedule, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"'{schedule}' is no cron schedule ({str(error) or 'it is never due'}). {form}") from None
    return schedule


def _check_timezone(name: str) -> str:
    if name != "UTC" and name not in available_timezones():
        # The nearest abbreviation, as EST is to CEST, lies hours away.
        places = sorted(zone for zone in available_timezones() if "/" in zone)
        advice = "Name a place, such as Europe/Berlin, or UTC." if name.isupper() else suggest(name, places, 3)
        raise ValueError(f"unknown time zone '{name}'. {advice}")
    return name


@dataclass(frozen=True, kw_only=True)
class RecurringOptions(Config):
    """The schedule of `assay tick` and `assay schedule`. Each time that it names is one period."""

    schedule: Annotated[str, AfterValidator(_check_schedule)]
    """Cron's five fields: minute, hour, day, month, weekday."""
    timezone: Annotated[str, AfterValidator(_check_timezone)] = "UTC"
    """The schedule's time zone, such as `Europe/Berlin`."""
    window: Duration | None = None
    """How much of the log a period reads, such as `28d`, back from `reward_delay` before it. The default is all."""
    reward_delay: Duration | None = None
    """The longest that a reward takes to arrive, such as `24h` or `"0"`. Younger rows are left out. Required,
    except with `outcomes`, where it is the longest that an event takes to reach their table."""
    min_episodes: Count = 100
    """A period with fewer episodes in its window is skipped."""
    warm_start: Flag = False
    """Start from the live version's preprocessing and weights."""
    on_harm: Literal["alert", "rollback"] = "alert"
    """When `assay monitor` or a tick finds that the live version does harm, it exits 4 and posts to `webhook`.
    `rollback` also withdraws the version, and needs a holdback. The one before it takes over if the same rows show that
    it beats the holdback. Otherwise the fallback does."""
    webhook: str | None = None
    """An http(s) address that each period's outcome, and any harm, is posted to, as JSON.
    `$NAME` is read from the environment."""
    webhook_format: WebhookFormat = "auto"
    """The form of a post. `auto` knows Slack, Google Chat and Teams by their hosts, and sends others `json`."""
    path: Location | None = None
    """Where the periods' run folders go. The default is `runs/` and the config file's name, beside that file."""
    keep_runs: Count = 7
    """How many of the latest periods keep their run folder, which holds a copy of the window's rows."""

    def check(self) -> None:
        if self.window is not None and not duration(self.window):
            raise ValueError("window must be longer than 0. Leave it out to read the whole log.")
        if self.path and "://" in self.path:
            raise ValueError("path must be a folder on a disk. ObjectStorePublisher takes versions to a store.")
        if self.webhook is None and self.webhook_format != "auto":
            raise ValueError("webhook_format needs a webhook to post to. Add one, or remove it.")

    @property
    def delay(self) -> timedelta:
        return duration(self.reward_delay or "0")

    def window_of(self, period: datetime, outcomes: Outcomes | None = None) -> Window | None:
        """None is the whole table, which then needs no timestamp. Decisions that wait for `outcomes` come on top."""
        end = period.astimezone(UTC) - self.delay
        if self.window is None:
            return Window(None, end) if self.delay or outcomes else None
        return Window(end - duration(self.window) - duration(outcomes.window if outcomes else "0"), end)
