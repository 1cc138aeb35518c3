"""A log's samples, with the nuisance models that serve every reward. Each is fitted when it is first needed."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Floats
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.action_kinds import EVALUATION_PARTS, behaviour_model
from assay.evaluation.models.dynamics import Dynamics, fit_dynamics
from assay.evaluation.models.ensemble import hold_out_halves
from assay.evaluation.models.history import HistorySupport
from assay.evaluation.models.state_columns import stepping_levels
from assay.evaluation.models.support import SupportModel
from assay.evaluation.samples.encoding import Memory
from assay.evaluation.samples.nested import NestedSamples, joined
from assay.evaluation.samples.sample import Sample

_MOST_FITTING_WEIGHT = 10.0
_MISFIT_OF_A_LOGGER = 0.05
"""The variance of stabilized weights that a smooth fit to a logger with sharp edges may leave."""


class NuisanceModels:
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
        self.problem, self.seed, self._parts = problem, seed, EVALUATION_PARTS[problem.schema.kind]
        self.sequential = gamma > 0 and problem.schema.sequential
        if not episodes.is_start.any():
            episodes = replace(episodes, is_start=~episodes.is_start)
        unseen = [episodes, *filter(None, [support])]
        parts = [*unseen, *filter(None, [trained_on])]
        held_out = np.hstack([hold_out_halves(part.unit, seed)[:, part.episode] for part in parts])
        everything = joined(parts) if len(parts) > 1 else episodes
        encoder = self._parts.encoder(problem, stepping_levels(everything) if self.sequential else {})
        memory = Memory.fit(everything, gamma) if self.sequential else None

        def sample(some: Episodes) -> Sample:
            return Sample(some, held_out[:, : len(some)], encoder, memory, gamma)

        judged = sample(episodes)
        wider = sample(joined(unseen)) if support else judged
        self.samples = NestedSamples(judged, wider, sample(everything) if trained_on else wider)
        tried = SupportModel(everything, problem, has_deficit)
        self.behaviour = behaviour_model(problem.schema)(self.samples, tried, seed)

    @property
    def fitting_weights(self) -> Floats:
        """[N] for `unseen`: the stabilized weights, capped so that no row takes over a network's batch."""
        return self.behaviour.stabilized_weights.clip(max=_MOST_FITTING_WEIGHT)

    @cached_property
    def dynamics(self) -> Dynamics | None:
        if not (self.sequential and self._parts.has_dynamics):
            return None
        return fit_dynamics(self.samples.unseen, self.seed, self.fitting_weights)

    @cached_property
    def history(self) -> HistorySupport:
        return HistorySupport.fit(self.samples.everything, self.seed, self.fitting_weights)

    @cached_property
    def logger_saw_more(self) -> bool:
        """Than the features."""
        return bool(self.samples.unseen.episodes.mean(np.square(self.fitting_weights - 1)) > _MISFIT_OF_A_LOGGER)

    @property
    def has_lasting_confounder(self) -> bool:
        """The logger saw more than the features, and its past actions still predict outcomes: they betray what it saw.

        Weighting single steps doesn't undo that, and a selection too mild to tell from a misfit adds up over the steps.
        """
        return bool(self.history.matters.any()) and (self.logger_saw_more or self.history.selection_matters)
