"""What the commands do for each kind of action. This is the one place in the package that chooses by kind."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from assay.commands.init.names import QUANTITIES, has_word
from assay.commands.init.profile import Profile, SampledColumn
from assay.core.arrays import Flags, Floats, Integers
from assay.core.errors import DataError
from assay.core.wording import figure, percent
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import ActionKind

_MOST_DISCRETE_NUMBERS = 20
_MOST_COMBINATIONS = 100
_KERNEL_WEIGHT = 4.0
"""About the mean square of a kernel's weights, for each of an action's numbers, for a policy near the logger."""


class KindCommands:
    """The defaults are for a choice among `States.allowed`."""

    proposed_managers: ClassVar[tuple[str, str]]
    """What `init` proposes for single decisions, and for episodes."""
    propensity: ClassVar[str] = "probability"
    """What `action_probability` holds."""
    can_be_mixed: ClassVar[bool] = True
    """Whether a mixture of policies can be served, as `cross_fit` needs."""

    def mean_weight(self, sample: Episodes) -> float:
        """One over the propensity, averaged over the allowed actions."""
        if sample.propensity is None:
            return float(sample.states.option_counts.mean())
        weights = 1 / sample.propensity
        weights = np.minimum(weights, np.quantile(weights, 0.99))
        return float(np.square(weights).sum() / weights.sum())

    def propensity_warnings(self, sample: Episodes, schema: LogSchema) -> Iterator[str]:
        if not schema.has_propensities:
            yield (
                "The log has no propensities. They will be estimated, which assumes that the features hold all that "
                "the logger saw. Log each action's probability as action_probability, or state a traffic_split."
            )
        elif len(sample) and sample.propensity is not None:
            offered = sample.states.option_counts[: len(sample)]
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

    def unweighted_reason(self, has_propensities: bool) -> str | None:
        """Why a proposed config would be judged without logged propensities, if so."""
        remedy = "If one is, name it as action_probability."
        return None if has_propensities else f"No column looks like the logged action's {self.propensity}. {remedy}"


class DiscreteCommands(KindCommands):
    proposed_managers = ("ContextualBandit", "DiscreteDQN")

    def action_labels(self, actions: NDArray[Any]) -> Integers:
        return np.unique(actions, return_inverse=True)[1]


class CandidateCommands(KindCommands):
    proposed_managers = ("ParametricDQN", "ParametricDQN")


class ItemCommands(KindCommands):
    proposed_managers = ("ContextualBandit", "ParametricDQN")


class SlateCommands(KindCommands):
    proposed_managers = ("SlateRanker", "SlateRanker")

    def mean_weight(self, sample: Episodes) -> float:
        """Where places are judged one by one, it is that of a single item."""
        return super().mean_weight(_by_item(sample))

    def propensity_warnings(self, sample: Episodes, schema: LogSchema) -> Iterator[str]:
        return super().propensity_warnings(_by_item(sample), schema)


def _by_item(slates: Episodes) -> Episodes:
    """Only as far as its states, rewards and propensities go."""
    slate, place = np.nonzero(slates.action >= 0)
    propensity = np.asarray(slates.propensity)[slate, place]
    return replace(slates, states=slates.states.take(slate), reward=slates.reward[slate], propensity=propensity)


class ContinuousCommands(KindCommands):
    can_be_mixed = False
    proposed_managers = ("IQL", "IQL")
    propensity = "density"

    def mean_weight(self, sample: Episodes) -> float:
        """Without a density there are no importance weights."""
        return 1.0 if sample.propensity is None else float(_KERNEL_WEIGHT ** sample.action.shape[1])

    def propensity_warnings(self, sample: Episodes, schema: LogSchema) -> Iterator[str]:
        return iter(())

    def could_be_propensity(self, values: Floats) -> Flags:
        return values > 0

    def could_be_percent(self, present: Floats) -> bool:
        return False


COMMANDS_BY_KIND: dict[ActionKind, KindCommands] = {
    "discrete": DiscreteCommands(),
    "continuous": ContinuousCommands(),
    "parametric": CandidateCommands(),
    "items": ItemCommands(),
    "slates": SlateCommands(),
}


def guess_kind(actions: Sequence[SampledColumn], possible: SampledColumn | None, profile: Profile) -> ActionKind:
    """For `init`, where no manager says which kind it takes."""
    action, *others = actions
    if possible:
        return "parametric" if possible.lists_candidates else "discrete"
    if any(column.kind in ("vector", "map") for column in actions):
        return "continuous"
    if others:
        are_levels = all(column.distinct <= _MOST_DISCRETE_NUMBERS or not column.is_number for column in actions)
        return "discrete" if are_levels and profile.distinct(*actions) <= _MOST_COMBINATIONS else "continuous"
    if action.distinct <= _MOST_DISCRETE_NUMBERS:
        return "discrete"
    if cause := profile.misreading(action):
        raise DataError(cause)
    is_quantity = action.is_number and (not action.is_whole or has_word(action.name, QUANTITIES))
    return "continuous" if is_quantity else "discrete"
