"""The episodes that judge a policy, those that only help to fit models, and the models that no reward enters."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.data.support import CERTAIN
from assay.evaluation.behaviour import ContinuousBehaviour, DiscreteBehaviour
from assay.evaluation.choices import Choices, blocks
from assay.evaluation.columns import stepping_levels
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.dynamics import Dynamics, fit_dynamics
from assay.evaluation.encoding import Encoder, Memory
from assay.evaluation.models.ensemble import hold_out_halves
from assay.evaluation.models.history import History
from assay.evaluation.models.support import unsupported_actions
from assay.evaluation.sample import Sample, joined
from assay.features.normalization import STATE
from assay.policy.policy import Policy

_ROWS_THAT_SHOW_AN_ACTION = 100
_MOST_STABILIZED_WEIGHT = 10.0
_MISFIT_OF_A_LOGGER = 0.05
"""The variance of stabilized weights that a smooth fit to a logger with sharp edges may leave."""


class Evidence:
    """Three nested samples, in which a row is always held out from the same members.

    `judged` gives every estimate its rows and its interval. `unseen` adds the `support`, on which the policy was not
    trained either: a model that speaks alone learns from these. `everything` adds what the policy was `trained_on`,
    for models whose errors can't favour the policy.
    """

    def __init__(
        self,
        episodes: Episodes,
        problem: Problem,
        gamma: float,
        seed: int,
        support: Episodes | None = None,
        trained_on: Episodes | None = None,
        has_deficit: bool = False,
    ) -> None:
        """With `has_deficit`, the audit has shown that some action had no chance in rows that nothing marks."""
        self.problem, self.seed, self._has_deficit = problem, seed, has_deficit
        self.sequential = gamma > 0 and problem.schema.sequential
        self.continuous = problem.schema.kind == "continuous"
        self.estimates_propensities = episodes.propensity is None and not self.continuous
        if not episodes.is_start.any():
            episodes = replace(episodes, is_start=~episodes.is_start)
        unseen = [episodes, *filter(None, [support])]
        parts = [*unseen, *filter(None, [trained_on])]
        held_out = np.hstack([hold_out_halves(part.unit, seed)[:, part.episode] for part in parts])
        everything = joined(parts) if len(parts) > 1 else episodes
        encoder = Encoder(problem, stepping_levels(everything) if self.sequential else {})
        memory = Memory.fit(everything, gamma) if self.sequential else None

        def sample(some: Episodes) -> Sample:
            return Sample(some, held_out[:, : len(some)], encoder, memory, gamma)

        self.judged = sample(episodes)
        self.unseen = sample(joined(unseen)) if support else self.judged
        self.everything = sample(everything) if trained_on else self.unseen

    @cached_property
    def behaviour(self) -> DiscreteBehaviour | ContinuousBehaviour:
        sample = self.unseen if self.judged.episodes.propensity is not None else self.everything
        return (ContinuousBehaviour if self.continuous else DiscreteBehaviour)(sample, self.seed)

    @cached_property
    def dynamics(self) -> Dynamics | None:
        return fit_dynamics(self.unseen, self.seed, self.stabilized_weights) if self.sequential else None

    @cached_property
    def history(self) -> History:
        return History.fit(self.everything, self.seed)

    @cached_property
    def stabilized_weights(self) -> Floats:
        """[N] for `unseen`: the fitted logger's chance of each action over the logged one (Robins et al., 2000).

        They are 1 where the features hold all that the logger saw. Otherwise a fit under them undoes its selection.
        """
        logged = self.unseen.episodes.propensity
        if self.continuous or logged is None:
            return np.ones(len(self.unseen.episodes))
        return (self.behaviour.propensities(self.unseen) / logged).clip(max=_MOST_STABILIZED_WEIGHT)

    @property
    def has_lasting_confounder(self) -> bool:
        """The logger saw more than the features, and its past actions still predict outcomes: they betray what it saw.

        Weighting single steps doesn't undo that.
        """
        saw_more = np.square(self.stabilized_weights - 1).mean() > _MISFIT_OF_A_LOGGER
        return bool(saw_more and self.history.matters.any())

    def propensities(self, sample: Sample) -> Floats:
        """[N]: as logged, or else estimated. Continuous actions get estimated densities."""
        if not self.continuous and sample.episodes.propensity is not None:
            return sample.episodes.propensity
        if len(sample.episodes) > len(self.unseen.episodes):
            return self.behaviour.propensities(sample)
        return self._estimated_propensities[: len(sample.episodes)]

    def ratios(self, choices: Choices, sample: Sample) -> Floats:
        """[N]: how much likelier a policy is than the logger to take each logged action, or one near it."""
        if choices.logged_probability is not None:
            return choices.logged_probability / self.propensities(sample)
        assert isinstance(self.behaviour, ContinuousBehaviour)
        return self.behaviour.nearness(choices, sample) / self.propensities(sample)

    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        """On the judged rows, from an estimator's `weight` [N] and the policy's `ratios`."""
        if not self.continuous:
            return Overlap.from_ratios(self.judged, weight, ratio, self._unsupported_mass(policy), self._has_deficit)
        assert isinstance(self.behaviour, ContinuousBehaviour)
        untried = self.behaviour.share_out_of_reach(policy, self.judged.episodes.states)
        return Overlap.from_weights(self.judged, weight, untried)

    def _unsupported_mass(self, policy: Policy) -> Floats:
        """[N] for `everything`: the policy's chance of an action that is known to have had none in that row."""
        rows, unsupported = self._unsupported
        mass, states = np.zeros(len(self.everything.episodes)), self.everything.episodes.states.take(rows)
        for block in blocks(states):
            mass[rows[block]] = np.sum(np.asarray(policy(states.take(block)).probabilities) * unsupported[block], 1)
        return mass

    @cached_property
    def _unsupported(self) -> tuple[Integers, Flags]:
        """The R rows that have such actions, and those [R, A]."""
        episodes, problem = self.everything.episodes, self.problem
        unsupported = unsupported_actions(episodes, problem.gaps, problem.normalization[STATE], problem.schema)
        if problem.schema.kind == "discrete" and len(episodes) > _ROWS_THAT_SHOW_AN_ACTION * unsupported.shape[1]:
            unsupported |= np.bincount(episodes.action, minlength=unsupported.shape[1]) == 0
        if episodes.propensity is not None:
            unsupported |= (episodes.propensity > CERTAIN)[:, None]
        unsupported &= episodes.states.allowed[: len(episodes)]
        unsupported[np.arange(len(episodes)), episodes.action] = False
        rows = np.flatnonzero(unsupported.any(1))
        return rows, unsupported[rows]

    @cached_property
    def _estimated_propensities(self) -> Floats:
        return self.behaviour.propensities(self.unseen)
