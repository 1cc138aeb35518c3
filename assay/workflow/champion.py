"""What a candidate is up against: the live version, and the attempts that came before it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from assay.core.config.base import dump_redacted
from assay.core.console import warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import RUN_FILE, SETUP_FILE
from assay.data.setup import SetupData
from assay.publishers.base import Publisher
from assay.publishers.file_system import first_registry, registry_publishers
from assay.registry.attempts import count_attempt, error_share
from assay.registry.clock import now
from assay.registry.history import period_name
from assay.registry.interface import check_same_kind
from assay.registry.owner import Owner
from assay.registry.ownership import check_owner
from assay.registry.registry import Registry
from assay.registry.version import Version
from assay.validators.base import Validator
from assay.validators.beats_live import BeatsLive, why_incomparable
from assay.validators.no_comeback import NoComeback
from assay.validators.no_validation import NoValidation
from assay.workflow.config import RunConfig
from assay.workflow.run_folder.run_record import RunRecord


@dataclass(frozen=True)
class Contest:
    validators: tuple[Validator, ...]
    """The user's, and those that a live version calls for."""
    live: Version | None = None
    error_share: float = 1.0
    """The part of one verdict's error that this attempt may spend."""
    period: datetime | None = None


def open_contest(
    publishers: Sequence[Publisher],
    validators: Sequence[Validator],
    workflow_id: str | None = None,
    period: datetime | None = None,
) -> Contest:
    """Find the live version. Nothing is counted yet."""
    registry = None if _opts_out(validators) else first_registry(publishers)
    live = incumbent(registry, lambda version: version.workflow_id == workflow_id) if registry else None
    added: list[Validator] = []
    if live and not any(type(validator) is BeatsLive for validator in validators):
        added.append(BeatsLive())
    if registry:
        added += _no_comeback(registry, live)
    return Contest((*validators, *added), live, period=period)


def as_attempt(
    contest: Contest,
    publishers: Sequence[Publisher],
    workflow_id: str,
    run_folder: Path | None = None,
    earlier: int = 0,
) -> Contest:
    """Count a verdict, once however often its run is resumed. The policy has made `earlier` attempts already."""
    if _opts_out(contest.validators):
        return contest
    registry, period, attempt = first_registry(publishers), contest.period, 1
    name = f"{workflow_id}/{earlier}" if earlier else workflow_id
    if registry:
        with registry.locked():
            attempt = count_attempt(
                registry.folder, name, contest.live.version if contest.live else None, period or now()
            )
    elif period and run_folder and run_folder.name == period_name(period):  # a tick, which holds its job's folder
        attempt = count_attempt(run_folder.parent, name, None, period)
    if run_folder:
        attempt = max(attempt, 1 + earlier + RunRecord.load(run_folder / RUN_FILE).earlier_verdicts)
    return replace(contest, error_share=error_share(attempt))


def check_contest(config: RunConfig, setup: SetupData) -> None:
    """Refuse before training what the registry or `BeatsLive` would refuse after it."""
    publishers = registry_publishers(config.publisher)
    for publisher in publishers:
        try:
            publisher.registry.check_writable()
        except ConfigError as error:
            if publisher is publishers[0]:
                raise
            warn(str(error))
    for publisher in publishers:
        # A mirror that is damaged or out of reach fails alone, when its turn comes.
        with suppress(*(() if publisher is publishers[0] else (DataError, OSError))):
            registry = publisher.registry
            claimant = Owner.of(dump_redacted(config), publisher.job, registry.folder, setup.log.fingerprint)
            check_owner(registry, claimant)
            if served := registry.live():
                check_same_kind(served, setup.log.schema, registry.name)
    live = publishers[0].registry.live() if publishers and not _opts_out(config.validator) else None
    if live and (obstacle := why_incomparable(live, setup)):
        raise ConfigError(obstacle)


def live_split_key(publishers: Sequence[Publisher]) -> tuple[str, ...]:
    """The columns that placed the live version's rows in their splits."""
    with suppress(DataError):  # `check_contest` says what is wrong
        if (registry := first_registry(publishers)) and (live := registry.live()):
            return tuple(SetupData.load(live.folder / SETUP_FILE).log.split_rule.key)
    return ()


def _opts_out(validators: Sequence[Validator]) -> bool:
    return any(type(validator) is NoValidation for validator in validators)


def incumbent(registry: Registry, is_own: Callable[[Version], bool]) -> Version | None:
    """The live version or, where the run that asks has published it already, the one before it."""
    live = registry.live()
    if live and is_own(live):
        return registry.version(live.parent) if live.parent in registry.numbers() else None
    return live


def _no_comeback(registry: Registry, live: Version | None) -> list[Validator]:
    journal, withdrawn = registry.journal(), {each: registry.policy_path(each) for each in registry.withdrawn()}
    damaged = frozenset(number for change in journal.changes for number in change.damaged)
    return [NoComeback(live=live, withdrawn=withdrawn, withdrawn_damaged=damaged)] if withdrawn else []
