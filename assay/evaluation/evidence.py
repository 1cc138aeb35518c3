"""The episodes that judge a policy, those that only help to fit models, and the models that no reward enters."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.behaviour import ContinuousBehaviour, DiscreteBehaviour
from assay.evaluation.choices import Choices
from assay.evaluation.columns import stepping_levels
from assay.evaluation.dynamics import Dynamics, fit_dynamics
from assay.evaluation.encoding import Encoder, Memory
from assay.evaluation.overlap import Overlap
from assay.evaluation.sample import Sample, joined
from assay.features.states import Floats
from assay.nets.fitted import hold_out_halves
from assay.serving.policy import Policy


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
    ) -> None:
        self.problem, self.seed = problem, seed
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
        return fit_dynamics(self.unseen, self.seed) if self.sequential else None

    def propensities(self, sample: Sample) -> Floats:
        """[N] for `judged` or `unseen`: as logged, or else estimated. Continuous actions get estimated densities."""
        if self.continuous or sample.episodes.propensity is None:
            return self._estimated_propensities[: len(sample.episodes)]
        return sample.episodes.propensity

    def ratios(self, choices: Choices, sample: Sample) -> Floats:
        """[N]: how much likelier a policy is than the logger to take each logged action, or one near it."""
        if choices.logged_probability is not None:
            return choices.logged_probability / self.propensities(sample)
        assert isinstance(self.behaviour, ContinuousBehaviour)
        return self.behaviour.nearness(choices, sample) / self.propensities(sample)

    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        """On the judged rows, from an estimator's `weight` [N] and the policy's `ratios`."""
        if not self.continuous:
            return Overlap.from_ratios(self.judged, weight, ratio)
        assert isinstance(self.behaviour, ContinuousBehaviour)
        untried = self.behaviour.share_out_of_reach(policy, self.judged.episodes.states)
        return Overlap.from_weights(self.judged, weight, untried)

    @cached_property
    def _estimated_propensities(self) -> Floats:
        return self.behaviour.propensities(self.unseen)
