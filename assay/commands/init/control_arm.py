"""The control arm of an experiment. Its logger is a coin, so that arm is what a policy must beat."""

from dataclasses import dataclass

import numpy as np

from assay.audit.log import AuditedLog
from assay.core.names import words_of
from assay.data.actions.names import EMPTY, cells_by_column
from assay.data.schema import LogSchema

_CONTROLS = {"control", "ctrl", "holdout", "placebo", "untreated"}
_FILLERS = {"group", "arm", "cell", "variant", "condition", "global"}
_NOTHINGS = {"no", "not", "none", "nothing", "without", "false", "off", "baseline"}
_TREATMENTS = {"treatment", "treated", "treat", "exposed", "sent", "mailed", "emailed", "discount", "coupon", "promo"}
_ROUNDING = 0.02


@dataclass(frozen=True)
class ControlArm:
    action: str
    is_fixed_split: bool
    """Otherwise the logger may target well, and a policy must beat that too."""
    treatments: tuple[str, ...]
    """The other actions."""


def control_arm(log: AuditedLog, column: str, *, looks_random: bool) -> ControlArm | None:
    """An action that is called a control or, where the split is fixed, the one that stands for doing nothing.

    `column` is the action's, and `looks_random` is said of a log without propensities.
    """
    if log.label is None or log.schema.sequential or len(log.schema.actions) < 2:
        return None
    is_fixed = looks_random or _has_fixed_split(log)
    words = {name: words_of(name) for name in log.schema.actions}
    found = [name for name, own in words.items() if set(own) & _CONTROLS and set(own) <= _CONTROLS | _FILLERS]
    if is_fixed and not found:
        found = [name for name in log.schema.actions if _does_nothing(name, column, log.schema)]
    if len(found) != 1:
        return None
    return ControlArm(found[0], is_fixed, tuple(name for name in log.schema.actions if name not in found))


def _does_nothing(name: str, column: str, schema: LogSchema) -> bool:
    """A 0 may as well be the first of several arms, unless its column is a treatment or one of several."""
    if schema.action_columns:
        return not any(cell for [cell] in cells_by_column(schema.action_columns, [name]).values())
    if name == "0":
        return not _TREATMENTS.isdisjoint(words_of(column))
    return name == EMPTY or not _NOTHINGS.isdisjoint(words_of(name)[:1])


def _has_fixed_split(log: AuditedLog) -> bool:
    """Whether each action has one propensity, or all that are allowed the same."""
    if (propensity := log.propensity) is None:
        return False
    action = log.episodes.action
    usual = np.bincount(action, propensity) / np.bincount(action).clip(min=1)
    even = 1 / log.episodes.states.option_counts[: len(log)]
    return any(np.allclose(propensity, each, rtol=_ROUNDING) for each in (usual[action], even))
