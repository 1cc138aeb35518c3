"""The learners of `BoostedTrees` and `Auto`. Each serves the mean of its folds' models, so that every row counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from assay.core.results.solution import Solution
from assay.data.problem import Problem
from assay.features.normalization import STATE
from assay.model_managers.bandit.boosted_trees import BoostedTrees
from assay.model_managers.bandit.reward_regression import RewardRegression
from assay.model_managers.learners.bandit.reward_regression import RewardRegressionLearner
from assay.model_managers.learners.gains.blend import LINEAR, NETWORK, TREES, Stacking
from assay.model_managers.learners.gains.boosting import Booster, Stage
from assay.model_managers.learners.gains.layers import Gains, Terms, WithNetworks
from assay.model_managers.learners.gains.models import boosted, constants, linear
from assay.model_managers.learners.gains.network import train_folds, why_hopeless
from assay.model_managers.learners.gains.residuals import Residualized
from assay.model_managers.learners.gains.rows import MOST_FOLDS, FoldedRows, load_rows
from assay.model_managers.learners.solved import Assignment, SolvedLearner
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer
from assay.nets.stepper import StepSettings
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions

_CLEAR_PROGRESS = 15.0
"""In variances of the noise. Stopping at the luckiest round seldom gains half of that."""


class Fit(NamedTuple):
    """The residuals, and the constants and the trees of each fold."""

    residuals: Residualized
    starts: list[Terms]
    trees: list[Terms]
    notes: list[str]

    @classmethod
    def of(cls, settings: BoostedTrees, problem: Problem, assignment: Assignment) -> Self:
        episodes, notes = load_rows(assignment, problem)
        booster = Booster(FoldedRows.of(episodes, problem, assignment.threads))
        residuals = Residualized.of(booster)
        starts = constants(residuals)
        return cls(residuals, starts, boosted(residuals, starts, booster, _stages(settings)), notes)

    def stacking(self, models: Mapping[str, Sequence[Terms]]) -> Stacking:
        explain, predict = self.residuals.explained, self.residuals.rows.out_of_fold
        entries = {name: explain(predict(own)) for name, own in models.items()}
        return Stacking(self.residuals, explain(predict(self.starts)), entries)


def _stages(settings: BoostedTrees) -> list[Stage]:
    """Small trees that must earn each split find a faint effect. Free ones go on only where they clearly do better."""
    depth, shared = settings.max_depth, (settings.learning_rate, settings.max_rounds, settings.min_samples_leaf)
    return [
        Stage(*shared, max_depth=min(depth, 2), num_leaves=3, least_gain=settings.min_split_gain),
        Stage(*shared, max_depth=depth, num_leaves=3 * depth, least_progress=_CLEAR_PROGRESS),
    ]


class GainsLearner(SolvedLearner):
    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.gains = Gains(problem.normalization[STATE].shape.dense, len(problem.schema.actions))

    def scorer(self) -> nn.Module:
        return self.gains

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {"default_model": discrete_policy(self.scorer(), problem, options)}

    def adopt(self, residuals: Residualized, weighted: Sequence[tuple[Sequence[Terms], float]]) -> None:
        rows, gains = residuals.rows, self.gains
        total = rows.blank(rows.actions)[0]
        for models, weight in weighted:
            total.add(models, weight)
        gains.inputs, gains.relative, gains.log_spread = rows.inputs, total.layer(), residuals.log_spread.layer()
        gains.spread_range = torch.tensor([residuals.spread.min(), residuals.spread.max()], dtype=torch.float32)


class BoostedTreesLearner(GainsLearner):
    def __init__(self, settings: BoostedTrees, problem: Problem) -> None:
        super().__init__(problem)
        self.settings = settings

    def solve(self, assignment: Assignment) -> Solution:
        fit = Fit.of(self.settings, self.problem, assignment)
        weight = fit.stacking({TREES: fit.trees}).weights([TREES])[TREES]
        self.adopt(fit.residuals, [(fit.starts, 1.0), (fit.trees, weight)])
        return Solution(rows=len(fit.residuals.rows), notes=fit.notes)


class AutoLearner(GainsLearner):
    def __init__(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> None:
        super().__init__(problem)
        members = (
            RewardRegressionLearner(RewardRegression(), problem, net_builder, optimizer) for _ in range(MOST_FOLDS)
        )
        self.members = nn.ModuleList(members)
        self.network_weights: Tensor = nn.Buffer(torch.zeros(0))
        """For each network that is served, what turns its outputs into its share of the gains."""

    def get_ready(self, settings: StepSettings, planned_updates: int) -> None:
        super().get_ready(settings, planned_updates)
        self._step_settings = settings

    def solve(self, assignment: Assignment) -> Solution:
        fit = Fit.of(BoostedTrees(), self.problem, assignment)
        rows, slopes = fit.residuals.rows, linear(fit.residuals)
        stacking, members = fit.stacking({LINEAR: slopes, TREES: fit.trees}), self._members()[: rows.folds]
        if not (left_out := why_hopeless(stacking)):
            explained = train_folds(members, stacking, self.problem, assignment, self._step_settings)
            if explained is None:
                left_out = "it added nothing to the others on the first fold"
            else:
                stacking.entries[NETWORK] = explained - stacking.constant
        comparison = stacking.candidates()
        weights = dict.fromkeys([LINEAR, TREES, NETWORK], 0.0) | next(
            each.weights for each in comparison if each.is_chosen
        )
        self.adopt(
            fit.residuals, [(fit.starts, 1 - weights[NETWORK]), (slopes, weights[LINEAR]), (fit.trees, weights[TREES])]
        )
        served = members if weights[NETWORK] else []
        self.network_weights = torch.tensor([weights[NETWORK] * each.scale.unit / len(served) for each in served])
        return Solution(rows=len(rows), comparison=comparison, why_no_network=left_out, notes=fit.notes)

    def scorer(self) -> nn.Module:
        networks = [member.q for member in self._members()[: len(self.network_weights)]]
        return WithNetworks(self.gains, networks, float(self.network_weights[0])) if networks else self.gains

    def _members(self) -> list[RewardRegressionLearner]:
        return [member for member in self.members if isinstance(member, RewardRegressionLearner)]
