"""What the commands do for each kind of action. This is the one place in the package that chooses by kind."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from assay.commands.init.names import QUANTITIES, has_word
from assay.commands.init.profile import Profile, SampledColumn
from assay.core.arrays import Flags, Floats, Integers
from assay.core.config.base import parse
from assay.core.config.fields import Name
from assay.core.errors import ConfigError, DataError, suggest
from assay.core.wording import figure, percent
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import ActionKind, Actions

_MOST_DISCRETE_NUMBERS = 20


class KindCommands(ABC):
    """The defaults are for a choice among `States.allowed`. `flag` is `--action` or `--rule`, for messages."""

    proposed_managers: ClassVar[tuple[str, str]]
    """What `init` proposes for single decisions, and for episodes."""

    @abstractmethod
    def check_rule(self, count: int, schema: LogSchema, flag: str) -> None:
        """Refuse a rule of `count` expressions, unless they make one action."""

    def rule_actions(self, answers: list[NDArray[Any]], schema: LogSchema, flag: str) -> Actions:
        """From the [S] values of each of a rule's expressions."""
        distinct, of_row = np.unique(answers[0], return_inverse=True)
        return np.array([_position(value, schema.actions, flag) for value in distinct.tolist()], int)[of_row]

    def mean_weight(self, sample: Episodes) -> float:
        """One over the propensity, averaged over the allowed actions."""
        if sample.propensity is None:
            return float(sample.states.allowed.sum(1).mean())
        weights = 1 / sample.propensity
        weights = np.minimum(weights, np.quantile(weights, 0.99))
        return float(np.square(weights).sum() / weights.sum())

    def propensity_warnings(self, sample: Episodes, schema: LogSchema) -> Iterator[str]:
        if not schema.has_propensities:
            yield (
                "The log has no propensities. They will be estimated, which assumes that the features hold all that "
                "the logger saw. Log each action's probability as action_probability."
            )
        elif len(sample) and sample.propensity is not None:
            offered = sample.states.allowed[: len(sample)].sum(1)
            if (tiny := sample.propensity * offered < 0.01).any():
                yield (
                    f"Thin coverage: in {percent(tiny.mean())} of rows the propensity is under a hundredth of an even "
                    f"chance, down to {figure(sample.propensity.min())}. A few such rows can dominate an estimate."
                )

    def action_labels(self, actions: NDArray[Any]) -> Integers | None:
        """[N], counted from 0, where an action means the same in every row. `init` tests columns against them."""
        return None

    def could_be_propensity(self, values: Floats) -> Flags:
        return (values > 0) & (values <= 1)

    def could_be_percent(self, present: Floats) -> bool:
        """Whether these could be propensities in percent."""
        return bool(present.size and present.min() > 0 and 1 < present.max() <= 100)

    def holds_propensities(self, values: NDArray[Any]) -> bool:
        """Of the column that looks most like them."""
        return True

    def unweighted_reason(self, has_propensities: bool) -> str | None:
        """Why a proposed config would be judged without logged propensities, if so."""
        remedy = "If one is, name it as action_probability."
        return None if has_propensities else f"No column looks like the logged action's probability. {remedy}"


class DiscreteCommands(KindCommands):
    proposed_managers = ("ContextualBandit", "DiscreteDQN")

    def action_labels(self, actions: NDArray[Any]) -> Integers:
        return np.unique(actions, return_inverse=True)[1]

    def check_rule(self, count: int, schema: LogSchema, flag: str) -> None:
        if count > 1:
            raise ConfigError(f"Give {flag} once: one policy is judged at a time.")


class CandidateCommands(KindCommands):
    proposed_managers = ("ParametricDQN", "ParametricDQN")

    def check_rule(self, count: int, schema: LogSchema, flag: str) -> None:
        raise ConfigError(f"{flag} names an action, and this log's candidates differ by row. Judge a --policy file.")


class ContinuousCommands(KindCommands):
    proposed_managers = ("IQL", "IQL")

    def check_rule(self, count: int, schema: LogSchema, flag: str) -> None:
        if count != len(schema.actions):
            columns = ", ".join(schema.actions)
            raise ConfigError(f"Give {flag} once for each of the action's columns, in order: {columns}.")

    def rule_actions(self, answers: list[NDArray[Any]], schema: LogSchema, flag: str) -> Actions:
        for values in answers:
            if values.dtype.kind not in "iuf":
                raise ConfigError(f"{flag} gives '{values[0]}', and this log's actions are continuous. Give a number.")
            if not np.isfinite(values).all():
                raise _no_answer(flag)
        return np.stack(answers, axis=1).astype(float)

    def mean_weight(self, sample: Episodes) -> float:
        """No estimate of a continuous action has importance weights."""
        return 1.0

    def propensity_warnings(self, sample: Episodes, schema: LogSchema) -> Iterator[str]:
        return iter(())

    def could_be_propensity(self, values: Floats) -> Flags:
        return values > 0

    def could_be_percent(self, present: Floats) -> bool:
        return False

    def holds_propensities(self, values: NDArray[Any]) -> bool:
        """Logs often hold a 1 where no density was known."""
        return not (values == 1).all()

    def unweighted_reason(self, has_propensities: bool) -> str:
        return "Continuous actions are judged without propensities."


COMMANDS_BY_KIND: dict[ActionKind, KindCommands] = {
    "discrete": DiscreteCommands(),
    "continuous": ContinuousCommands(),
    "parametric": CandidateCommands(),
}


def guess_kind(actions: Sequence[SampledColumn], possible: SampledColumn | None, profile: Profile) -> ActionKind:
    """For `init`, where no manager says which kind it takes."""
    action, *others = actions
    if possible:
        return "parametric" if possible.lists_candidates else "discrete"
    if others or action.kind in ("vector", "map"):
        return "continuous"
    if action.distinct <= _MOST_DISCRETE_NUMBERS:
        return "discrete"
    if cause := profile.misreading(action):
        raise DataError(cause)
    is_quantity = action.is_number and (not action.is_whole or has_word(action.name, QUANTITIES))
    return "continuous" if is_quantity else "discrete"


def _position(value: object, actions: list[str], flag: str) -> int:
    if value == "" or (isinstance(value, float) and math.isnan(value)):
        raise _no_answer(flag)
    if (name := parse(Name, value)) not in actions:
        raise ConfigError(f"{flag} gives the action '{name}', which the log never holds. {suggest(name, actions)}")
    return actions.index(name)


def _no_answer(flag: str) -> ConfigError:
    return ConfigError(f"{flag} gives no action for some rows. End a CASE with ELSE, and coalesce what can be missing.")
