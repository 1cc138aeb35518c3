"""What other policies would have earned on the live version's single decisions, and how it decided itself."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from assay.core.arrays import Floats, Rows
from assay.core.config.base import parse
from assay.core.errors import AssayError
from assay.core.results.evaluation import Interval
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.evaluation.baselines import AMOUNT_SEPARATOR, with_columns_in_states
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.monitoring.published import Published
from assay.monitoring.returns import OTHER, SERVED, Allocation, of_decisions
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.registry.health import ActionMix, PromisedLift
from assay.validators.baselines.config import BaselineConfig, baseline_on

_MOST_UNSUPPORTED = 0.1


def lift_of_arm(
    arm: int, policy: Policy, published: Published, episodes: Episodes, assigned: Allocation, schema: LogSchema
) -> Interval | None:
    """Over `policy`, by self-normalised importance sampling on both arms. None where the rows can't value it."""
    if (ratio := _importance_weights(policy, episodes, schema)) is None:
        return None
    returns, is_own = of_decisions(episodes, assigned), assigned.arm != OTHER
    own, other = returns.of(arm), replace(returns, weight=episodes.row_weight * ratio)[is_own & (ratio > 0)]
    if min(own.units, other.units) < LEAST_UNITS:
        return None
    # The weights have a mean of 1, unless the policy does what the log never could.
    if ratio[is_own].mean() + 3 * ratio[is_own].std() / np.sqrt(is_own.sum()) < 1 - _MOST_UNSUPPORTED:
        return None
    units = returns.unit.max() + 1
    return (own.mean(published.rewards, units) - other.mean(published.rewards, units)).interval(0.95)


def _importance_weights(policy: Policy, episodes: Episodes, schema: LogSchema) -> Floats | None:
    space = schema.action_space
    if episodes.places or (logged := space.logged_probability(episodes.propensity)) is None:
        return None

    def chances(rows: Rows, states: States) -> Floats:
        chance = space.probability(policy(states), episodes.action[rows])
        return np.zeros(len(states)) if chance is None else chance

    return by_block(chances, episodes.states.take(slice(len(episodes)))) / logged


def lift_over_baseline(
    published: Published, episodes: Episodes, assigned: Allocation, schema: LogSchema
) -> PromisedLift | None:
    """Over the one that it was judged against, if that was not the logger."""
    config = next((gate["baseline"] for gate in published.gates if gate.get("baseline", "logged") != "logged"), None)
    if config is None or not (evaluation := published.output.evaluation) or "baseline" not in evaluation.lifts:
        return None
    if evaluation.baseline and evaluation.baseline.share < 1:  # it was cut down to a budget that may have changed
        return None
    if config == "best_constant" and (best := evaluation.best_constant_action):
        config = {"action": best.action if schema.action_space.labels else best.action.split(AMOUNT_SEPARATOR)}
    with suppress(AssayError):  # today's log may lack the baseline's action, or a column of its rule
        baseline = baseline_on(schema, parse(BaselineConfig, config))
        episodes = with_columns_in_states(episodes, episodes.columns)
        if baseline.policy and (lift := lift_of_arm(SERVED, baseline.policy, published, episodes, assigned, schema)):
            return PromisedLift(baseline=baseline.name, promised=evaluation.lifts["baseline"], earned=lift)
    return None


def action_mix(policy: Policy, served: Episodes, schema: LogSchema) -> dict[str, ActionMix]:
    space = schema.action_space

    def both(rows: Rows, states: States) -> Floats:
        decisions = space.certain(served.action[rows], states), policy(states)
        return np.stack([space.expected_values(each, states) for each in decisions], -1)

    means = np.average(by_block(both, served.states.take(slice(len(served)))), 0, served.row_weight)
    return {name: ActionMix(*pair) for name, pair in zip(space.names, means.tolist(), strict=True)}
