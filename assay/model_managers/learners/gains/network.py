"""The network of `RewardRegression` as one more model of the gains, trained once for each fold."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.data.batches.transitions import Transitions
from assay.data.problem import Horizon, Problem
from assay.model_managers.learners.bandit.reward_regression import RewardRegressionLearner
from assay.model_managers.learners.gains.blend import LINEAR, TREES, Stacking
from assay.model_managers.learners.gains.residuals import Residualized
from assay.model_managers.learners.solved import Assignment
from assay.nets.stepper import StepSettings

_LEAST_SIGNAL = 500.0
"""In variances of the noise. Fitting noise costs a network about one for each weight that it really uses."""
_STANDARD_ERRORS = 2.0


def why_hopeless(stacking: Stacking) -> str | None:
    """Why a network can't beat the models that the `stacking` has, if so."""
    straight, best = (stacking.losses(stacking.weights(names)) for names in ([LINEAR], [LINEAR, TREES]))
    if (stacking.losses({}) - best).sum() <= _LEAST_SIGNAL * stacking.noise(best):
        return "the actions differ too faintly for it"
    if (straight - best).sum() <= _STANDARD_ERRORS * stacking.standard_error(straight - best):
        return "trees found nothing that the linear model misses"
    return None


def train_folds(
    learners: list[RewardRegressionLearner],
    stacking: Stacking,
    problem: Problem,
    assignment: Assignment,
    settings: StepSettings,
) -> Floats | None:
    """[N]: what the networks explain out of fold. None where the first adds nothing, and the others are spared."""
    residuals, rows = stacking.residuals, stacking.residuals.rows
    device, dtype = learners[0].device, next(learners[0].parameters()).dtype
    transitions = Transitions.of(rows.episodes, problem, Horizon(gamma=0.0)).to(device, dtype)
    explained = np.zeros(len(rows))
    for fold, learner in enumerate(learners):
        is_held, rng = rows.fold == fold, np.random.default_rng([assignment.seed, fold])
        size, batches = min(assignment.batch_size, (~is_held).sum()), assignment.updates * settings.batches_per_update
        passes = (order[~is_held[order]] for order in map(transitions.drawn, itertools.repeat(rng)))
        learner.train().get_ready(settings, assignment.updates)
        learner.learn(transitions.updates(int(size), _first(passes, size * batches)))
        explained[is_held] = _explained(learner.eval(), residuals, fold)[is_held]
        if not np.isfinite(explained).all() or (fold == 0 and not _adds(explained, stacking, fold)):
            return None
    return explained


def _first(passes: Iterator[Integers], count: int) -> Tensor:
    order = np.fromiter(itertools.chain.from_iterable(each.tolist() for each in passes), np.int64, count)
    return torch.from_numpy(order)


def _explained(learner: RewardRegressionLearner, residuals: Residualized, fold: int) -> Floats:
    weight, rows = next(learner.parameters()), residuals.rows

    def predict(own: int, some: Tensor) -> Tensor:
        return learner.q(rows.state[some].to(weight)).cpu() if own == fold else torch.zeros(1)

    return residuals.explained(rows.by_fold(predict, rows.actions)) * learner.scale.unit / residuals.spread


def _adds(explained: Floats, stacking: Stacking, fold: int) -> bool:
    """Whether, on that fold, it departs from the other models' blend in the direction of that blend's errors."""
    residuals, blend = stacking.residuals, stacking.explained(stacking.weights([LINEAR, TREES]))
    agreement = residuals.weight * (explained - blend) * (residuals.values - blend) * (residuals.rows.fold == fold)
    return bool(agreement.sum() > _STANDARD_ERRORS * stacking.standard_error(agreement))
