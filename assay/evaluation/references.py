"""Simple policies that put a lift in proportion."""

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.evaluation.evidence import Evidence
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_PROBE_ROWS = 1000
_NEARLY_UNIFORM = 0.15


def always(action: int) -> Policy:
    """Where the action is forbidden, any allowed one at random."""

    def decide(states: States) -> Decisions:
        only = np.arange(states.allowed.shape[1]) == action
        return Decisions(probabilities=_uniform(np.where(states.allowed[:, [action]], only, states.allowed)))

    return decide


def calmer_logger(evidence: Evidence, policy: Policy) -> Policy | None:
    """The logger's favourite actions, with only as much exploration as `policy` has.

    None where that is no less than the logger's, or where the logger has no favourites.
    """
    episodes = evidence.judged.episodes
    if not evidence.continuous:
        relative = evidence.propensities(evidence.judged) * episodes.states.allowed[: len(episodes)].sum(1)
        if np.abs(relative - 1).mean() < _NEARLY_UNIFORM:
            return None
    probe = episodes.states.take(slice(None, None, max(len(episodes) // _PROBE_ROWS, 1)))
    logger = evidence.behaviour
    exploration = _exploration(policy(probe), probe)
    if exploration >= _exploration(logger(probe), probe):
        return None

    def decide(states: States) -> Decisions:
        usual = logger(states)
        if usual.probabilities is None:
            return Decisions(action=usual.action, spread=np.full(len(states), exploration))
        favourite = np.arange(states.allowed.shape[1]) == usual.probabilities.argmax(1)[:, None]
        return Decisions(probabilities=(1 - exploration) * favourite + exploration * _uniform(states.allowed))

    return decide


def _exploration(decisions: Decisions, states: States) -> float:
    """The mean spread; or the chance of a random action that would leave the favourite as often."""
    if decisions.probabilities is None:
        return 0.0 if decisions.spread is None else float(decisions.spread.mean())
    most = (1 - 1 / states.allowed.sum(1)).mean()
    return float((1 - decisions.probabilities.max(1)).mean() / most) if most else 0.0


def _uniform(allowed: Flags) -> Floats:
    return allowed / allowed.sum(1, keepdims=True).clip(min=1)
