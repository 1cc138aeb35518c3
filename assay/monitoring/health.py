"""From a live version's log to its health."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from assay.core.errors import DataError
from assay.core.results.evaluation import Interval
from assay.core.wording import counted, figure, span
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.monitoring.alarm import Alarm, Shortfall
from assay.monitoring.live_log import LiveLog
from assay.monitoring.others import action_mix, lift_of_arm, lift_over_baseline
from assay.monitoring.published import Published
from assay.monitoring.returns import HELD_BACK, SERVED, Returns
from assay.registry.health import Harm, HoldbackLift, Promise, VersionHealth
from assay.validators.feature_drift import FeatureDrift

_RIVALS = {"holdback": "the holdback", "logger": "the logger did when it was published"}


def health_of(live: LiveLog, at: datetime, *, is_comparable: bool = True) -> VersionHealth:
    """`is_comparable` says that the reward and the discount are defined as when the version was published."""
    published, returns = live.published, live.returns()
    recent = returns.since(live.recent)
    logger = published.logger(sequential=live.sequential) if is_comparable else None
    health = VersionHealth(
        status="too_early",
        reason="",
        at=at.isoformat(),
        version=published.version.version,
        against="holdback" if live.has_holdback else "logger" if logger else None,
        logger=logger,
        promise=_promise(live, recent) if is_comparable else None,
        audit=live.audit.findings if live.audit else [],
    )
    if health.against is None:
        cause = "it has no estimate" if is_comparable else "the reward or its discount has been redefined since"
        return replace(health, reason=f"Nothing is held back to compare it with, and {cause}.")
    alarm, rival = Alarm(known=published.rewards, origin=published.time), _RIVALS[health.against]
    if logger and not live.has_holdback:
        alarm = replace(alarm, logger=replace(logger, lower=logger.lower - published.accepted_loss))
    sure = alarm.shortfall(returns)
    if short := sure or (alarm.shortfall(live.returns(with_doubtful=True)) if live.outages else None):
        since = datetime.fromtimestamp(int(short.since), UTC).isoformat()
        harm = Harm(since=since, lift=short.lift, episodes=short.count, may_be_the_feed=not sure)
        return replace(health, status="harm", harm=harm, reason=_harm_sentence(live, short, rival, bool(sure)))
    if doubt := _what_is_missing(live, recent) or _imprecision(live, alarm, recent):
        return replace(health, reason=doubt)
    return replace(health, status="healthy", reason=f"Nothing shows that it earns less than {rival}.")


def with_details(health: VersionHealth, live: LiveLog, drift: FeatureDrift) -> VersionHealth:
    """With the features' drift and the mix of actions in the window."""
    (episodes, assigned), schema = live.sample, live.log.schema
    is_recent = np.bincount(episodes.episode, (assigned.time >= live.window_start) | (not live.has_times)) > 0
    if is_recent.any():
        moved, too_far = drift.measure(live.published.version, episodes.select(is_recent))
        health = replace(health, drift=moved, drifted=too_far)
    if (is_own := is_recent & (np.bincount(episodes.episode, assigned.arm != SERVED) == 0)).any():
        try:
            mix = action_mix(live.published.policy().for_log(schema), episodes.select(is_own), schema)
        except DataError:
            unfit = "Its file can't decide on these rows. `assay evaluate` with that file says why."
            return replace(health, warnings=[*health.warnings, unfit])
        return replace(health, actions=mix)
    return health


def lift_over_holdback(other: Published, live: LiveLog, since: float) -> Interval | None:
    """What another version would have had, where the rows from `since` on can tell."""
    with suppress(DataError):
        if not live.sequential:
            policy, schema = other.policy().for_log(live.log.schema), live.log.schema
            loss = lift_of_arm(HELD_BACK, policy, live.published, *live.sample_since(since), schema)
            return loss and _negated(loss)
    return None


def _promise(live: LiveLog, recent: Returns) -> Promise | None:
    published, version, served = live.published, live.published.version, recent.of(SERVED)
    if version.value is None or not served.has_mean:
        return None
    earned = served.mean(published.rewards).interval(0.95)
    lift = None if live.sequential else lift_over_baseline(published, *live.sample_since(live.recent), live.log.schema)
    fell_short = earned.upper < version.value.lower
    if lift:  # a season moves the baseline's value too, so a lift that still shows excuses a lower value
        fell_short = lift.earned.upper < lift.promised.lower or (fell_short and lift.earned.lower <= 0)
    holdback, held_back = None, len(recent.of(HELD_BACK))
    if over := Alarm(known=published.rewards, origin=published.time).lift(recent):
        holdback = HoldbackLift(earned=over.interval(0.95), held_back=held_back, promised=version.lift)
    return Promise(
        version=version.version,
        promised=version.value,
        earned=earned,
        episodes=len(served),
        sequential=live.sequential,
        fell_short=fell_short,
        lift=lift,
        holdback=holdback,
    )


def _what_is_missing(live: LiveLog, recent: Returns) -> str | None:
    served, outcomes = recent.of(SERVED), live.log.summary.outcomes
    if any(outage.end == math.inf for outage in live.outages):
        return "Outcomes have stopped or collapsed, so its latest decisions say nothing. Check their feed."
    if served.units < LEAST_UNITS:
        if live.sequential and np.count_nonzero(live.sample[1].arm == SERVED) >= LEAST_UNITS:
            return "Its episodes are still running, or began before it. Those that end first are no fair sample."
        wait = f" {outcomes.waiting:,} wait for their outcomes." if outcomes and outcomes.waiting else ""
        return f"The window has too few decisions that it served, and whose rewards are in.{wait}"
    if not served.has_mean:
        return (
            f"The log cuts its episodes off with {served.average(served.unseen):.0%} of their discounted future to "
            "come. If they have ended, say so with a terminal column or episode_end."
        )
    return None


def _imprecision(live: LiveLog, alarm: Alarm, recent: Returns) -> str | None:
    """A version is healthy only once the window rules out a loss as large as the lift that it promised."""
    if (lift := alarm.lift(recent)) is None:
        return "Too little of the window's traffic was held back."
    interval, promised = lift.interval(0.95), live.published.version.lift
    if interval.lower >= -(abs(promised.value) if promised else 0) - live.published.accepted_loss:
        return None
    return (
        f"Its lift over the {'logger' if alarm.logger else 'holdback'} is {figure(interval.value)} ({span(interval)}). "
        "Harm is neither ruled out, nor sure enough for an alarm that is looked at daily."
    )


def _harm_sentence(live: LiveLog, short: Shortfall, rival: str, is_sure: bool) -> str:
    loss, served = _negated(short.lift), counted(short.count, "episode" if live.sequential else "decision")
    when = f" since {datetime.fromtimestamp(short.since, UTC):%Y-%m-%d %H:%M} UTC" if live.has_times else ""
    doubt = "" if is_sure else " Outcomes have become so much rarer that their feed may be at fault instead."
    return f"Its {served}{when} earned on average {figure(loss.value)} ({span(loss)}) less than {rival}.{doubt}"


def _negated(interval: Interval) -> Interval:
    return Interval(-interval.value, -interval.upper, -interval.lower)
