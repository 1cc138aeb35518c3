"""What a candidate is up against: the live version, and the attempts that came before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from assay.core.console import warn
from assay.core.errors import ConfigError
from assay.core.run_files import SETUP_FILE
from assay.data.setup import SetupData
from assay.features.normalization import STATE
from assay.publishers.base import Publisher
from assay.publishers.file_system import first_registry
from assay.registry.attempts import count_attempt, error_share
from assay.registry.clock import now
from assay.registry.registry import Registry
from assay.registry.version import Version
from assay.validators.base import Validator
from assay.validators.beats_live import BeatsLive, why_incomparable
from assay.validators.no_comeback import NoComeback
from assay.validators.no_validation import NoValidation
from assay.workflow.config import RunConfig, require_registry


@dataclass(frozen=True)
class Contest:
    live: Version | None
    error_share: float
    """The part of one verdict's error that this attempt may spend."""
    validators: tuple[Validator, ...]
    """The user's, and those that a live version calls for."""


def open_contest(
    publishers: Sequence[Publisher],
    validators: Sequence[Validator],
    workflow_id: str,
    period: datetime | None,
    run_folder: Path | None = None,
) -> Contest:
    """Find the live version and count this run's attempt on it, once however often the run is resumed."""
    registry = _guarded_registry(publishers, validators)
    if registry is None:
        return Contest(None, 1.0, tuple(validators))
    live = registry.live()
    attempt = count_attempt(registry, workflow_id, live.version if live else None, period or now())
    added: list[Validator] = []
    if live and not any(type(validator) is BeatsLive for validator in validators):
        added.append(BeatsLive())
    if live and (withdrawn := registry.versions("rolled_back")):
        added.append(NoComeback(live=live, withdrawn=tuple(withdrawn)))
    return Contest(live, error_share(attempt), (*validators, *added))


def check_split_is_fair(
    publishers: Sequence[Publisher], validators: Sequence[Validator], setup: SetupData, warm_start: SetupData | None
) -> None:
    """Refuse before training what `BeatsLive` would refuse after it, and warn of what neither can see."""
    registry = _guarded_registry(publishers, validators)
    live = registry.live() if registry else None
    if live and (obstacle := why_incomparable(live, setup)):
        raise ConfigError(obstacle)
    earlier = filter(None, [warm_start, SetupData.load(live.folder / SETUP_FILE) if live else None])
    if any(other.log.fingerprint != setup.log.fingerprint for other in earlier):
        _warn_of_shifting_rows(setup)


def _warn_of_shifting_rows(setup: SetupData) -> None:
    """Rows that nothing tells apart are dealt to the splits by number, and new ones renumber them."""
    log, features = setup.log, setup.normalization_data_map[STATE].features.values()
    told_apart = log.summary.role_columns.keys() & {"mdp_id", "unit_id", "timestamp"}
    often_alike = all(spec.feature_type in ("ENUM", "BINARY") for spec in features)
    if often_alike and not told_apart and log.split_rule.by == "hash":
        warn(
            "Many rows are alike and have no id or timestamp, so some that the earlier policy was trained on may now "
            "be in the test split, which flatters it. Log an mdp_id or a timestamp."
        )


warn_without_registry = require_registry


def _guarded_registry(publishers: Sequence[Publisher], validators: Sequence[Validator]) -> Registry | None:
    opted_out = any(isinstance(validator, NoValidation) for validator in validators)
    return None if opted_out else first_registry(publishers)


def check_contest(config: RunConfig, setup: SetupData, warm_start: SetupData | None) -> None:
    check_split_is_fair(config.publisher, config.validator, setup, warm_start)
