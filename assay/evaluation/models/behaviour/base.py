"""What a model of the logger gives, whatever the kind of action."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar, get_args

import numpy as np

from assay.core.arrays import Floats
from assay.evaluation.baselines import constant_chances
from assay.evaluation.diagnostics.likeness import exploration_of
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.estimators.base import Uses
from assay.evaluation.models.support import SupportModel
from assay.evaluation.samples.nested import NestedSamples
from assay.evaluation.samples.quadrature import Quadrature, quadrature_of
from assay.evaluation.samples.sample import Sample
from assay.evaluation.samples.scans import cumulative_weights
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_PROBE_ROWS = 1000


class BehaviourModel(ABC):
    """A `Policy` that acts as the logger seems to. It is fitted when it is first needed."""

    offers: ClassVar[tuple[Uses, ...]] = get_args(Uses)
    """What an estimator may use."""
    no_weights: ClassVar[str | None] = None
    """What a person is told, where there are no importance weights that an estimate could rest on."""
    is_fitted: ClassVar[bool] = True
    """Otherwise nothing is known of what the logger prefers, nor of how thinly it explores."""
    vouches_for_models: ClassVar[bool] = True
    """Whether logged propensities would show that the logger saw more than a model of the world can."""

    def __init__(self, samples: NestedSamples, support: SupportModel, seed: int) -> None:
        self._judged, self._unseen, self._support, self._seed = samples.judged, samples.unseen, support, seed
        self._encoder, self._space = samples.judged.encoder, samples.judged.encoder.space
        self._fitted_on = samples.everything if samples.judged.episodes.propensity is None else samples.unseen
        self.estimates_propensities = samples.judged.episodes.propensity is None and not self.no_weights

    @abstractmethod
    def __call__(self, states: States) -> Decisions: ...

    def imitation(self, states: States) -> Decisions:
        """As near to the logger as a policy can be made."""
        return self(states)

    @abstractmethod
    def likelihoods(self, actions: Quadrature, sample: Sample) -> Floats:
        """[N]: how likely a policy with these `actions` is to take each logged one, or one near it."""

    @abstractmethod
    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        """On the judged rows, from an estimator's `weight` [N] and the policy's `ratios`."""

    @abstractmethod
    def _fitted_propensities(self, sample: Sample) -> Floats: ...

    @abstractmethod
    def has_favourites(self) -> bool:
        """Otherwise it draws its actions about evenly."""

    def propensities(self, sample: Sample) -> Floats:
        """[N]: as logged, or else estimated."""
        if (logged := self._space.logged_probability(sample.episodes.propensity)) is not None:
            return logged
        if len(sample.episodes) > len(self._unseen.episodes):
            return self._fitted_propensities(sample)
        return self._unseen_propensities[: len(sample.episodes)]

    @property
    def widenings(self) -> Sequence[float]:
        """At which to measure the bias of a kernel behind the importance weights, if there is one."""
        return ()

    def fit(self) -> object:
        """Fit now what `ratios` needs."""
        return self.propensities(self._judged)

    def ratios(self, policy: Policy, sample: Sample, widening: float | None = None) -> tuple[Floats, Quadrature]:
        """The importance ratios of single steps [N], and the policy's actions.

        With one of the `widenings`, both are of the policy as a kernel of so many bandwidths smooths it.
        """
        actions = quadrature_of(policy, sample, self._seed)
        return self.likelihoods(actions, sample) / self.propensities(sample), actions

    def constant_ratios(self, actions: Sequence[int]) -> Iterator[tuple[Floats, Overlap]]:
        """For each constant action, its ratios [N] on the judged rows, and its overlap for single decisions."""
        judged, support, propensity = self._judged, self._support, self.propensities(self._judged)
        for chance, mass in zip(
            constant_chances(judged.episodes, actions), support.constant_masses(actions), strict=True
        ):
            ratio = chance / propensity
            yield ratio, Overlap.from_ratios(judged, ratio, ratio, mass, support)

    def importance_weights(self, ratio: Floats) -> Floats:
        """[N] for the judged rows: the products of their episodes' `ratio` [N] so far."""
        return cumulative_weights(ratio, self._judged.episodes.step)

    @cached_property
    def stabilized_weights(self) -> Floats:
        """[N] for `unseen`: the fitted logger's chance of each action over the logged one (Robins et al., 2000).

        They are 1 where the features hold all that the logger saw. Otherwise a fit under them undoes its selection.
        """
        if (logged := self._space.logged_probability(self._unseen.episodes.propensity)) is None:
            return np.ones(len(self._unseen.episodes))
        return self._unseen_propensities / logged

    def with_exploration_of(self, policy: Policy) -> Policy | None:
        """The logger's favourite actions, if it has any, with as much exploration as `policy` has, if that is less."""
        episodes, space = self._judged.episodes, self._space
        probe = episodes.states.take(slice(None, None, max(len(episodes) // _PROBE_ROWS, 1)))
        exploration = exploration_of(policy, probe, space)
        if not self.has_favourites() or exploration >= exploration_of(self, probe, space):
            return None
        return lambda states: space.with_exploration(self(states), states, exploration)

    @cached_property
    def _unseen_propensities(self) -> Floats:
        return self._fitted_propensities(self._unseen)
