"""Whether the log can value a baseline at all. That needs no model and no candidate, so it is known before training."""

import numpy as np

from assay.core.arrays import Floats, Rows
from assay.core.wording import counted, percent
from assay.data.problem import Problem
from assay.evaluation.baselines import BEST_CONSTANT, BaselinePolicy, constant_baselines, constant_chances
from assay.evaluation.diagnostics.overlap import LEAST_EFFECTIVE_ROWS, MOST_UNSUPPORTED, effective_sample_size
from assay.evaluation.models.support import SupportModel
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.validators.base import LogContext, rows_to_check

_RANGE_MARGIN = 0.05
"""Of the logged range of a continuous action: how far beyond it a model is still trusted."""


def why_unsupported(baseline: BaselinePolicy, context: LogContext) -> str | None:
    """Why the judged rows can't value the baseline, if so."""
    log, episodes = context.setup.log, context.episodes
    if not log.train.rows or (baseline is BEST_CONSTANT and not log.schema.action_space.labels):
        return None
    support = SupportModel(episodes, problem := context.setup.problem(), has_deficit=False)
    if baseline is BEST_CONSTANT:
        constants = constant_baselines(log.whole.load(rows_to_check(log.whole)), log.schema, problem.gaps)
        actions = list(constants)
        found = zip(
            constants.values(), constant_chances(episodes, actions), support.constant_masses(actions), strict=True
        )
        if cause := next(filter(None, (_lack(*each, context) for each in found)), None):
            return f"To beat the best constant action is to beat each. {cause} Or name one action as the baseline."
        return None
    if baseline.policy is None or log.schema.slates:  # which weights a ranking gets is known only later
        return None
    if log.schema.action_space.low:
        return _lack(baseline, None, _beyond_range(baseline.policy, context, problem), context)
    return _lack(baseline, _logged_chance(baseline.policy, context), support.mass(baseline.policy), context)


def _lack(baseline: BaselinePolicy, chance: Floats | None, unsupported: Floats, context: LogContext) -> str | None:
    """`chance` [N] is the baseline's of each logged action, and `unsupported` [N] of those never tried there."""
    cannot = f"The log cannot value {baseline.name}:"
    if (share := context.episodes.mean(unsupported)) > MOST_UNSUPPORTED:
        return (
            f"{cannot} there is no overlap, since {percent(round(share, 2))} of its decisions are ones that the logger "
            "all but never made. Log those actions too."
        )
    if chance is None or not context.holds_all:
        return None
    propensity = context.episodes.propensity
    rows = np.count_nonzero(chance) if propensity is None else effective_sample_size(chance / propensity)
    if rows >= LEAST_EFFECTIVE_ROWS:
        return None
    return (
        f"{cannot} in effect the logger did as it would in {counted(int(rows), 'row')} of the {len(chance):,} that "
        "judge, too few to trust any interval. Log more such rows."
    )


def _logged_chance(policy: Policy, context: LogContext) -> Floats:
    episodes, space = context.episodes, context.setup.log.schema.action_space

    def chance(rows: Rows, states: States) -> Floats:
        return np.asarray(space.probability(policy(states), episodes.action[rows]))

    return by_block(chance, episodes.states.take(slice(len(episodes))))


def _beyond_range(policy: Policy, context: LogContext, problem: Problem) -> Floats:
    space, states = problem.schema.action_space, context.episodes.states.take(slice(len(context.episodes)))
    action = by_block(lambda _, some: space.expected_values(policy(some), some), states)
    margin = _RANGE_MARGIN * np.subtract(space.high, space.low)
    return np.asarray(((action < space.low - margin) | (action > space.high + margin)).any(1), float)
