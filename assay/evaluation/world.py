"""The learned model as an estimator, and the test that it must pass to have a say."""

import math
from dataclasses import dataclass, replace

import numpy as np

from assay.core.wording import figure
from assay.evaluation.dynamics import Dynamics
from assay.evaluation.intervals import Doubt, Valuation
from assay.evaluation.outcomes import Outcomes
from assay.evaluation.rollouts import MOST_STEPS, roll_out
from assay.evaluation.sample import Sample
from assay.features.states import Flags
from assay.serving.policy import Policy

_MOST_DECISIONS = 60_000
"""For each member, in one valuation."""
_DECISIONS_A_LOGGED_ROW = 8
_ROLLOUTS = (16, 600)
_QUICK_SHARE = 0.3
_REST, _QUICK_REST = 0.03, 0.08
_STANDARD_ERRORS = 3.0
_TOLERANCE = 0.05
_MOST_PERSISTENT_ERROR = 0.1


@dataclass(frozen=True)
class Played:
    valuation: Valuation
    escape: float
    """The discounted chance that an episode passes the fence."""


@dataclass(frozen=True)
class World:
    dynamics: Dynamics
    outcomes: Outcomes
    sample: Sample
    seed: int
    roughness: float
    """From 0 to 1: how much of a full training the model went without, for want of rows."""
    logged: float | None = None
    """The value that it gives the logger."""
    allowance: float = 0.0
    """How far the model misses the logger's value."""
    fault: str | None = None
    """Why it has no say."""

    def tested(self, logger: Policy, logged: Valuation, scale: float) -> "World":
        """Plays a fitted copy of the `logger`, which must earn what the log says. `scale` is a return's size."""
        found = self.play(logger).valuation
        gap = found.mean() - logged.mean()
        fault = None
        if abs(gap.value) > max(_STANDARD_ERRORS * gap.standard_error, _TOLERANCE * scale):
            fault = f"it gives the logging policy {figure(found.value)}, and the log shows {figure(logged.value)}"
        elif self.dynamics.persistent_error > _MOST_PERSISTENT_ERROR:
            fault = "its errors last from step to step, as they do where the features hide part of the state"
        return replace(self, logged=found.value, allowance=abs(gap.value), fault=fault)

    def play(self, policy: Policy, among: Flags | None = None, quick: bool = False) -> Played:
        """From the starts of the episodes `among` [E]; by default of all."""
        episodes = self.sample.episodes
        eligible = np.flatnonzero(episodes.is_start if among is None else episodes.is_start & among)
        chosen = np.resize(np.random.default_rng(self.seed).permutation(eligible), self._count(quick))
        rows, rest = episodes.first_row[chosen], _QUICK_REST if quick else _REST
        found = roll_out(policy, self.dynamics, self.outcomes, self.sample, rows, rest, self.seed)
        escape, seen = float(found.escape.mean()), self.outcomes.seen
        # Past the fence the model only guesses. The interval reaches the worst future and the best, and the value
        # takes the middle between the worst and the guess.
        worst, guess = found.escape * seen.low, found.outside.mean()
        beyond = (worst + np.maximum(found.outside, worst)) / 2
        returns = found.inside + beyond
        slack = np.array([beyond.mean() - worst.mean(), max(escape * seen.high, guess) - beyond.mean()])
        if self.logged is not None:
            # A model that has seen little blurs what actions do, and so understates how far policies differ.
            lift = returns.mean() - self.logged
            slack += self.roughness * np.maximum([-lift, lift], 0)
        members = returns.mean(1) - returns.mean()
        totals, starts = (np.bincount(chosen, each, episodes.count) for each in (returns.mean(0), np.ones(len(chosen))))
        # A model can't tell a chance of ending of 0 from one of once in all its rows.
        at_stake = returns.mean() * found.decisions.mean() / len(self.outcomes.sample.episodes) * self.outcomes.can_end
        doubt = Doubt(
            members=members, allowance=self.allowance, surprise=np.maximum([at_stake, -at_stake], 0), slack=slack
        )
        return Played(Valuation(totals.astype(float), starts.astype(float), episodes.unit, doubt), escape)

    def _count(self, quick: bool) -> int:
        """Fewer rollouts where they are long, or where a small log leaves the model too rough to deserve many."""
        gamma = self.sample.gamma
        steps = min(math.log(_REST, gamma), MOST_STEPS) if gamma < 1 else MOST_STEPS
        decisions = min(_MOST_DECISIONS, _DECISIONS_A_LOGGED_ROW * len(self.sample.episodes))
        return int(np.clip(decisions / steps, *_ROLLOUTS) * (_QUICK_SHARE if quick else 1))
