"""The model-based estimator: the mean return of the policy in a learned model (Zhang et al., 2021).

It averages over simulated episodes and not over logged rows, so it is the one estimator that gives no `terms`. It can
be primary only once the model is validated.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.core.weights import in_proportion
from assay.core.wording import figure
from assay.evaluation.diagnostics.residual_test import ResidualTest
from assay.evaluation.models.dynamics import Dynamics
from assay.evaluation.models.ensemble import gather
from assay.evaluation.models.history import HistorySupport
from assay.evaluation.models.returns import ReturnModel
from assay.evaluation.models.simulation import MOST_STEPS, roll_out
from assay.evaluation.samples.sample import Sample
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate
from assay.policy.policy import Policy

_MOST_DECISIONS = 60_000
"""For each member, in one estimate."""
_DECISIONS_A_LOGGED_ROW = 8
_ROLLOUTS = (16, 600)
_QUICK_SHARE = 0.3
_REST, _QUICK_REST = 0.03, 0.08

_EQUIVALENCE_MARGIN = 0.25
"""Of a return's size: the most that a validated model may miss by. What it does miss widens the interval."""
_STANDARD_ERRORS = 3.0
_LOGGER_TOLERANCE = 0.05
_MOST_PERSISTENT_ERROR = 0.1
_MOST_OUT_OF_SUPPORT = 0.25


@dataclass(frozen=True)
class RolloutEstimate:
    estimate: PerEpisodeEstimate
    out_of_support_rate: float
    """The discounted chance that an episode leaves the states, or the histories, that the log shows."""
    decisions: float
    """Their discounted number."""


@dataclass(frozen=True)
class ModelBasedEstimator:
    name: ClassVar[str] = "rollouts"

    dynamics: Dynamics
    returns: ReturnModel
    history: HistorySupport
    sample: Sample
    """The judged rows."""
    seed: int
    logger_error: float = 0.0
    """By how much the model misses the logger's value, beyond the error of that comparison."""
    fault: str | None = None
    """Why it is valid for no policy."""

    def tested(self, logger: Policy, logged: PerEpisodeEstimate) -> "ModelBasedEstimator":
        """Plays a fitted copy of the `logger`, which must earn what the log says. That is necessary, and not enough."""
        found = self.play(logger).estimate
        gap = found.mean() - logged.mean()
        fault = None
        if abs(gap.value) > max(_STANDARD_ERRORS * gap.standard_error, _LOGGER_TOLERANCE * self.returns.scale):
            fault = f"it gives the logging policy {figure(found.value)}, and the log shows {figure(logged.value)}"
        elif self.dynamics.persistent_error > _MOST_PERSISTENT_ERROR:
            fault = "its errors last from step to step, as they do where the features hide part of the state"
        return replace(self, logger_error=math.sqrt(max(gap.value**2 - gap.standard_error**2, 0)), fault=fault)

    def validated(self, rolled: RolloutEstimate, ratio: Floats) -> tuple[PerEpisodeEstimate, str | None]:
        """The estimate with the error that the policy's `ratio` [N] shows, and why it can't count, if it can't."""
        value, sample, (reward_error, end_error) = rolled.estimate.value, self.returns.sample, self._residuals
        test = ResidualTest.of(sample, ratio, reward_error - sample.gamma * value * end_error, rolled.decisions)
        # The test and the members' spread measure one error, so the larger counts.
        terms = rolled.estimate.terms
        beyond_members = max(self.logger_error, test.error) ** 2 - np.square(terms.members).mean()
        terms = replace(terms, model_error=math.sqrt(max(beyond_members, 0)))
        terms = terms.with_bias_bounds({"model_bias": test.bias_bound})
        margin, fault = _EQUIVALENCE_MARGIN * max(self.returns.scale, abs(value)), None
        if rolled.out_of_support_rate > _MOST_OUT_OF_SUPPORT:
            fault = "the policy leaves the states, or the runs of actions, that the log shows"
        elif not test.is_within(margin):
            fault = f"the rows in which the logger did as the policy would don't show it to be within {figure(margin)}"
        return replace(rolled.estimate, terms=terms), self.fault or fault

    def play(self, policy: Policy, among: Flags | None = None, quick: bool = False) -> RolloutEstimate:
        """From the starts of the episodes `among` [E]; by default of all."""
        episodes = self.sample.episodes
        eligible = np.flatnonzero(episodes.is_start if among is None else episodes.is_start & among)
        eligible, count = np.random.default_rng(self.seed).permutation(eligible), self._count(quick)
        if episodes.sample_weight is not None:
            eligible = eligible[in_proportion(episodes.sample_weight[eligible], count)]
        chosen = np.resize(eligible, count)
        rows, rest = episodes.first_row[chosen], _QUICK_REST if quick else _REST
        found = roll_out(policy, self.dynamics, self.returns, self.history, self.sample, rows, rest, self.seed)
        out_of_support_rate, decisions = float(found.out_of_support_rate.mean()), float(found.decisions.mean())
        seen = self.returns.seen
        # Out of support the model only guesses. The interval reaches the worst future and the best, and the value
        # takes the middle between the worst and the guess.
        worst, guess = found.out_of_support_rate * seen.low, found.outside.mean()
        beyond = (worst + np.maximum(found.outside, worst)) / 2
        values = found.inside + beyond
        totals, starts = (np.bincount(chosen, each, episodes.count) for each in (values.mean(0), np.ones(len(chosen))))
        # A model can't tell a chance of ending of 0 from one of once in all its rows.
        at_stake = values.mean() * decisions / len(self.returns.sample.episodes) * self.returns.can_end
        effects = self.history.edge_effects(self.returns.sample, self.sample.gamma * values.mean())
        terms = ErrorTerms(
            members=values.mean(1) - values.mean(),
            model_error=self.logger_error,
            rare_event=np.maximum([at_stake, -at_stake], 0),
            bias_bounds={
                "unseen_states": np.array(
                    [beyond.mean() - worst.mean(), max(out_of_support_rate * seen.high, guess) - beyond.mean()]
                ),
                "unseen_history": (effects * found.decisions_past_edges).max(1, initial=abs(found.doubtful.mean())),
            },
        )
        estimate = PerEpisodeEstimate(totals.astype(float), starts.astype(float), episodes.unit, terms)
        return RolloutEstimate(estimate, out_of_support_rate, decisions)

    @cached_property
    def _residuals(self) -> tuple[Floats, Floats]:
        """[N] each: the reward and the end as logged, less what the members that didn't learn from the row expect."""
        sample = self.returns.sample

        def expected(rows: Integers) -> Floats:
            hazard = self.dynamics.hazards(sample, rows)
            reward = self.returns.step_rewards(sample.inputs(rows, gather(sample.codes, rows)), hazard.ravel())
            return np.stack([reward.reshape(hazard.shape), hazard], 2)

        reward, hazard = sample.cross_fitted(expected).T
        return sample.episodes.reward - reward, np.where(sample.cut_off, 0, sample.episodes.terminal - hazard)

    def _count(self, quick: bool) -> int:
        """Fewer rollouts where they are long, or where a small log leaves the model too rough to deserve many."""
        gamma = self.sample.gamma
        steps = min(math.log(_REST, gamma), MOST_STEPS) if gamma < 1 else MOST_STEPS
        decisions = min(_MOST_DECISIONS, _DECISIONS_A_LOGGED_ROW * len(self.sample.episodes))
        return int(np.clip(decisions / steps, *_ROLLOUTS) * (_QUICK_SHARE if quick else 1))
