"""Logs of a dose that was drawn with noise. The reward is best at a dose of `2 + x`."""

from dataclasses import replace

import numpy as np
from scipy.stats import norm

from assay.data.schema import LogSchema
from assay.policy.policy import Decisions
from tests.evaluation.cases import episodes_of


def doses(rows=3000, numbers=1, uniform=False, hidden=0.0, limits=(-np.inf, np.inf), length=1, seed=0):
    """The logger gives `1 + x` and noise of deviation 1, and `hidden` times something that also adds to the reward."""
    rng = np.random.default_rng(seed)
    x, mood = rng.uniform(-1, 1, rows), rng.choice([-1.0, 1.0], rows)
    noise = rng.uniform(-(3**0.5), 3**0.5, (rows, numbers)) if uniform else rng.normal(size=(rows, numbers))
    density = np.full(rows, 12 ** (-numbers / 2)) if uniform else norm.pdf(noise).prod(1)
    action = ((1 + x + hidden * mood)[:, None] + noise).clip(*limits)
    reward = earned(action, x) + 4 * hidden * mood + 0.3 * rng.normal(size=rows)
    episodes = episodes_of(reward, propensity=density, x=x, length=length)
    return replace(episodes, action=action, states=replace(episodes.states, allowed=np.zeros((rows, 0), bool)))


def earned(action, x):
    return -np.abs(action - 2 - x[:, None]).mean(1)


def schema_of(episodes):
    return LogSchema(
        kind="continuous",
        actions=[f"dose_{number}" for number in range(episodes.action.shape[1])],
        numeric=["x"],
        categorical=[],
        has_propensities=True,
        sequential=episodes.count < len(episodes),
        action_low=episodes.action.min(0).tolist(),
        action_high=episodes.action.max(0).tolist(),
    )


def gives(level, slope=1.0, spread=None, numbers=1):
    def decide(states):
        x = states.numeric["x"]
        noise = None if spread is None else np.full(len(x), spread)
        return Decisions(action=np.tile((level + slope * x)[:, None], numbers), spread=noise)

    return decide
