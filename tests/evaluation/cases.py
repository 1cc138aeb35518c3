"""Episodes built by hand, and evaluators for them."""

import numpy as np

from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.evaluation.evaluator import Evaluator
from assay.features.identify import identify_features
from assay.features.options import PreprocessingOptions
from assay.policy.policy import Decisions
from assay.policy.states import States


def episodes_of(reward, action=0, propensity=0.5, x=0.0, length=1, ended=True):
    """Episodes of one `length`, with two actions and the feature `x`."""
    rows = np.arange(len(reward))
    last, count = rows % length == length - 1, len(rows) // length
    return Episodes(
        states=States({"x": np.full(len(rows), x, float)}, {}, np.ones((len(rows), 2), bool)),
        action=np.full(len(rows), action, int),
        propensity=None if propensity is None else np.full(len(rows), propensity, float),
        reward=np.array(reward, float),
        terminal=last & ended,
        next_state=np.where(last, -1, rows + 1),
        elapsed=np.ones(len(rows)),
        episode=rows // length,
        unit=np.arange(count),
        is_start=np.ones(count, bool),
    )


def problem_of(episodes, schema=None):
    schema = schema or LogSchema(
        kind="discrete",
        actions=["a", "b"],
        numeric=["x"],
        categorical=[],
        has_propensities=episodes.propensity is not None,
        sequential=bool((episodes.next_state >= 0).any()),
    )
    states, reward = episodes.states, episodes.reward
    normalization = {"state": identify_features(states.numeric, states.categorical, PreprocessingOptions())}
    if states.candidates is not None:
        columns = dict(zip(schema.actions, states.candidates[states.allowed].T, strict=True))
        normalization["action"] = identify_features(columns, {}, PreprocessingOptions(max_unique_enum_values=0))
    return Problem(
        schema=schema,
        normalization=normalization,
        rows=len(episodes),
        reward_low=reward.min(),
        reward_high=reward.max(),
        reward_mean=reward.mean(),
        reward_mean_absolute=np.abs(reward).mean(),
        reward_deviation=reward.std(),
        terminal_share=episodes.terminal.mean(),
    )


def evaluator_of(episodes, gamma=0.0, schema=None, **more):
    return Evaluator(episodes, problem_of(episodes, schema), gamma, **more)


def simulated(simulator, count, seed=0):
    return evaluator_of(simulator.episodes(count, seed), simulator.gamma, simulator.schema)


def takes_b(chance):
    """A policy that takes the second action with a `chance`: a number, or a function of `x`."""

    def decide(states):
        x = states.numeric["x"]
        second = np.full(len(x), chance(x) if callable(chance) else chance, float)
        return Decisions(probabilities=np.c_[1 - second, second])

    return decide


def holds(interval, value):
    return interval.lower <= value <= interval.upper


def primary(evaluation):
    return evaluation.estimates[evaluation.primary]


def shows_lift(evaluator, policy):
    comparison = evaluator.compare(policy)
    return comparison.lift(0.95).lower > 0 and not comparison.doubts


def said(evaluation):
    return " ".join(evaluation.warnings)
