"""A look at the live version, and what follows from harm: a withdrawal, a record and a post."""

from dataclasses import replace
from datetime import datetime

from assay.core.errors import AssayError, ConfigError
from assay.core.redaction import redact
from assay.core.wording import span
from assay.data.setup import TooFewEpisodes
from assay.monitoring.health import health_of, lift_over_holdback, with_details
from assay.monitoring.live_log import LiveLog
from assay.monitoring.published import Published
from assay.publishers.file_system import first_registry
from assay.publishers.switching import restore, withdraw
from assay.registry.health import VersionHealth, Withdrawal
from assay.registry.history import History
from assay.registry.registry import Registry
from assay.reporting.health import health_text
from assay.validators.feature_drift import FeatureDrift
from assay.workflow.config import RunConfig
from assay.workflow.monitor import is_comparable, live_log, with_audit
from assay.workflow.recurring import webhook
from assay.workflow.recurring.job import RecurringJob


def watch(config: RunConfig, job: RecurringJob | None, at: datetime, *, in_detail: bool = True) -> VersionHealth:
    """Without a `job` it only looks. Unless it is `in_detail`, the log is audited only to confirm harm."""
    unreached = restore(config.publisher)
    if (registry := first_registry(config.publisher)) is None:
        raise ConfigError("Only a registry knows the live version. Give the config a FileSystemPublisher or MLflow.")
    health = _look(config, job, registry, at, in_detail)
    health = replace(health, warnings=[*filter(None, [unreached]), *health.warnings])
    return _announced(job, registry, health) if job else health


def _look(
    config: RunConfig, job: RecurringJob | None, registry: Registry, at: datetime, in_detail: bool
) -> VersionHealth:
    version, journal = registry.live(), registry.journal()
    nothing = VersionHealth(
        status="too_early", reason="", at=at.isoformat(), version=version.version if version else None
    )
    if version is None:
        last = journal.last_withdrawal()
        why = f"Version {last.version} was withdrawn. {last.reason}" if last else "None has been promoted."
        return replace(nothing, reason=why.strip())
    published = Published(version)
    comparable = is_comparable(config, published)
    try:
        with live_log(config, published, journal, at) as live:
            if job and (earlier := job.history.harm(version.version)) and earlier.withdrawal:
                # A person has brought it back, so what it was withdrawn for doesn't count again.
                live = replace(live, live_since=max(live.live_since, datetime.fromisoformat(earlier.at).timestamp()))
            if not in_detail and (health := health_of(live, at, is_comparable=comparable)).status != "harm":
                return _with_warnings(health, live)
            live = with_audit(live, config)
            health = _with_warnings(health_of(live, at, is_comparable=comparable), live)
            if health.harm and job and job.options.on_harm == "rollback":
                health = _withdrawn(job, registry, live, health)
            drift = next((each for each in config.validator if isinstance(each, FeatureDrift)), FeatureDrift())
            return with_details(health, live, drift)
    except TooFewEpisodes:
        return replace(nothing, reason="The window has no decision whose reward is in.")


def _with_warnings(health: VersionHealth, live: LiveLog) -> VersionHealth:
    if "policy_version" in live.log.summary.role_columns:
        if live.is_unserved:
            unserved = f"Live version {health.version} served hardly any {live.log.schema.noun} in the window."
            return replace(health, warnings=[f"{unserved} Check that the servers load it, and log its policy_version."])
        return health
    assumed = "The log has no policy_version, so every row since this version went live counts as its own."
    return replace(health, reason=f"{health.reason} {assumed}")


def _withdrawn(job: RecurringJob, registry: Registry, live: LiveLog, health: VersionHealth) -> VersionHealth:
    assert health.harm is not None and health.version is not None
    if health.against != "holdback" or health.harm.may_be_the_feed:
        cause = "the feed may be at fault" if health.against == "holdback" else "the log shows no holdback"
        return replace(health, warnings=[*health.warnings, f"It is not withdrawn, since {cause}."])
    may_go_back, why = _successor(registry, live, datetime.fromisoformat(health.harm.since))
    try:
        job.claim_folders()  # another job's model is not this one's to withdraw
        reason = f"Harm: {health.reason} {why}"
        switch = withdraw(job.config.publisher, health.version, reason, may_go_back=may_go_back)
    except (AssayError, OSError) as error:  # the alarm must still go out
        return replace(health, warnings=[*health.warnings, f"It could not be withdrawn: {redact(str(error))}"])
    missed = [f"{place} may still serve it: {cause}" for place, cause in switch.missed.items()]
    health = replace(health, withdrawal=Withdrawal(live=switch.live, reason=why), warnings=[*health.warnings, *missed])
    job.history.store_harm(health)
    return health


def _successor(registry: Registry, live: LiveLog, since: datetime) -> tuple[bool, str]:
    """Whether the version before it takes over, and why. What turned against one may have turned against both."""
    if (earlier := next(registry.readable(filter(None, [registry.rollback_target()])), None)) is None:
        return False, "No earlier version is there to go back to."
    if (lift := lift_over_holdback(Published(earlier), live, since.timestamp())) is None:
        return False, f"These rows can't show that version {earlier.version} would beat the holdback."
    shown = "would have beaten" if lift.lower > 0 else "is not shown to beat"
    return lift.lower > 0, f"On these rows version {earlier.version} {shown} the holdback, by {span(lift)}."


def _announced(job: RecurringJob, registry: Registry, health: VersionHealth) -> VersionHealth:
    """Harm is posted once a day while it lasts. A withdrawal whose post failed is posted by a later look."""
    history = job.history
    if health.harm and health.version:
        earlier = history.harm(health.version)
        is_known = earlier and earlier.posted and not health.withdrawal and _day(earlier) == _day(health)
        return _posted(job, history, replace(health, posted=bool(is_known)))
    if job.options.webhook:
        for alarm in filter(None, map(history.harm, registry.withdrawn())):
            if alarm.withdrawal and not alarm.posted:
                _posted(job, history, alarm)
    return health


def _posted(job: RecurringJob, history: History, health: VersionHealth) -> VersionHealth:
    if not health.posted and (address := webhook.resolve_address(job.options.webhook)):
        # These two may quote the log's cells, and a channel has more readers than the log.
        shown = replace(health, audit=[], actions={}, posted=True)
        document = {**shown.to_document(), "name": job.name, "text": f"{job.name}: {health_text(shown)}"}
        health = replace(health, posted=webhook.post(address, document, job.options.webhook_format))
    history.store_harm(health)
    return health


def _day(health: VersionHealth) -> int:
    return datetime.fromisoformat(health.at).toordinal()
