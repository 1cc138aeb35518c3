"""The price at which a policy meets its budget, from rows that don't judge it."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import nn

from assay.core.arrays import Floats
from assay.core.errors import ConfigError
from assay.data.budget import LogBudget
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.evaluation.budget.usable import usable_actions
from assay.features.normalization import STATE
from assay.features.preprocessor import Preprocessor
from assay.policy.allocation import Knapsack, find_price
from assay.policy.states import States
from assay.serving.kinds.finite import ProbabilityHead
from assay.serving.kinds.priced import FixedCosts, PricedPolicy
from assay.serving.modules import ServingModule
from assay.training.budget.cost_model import CostModel
from assay.training.plan import TrainingPlan

ROWS_FOR_A_FILE, ROWS_FOR_AN_EPOCH = 200_000, 10_000
_MOST_CELLS = 2**23
"""Of a table of rows by actions, or by the cost model's regressors."""
_SURE_ENOUGH = 0.02
"""Of what the budget allows beyond the lowest cost."""


class Pricer:
    """Prices any number of one plan's policies, on its train and eval splits."""

    def __init__(self, plan: TrainingPlan, most_rows: int) -> None:
        log, self._problem, self._options = plan.setup.log, plan.setup.problem(), plan.serving_options
        assert self._problem.budget is not None
        self._budget, most_rows = self._problem.budget, min(most_rows, _MOST_CELLS // len(log.schema.actions))
        self._episodes = episodes = Dataset.union([log.train, *filter(None, [log.eval])]).load(most_rows, plan.seed)
        self._states = episodes.states.take(slice(len(episodes)))
        self._usable = usable_actions(self._states, self._problem)
        self._model, self._costs = self._fit_costs(episodes)
        self._charged = self._budget.unbiased(episodes, self._costs)

    def require_room(self) -> None:
        """Raise where even the cheapest actions break the budget. For a column, only the cost model can tell."""
        budget = self._budget
        cheapest = Knapsack(-self._costs, self._costs, self._usable, budget.exploration).at(0.0)
        if (least := self._episodes.mean((cheapest * self._charged).sum(1))) > budget.at_most + 1e-9:
            raise ConfigError(budget.out_of_reach(least))

    @torch.no_grad()
    def priced(self, policy: ServingModule) -> ServingModule:
        scores = policy.outputs(self._states)["scores"]
        head, episodes = ProbabilityHead(self._options, "discrete"), self._episodes
        gross, usable = torch.from_numpy(scores), torch.from_numpy(self._usable)
        extra = torch.from_numpy(self._costs - self._costs.min(1, keepdims=True))

        def spent(price: float) -> Floats:
            probabilities = head(gross - price * extra, usable)["probabilities"].numpy()
            return np.asarray(np.einsum("na,na->n", probabilities, self._charged))

        @cache
        def spend(price: float) -> float:
            return episodes.mean(spent(price))

        at_bound = find_price(spend, self._budget.at_most, scores, self._costs).mix(spent)
        aim = self._budget.aim(at_bound, episodes.row_weight, episodes.unit[episodes.episode])
        price = find_price(spend, aim, scores, self._costs)
        return PricedPolicy(policy, self._model, price, self._problem, self._options)

    def _fit_costs(self, episodes: Episodes) -> tuple[nn.Module, Floats]:
        """With what it says of these rows [N, A]."""
        budget, normalization = self._budget, self._problem.normalization[STATE]
        if not budget.column:
            return FixedCosts(budget.by_action), np.tile(budget.by_action, (len(episodes), 1))
        preprocessor, model = Preprocessor(normalization), CostModel(normalization.shape, len(budget.by_action))
        state, most_rows = preprocessor(preprocessor.reader.read(self._states)), _MOST_CELLS // model.regressors.width
        columns = state, *map(torch.tensor, (episodes.action, budget.logged(episodes), episodes.row_weight))
        model.fit(*(column[:: len(state) // most_rows + 1] for column in columns))
        return model, torch.cat([model(some) for some in state.split(most_rows)]).double().numpy()


def pricer_for(plan: TrainingPlan, most_rows: int) -> Pricer | None:
    """None without a budget, and for a rule, which would no longer be its SQL: its learner keeps the budget."""
    return Pricer(plan, most_rows) if plan.setup.budget and not plan.manager.has_sql else None


def mark_if_drawn(policy: ServingModule, budget: LogBudget, probe: States) -> None:
    """Say in the policy's description if its likeliest actions would break the budget, or leave most of it unspent."""
    probabilities, costs = policy.outputs(probe)["probabilities"], np.subtract(budget.by_action, min(budget.by_action))
    served, likeliest = (probabilities @ costs).mean(), costs[probabilities.argmax(1)].mean()
    room = max(budget.at_most - min(budget.by_action), served)
    exploring = budget.exploration * (probe.allowed @ costs / probe.option_counts).mean()
    must_draw = likeliest > room * (1 + _SURE_ENOUGH) or likeliest < (served - exploring) / 2 - room * _SURE_ENOUGH
    description = replace(policy.contract.description, must_draw=bool(must_draw))
    policy.contract = replace(policy.contract, description=description)
