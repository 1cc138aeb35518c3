"""What each action is expected to cost in a state, where costs are a logged outcome.

For each action, a ridge regression with a log link and the quasi-Poisson likelihood (Wedderburn, 1974). So it predicts
the mean even of a cost that is mostly 0, and never says that an action is free which the log shows to cost something.
"""

import torch
from torch import Tensor, nn

from assay.features.shape import InputShape
from assay.model_managers.learners.bandit.linucb import Regressors

_PRIOR_DEVIATIONS = (0.002, 0.02, 0.1, 1.0)
"""Of a coefficient. Every fourth row chooses among them."""
_STEPS = 40


class CostModel(nn.Module):
    """[B, W] -> [B, A], within the range that each action's logged costs have."""

    def __init__(self, shape: InputShape, actions: int) -> None:
        super().__init__()
        self.regressors = Regressors(shape)
        self.coefficients = nn.Buffer(torch.zeros(self.regressors.width, actions))
        self.low, self.unit, self.most = (nn.Buffer(torch.zeros(actions)) for _ in range(3))

    def forward(self, state: Tensor) -> Tensor:
        return self.low + self.unit * torch.minimum(self.regressors(state) @ self.coefficients, self.most).exp()

    def fit(self, state: Tensor, action: Tensor, cost: Tensor, weight: Tensor) -> None:
        """An action that no row took is taken to cost as much as the dearest row."""
        self.low.fill_(float(cost.max()))
        regressors = self.regressors(state).double()
        for each in action.unique():
            rows = action == each
            above = cost[rows] - cost[rows].min()
            unit = above @ weight[rows] / weight[rows].sum()
            self.low[each], self.unit[each] = cost[rows].min(), unit
            if unit > 0:
                self.most[each] = (above.max() / unit).log()
                self.coefficients[:, each] = _validated(regressors[rows], above / unit, weight[rows])


def _validated(regressors: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The coefficients [width], under the prior that predicts held-out rows best."""
    is_held = torch.arange(len(target)) % 4 == 0
    scale, most = weight / target.var(), target.max().log()

    def deviance(coefficients: Tensor, among: Tensor) -> Tensor:
        linear = regressors @ coefficients
        capped = linear.clamp(max=most)  # beyond it the loss grows in a line, so that no step overflows
        return ((capped.exp() * (1 + linear - capped) - target * linear) * scale * among).sum()

    def solved(deviation: float, among: Tensor) -> Tensor:
        # In units of its standard error each coefficient is about as steep as the others, which L-BFGS needs.
        precision = torch.full_like(regressors[0], deviation**-2)
        precision[0] = 0
        error = (scale @ regressors.square() + precision).rsqrt()
        steps = torch.zeros_like(error, requires_grad=True)
        optimizer = torch.optim.LBFGS([steps], max_iter=_STEPS, tolerance_change=1e-3, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            total = deviance(steps * error, among) + precision @ (steps * error).square() / 2
            (steps.grad,) = torch.autograd.grad(total, steps)
            return total.detach()

        optimizer.step(loss)
        return steps.detach() * error

    best = min(_PRIOR_DEVIATIONS, key=lambda deviation: float(deviance(solved(deviation, ~is_held), is_held)))
    return solved(best, torch.ones_like(is_held))
