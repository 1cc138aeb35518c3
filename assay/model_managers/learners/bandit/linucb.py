"""The learner of `LinUCB` (Li et al., 2010)."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import AnyBatch, Batch
from assay.data.problem import Problem
from assay.features.shape import InputShape
from assay.model_managers.bandit.linucb import LinUCB
from assay.model_managers.learners.bandit.method import BanditLearner
from assay.model_managers.learners.losses import pick
from assay.nets.learner import per_action

MOST_COLUMNS_OF_A_CATEGORY = 128
"""Memory and the time to serve grow with the square of the width, so a larger category's values share columns."""


class Regressors(nn.Module):
    """[B, W] -> [B, width]: a constant, the dense values, and each category one-hot."""

    columns: list[int]

    def __init__(self, shape: InputShape) -> None:
        super().__init__()
        self.dense = shape.dense
        self.columns = [min(slots, MOST_COLUMNS_OF_A_CATEGORY) for slots in shape.vocabularies]
        self.width = 1 + self.dense + sum(self.columns)

    def forward(self, state: Tensor) -> Tensor:
        parts = [F.pad(state[:, : self.dense], (1, 0), value=1.0)]
        for position, columns in enumerate(self.columns):
            parts.append(F.one_hot(state[:, self.dense + position].long() % columns, columns).to(state.dtype))
        return torch.cat(parts, 1)


class UpperBound(nn.Module):
    """[B, width] -> [B, A]: each action's prediction, plus `alpha` of its standard errors."""

    coefficients: Tensor
    error_factors: Tensor

    def __init__(self, actions: int, width: int, alpha: float) -> None:
        super().__init__()
        self.alpha = float(alpha)
        self.register_buffer("coefficients", torch.zeros(actions, width))
        # F, where F' F is the inverse of an action's Gram matrix: the length of F x is the standard error at x.
        self.register_buffer("error_factors", torch.zeros(actions, width, width))

    def forward(self, regressors: Tensor) -> Tensor:
        errors = (self.error_factors @ regressors.T).square().sum(1).sqrt().T
        return self.predict(regressors) + self.alpha * errors

    def predict(self, regressors: Tensor) -> Tensor:
        return regressors @ self.coefficients.T


class LinUCBLearner(BanditLearner):
    def __init__(self, settings: LinUCB, problem: Problem) -> None:
        super().__init__(problem)
        self.settings = settings
        self.regressors = Regressors(problem.normalization["state"].shape)
        self.bound = per_action(UpperBound(len(problem.schema.actions), self.regressors.width, settings.ucb_alpha))

    def learn(self, batches: Iterable[AnyBatch]) -> None:
        actions, width = self.bound.coefficients.shape
        identity = torch.eye(width, dtype=torch.float64, device=self.device)
        gram = self.settings.l2_reg_lambda * identity.repeat(actions, 1, 1)
        moment = gram.new_zeros(actions, width, 1)
        for batch in batches:
            assert isinstance(batch, Batch)
            regressors, reward = self.regressors(batch.state).double(), self.scale.standardize(batch.reward.double())
            for action in batch.action.unique():
                taken = batch.action == action
                rows = regressors[taken]
                gram[action] += rows.T @ rows
                moment[action] += rows.T @ reward[taken, None]

        cholesky = torch.linalg.cholesky(gram)
        self.bound.coefficients.copy_(torch.cholesky_solve(moment, cholesky).squeeze(2))
        self.bound.error_factors.copy_(torch.linalg.solve_triangular(cholesky, identity, upper=False))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logged_q = pick(self.bound.predict(self.regressors(batch.state)), batch.action)
        self.record_q(logged_q)
        return {"reward": F.mse_loss(logged_q, self.scale.standardize(batch.reward))}

    def scorer(self) -> nn.Module:
        return nn.Sequential(self.regressors, self.bound, self.scale.restoring_layer())
