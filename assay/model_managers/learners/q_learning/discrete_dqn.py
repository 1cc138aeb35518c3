"""The learner of `DiscreteDQN` (van Hasselt et al., 2016)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.core.arrays import Integers
from assay.data.batches.batch import Batch
from assay.data.batches.module import TrainingData
from assay.data.batches.transitions import Transitions
from assay.data.problem import Problem
from assay.evaluation.metrics import CORRECTED_STATES
from assay.model_managers.learners.losses import forbid, pick
from assay.model_managers.learners.networks import per_action_network
from assay.model_managers.learners.q_learning.base import QLearner
from assay.model_managers.learners.q_learning.bcq import FilteredPolicy, FilteredQ
from assay.model_managers.learners.q_learning.tabular import (
    ROWS_AT_ONCE,
    BellmanRows,
    StateTable,
    TabularQ,
    fit_table,
    repeated_states,
)
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.nets.learner import replayable
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions

TD_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"mse": F.mse_loss, "huber": F.huber_loss}
_MOST_VALUES = 25_000_000
"""Transitions times actions that the tabular correction holds at once."""


class DQNLearner(QLearner):
    fitted_anew = ("table.",)

    def __init__(self, manager: DiscreteDQN, problem: Problem) -> None:
        super().__init__(manager.trainer_param, problem)
        self.settings = settings = manager.trainer_param
        self.q = per_action_network(manager.net_builder, problem)
        self.q_target = self.target_of(self.q, settings.rl.target_update_rate)
        self.table: StateTable | None = None
        if settings.bcq:
            self.imitator = per_action_network(manager.net_builder, problem)
        self.optimize(settings.optimizer.for_rows(problem.rows), self.q, *([self.imitator] if settings.bcq else []))

    def filtered(self, q: nn.Module, state: Tensor, allowed: Tensor) -> Tensor:
        return FilteredQ(q, self.imitator, self.settings.bcq)(state, allowed) if self.settings.bcq else q(state)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        with torch.no_grad():
            chooser = self.q if settings.double_q_learning else self.q_target
            next_action = self.choose_next_action(self.filtered(chooser, batch.next_state, batch.next_allowed), batch)
            next_q = pick(self.q_target(batch.next_state), next_action)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)

        q = self.q(batch.state)  # [B, A]
        logged_q = pick(q, batch.action)
        self.record_q(logged_q)
        losses = {"td": TD_LOSSES[settings.rl.q_network_loss](logged_q, target)}
        losses |= self.penalties(self.q, q, target, batch)
        if settings.bcq:
            losses["imitation"] = F.cross_entropy(forbid(self.imitator(batch.state), batch.allowed), batch.action)
        return losses

    def before_update(self) -> None:
        super().before_update()
        self.table = None  # it corrected the network as it was

    def finish(self, data: TrainingData) -> dict[str, float]:
        settings = self.settings
        if not settings.tabular_correction or settings.rl.q_network_loss == "huber" or settings.final_caution == 1:
            return {}
        transitions = data.resident()
        if (repeated := repeated_states(transitions.states, transitions.row.cpu().numpy())) is None:
            return {}
        states, place = repeated
        table = fit_table(self._bellman_rows(transitions, place, len(states)), len(states))
        # The correction undoes the caution, so it leaves the share that was asked to last.
        self.table = StateTable(states, torch.from_numpy((1 - settings.final_caution) * table).float())
        return {CORRECTED_STATES: len(states)}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        has_table = "table.states" in state_dict
        self.table = StateTable(state_dict["table.states"], state_dict["table.values"]) if has_table else None
        return super().load_state_dict(state_dict, strict, assign)

    @torch.no_grad()
    def _bellman_rows(self, transitions: Transitions, place: Integers, states: int) -> BellmanRows:
        """Of the transitions out of the `states` that repeat. `place` [S] is each state's among those."""
        row = transitions.row.cpu().numpy()
        next_row = row if transitions.next_row is None else transitions.next_row.cpu().numpy()
        assert transitions.allowed is not None
        chosen = np.flatnonzero(place[row] < states)[: _MOST_VALUES // transitions.allowed.size(1)]
        parts = []
        for batch in transitions.updates(ROWS_AT_ONCE, torch.from_numpy(chosen)):
            assert isinstance(batch, Batch)
            next_q, followed = self.q(batch.next_state), batch.next_allowed
            if self.settings.bcq:
                followed = followed & (self.filtered(self.q, batch.next_state, followed) >= next_q)
            if not self.settings.rl.maxq_learning:
                logged = F.one_hot(batch.next_action, next_q.size(1)).bool()
                followed = torch.where(batch.next_action_known.unsqueeze(1), logged, followed)
            immediate = self.scale.standardize(batch.reward + batch.discount * self.scale.center)
            shortfall = immediate - pick(self.q(batch.state), batch.action)
            parts.append((batch.action, shortfall, batch.discount, forbid(next_q.float(), followed)))
        action, shortfall, discount, next_q = (torch.cat(each).cpu() for each in zip(*parts, strict=True))
        return BellmanRows(
            place=place[row[chosen]],
            action=action.numpy(),
            weight=np.ones(len(chosen)) if transitions.weight is None else transitions.weight[chosen],
            shortfall=shortfall.numpy(),
            discount=discount.numpy(),
            next_place=place[next_row[chosen]],
            next_q=next_q,
        )

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        q = self.q if self.table is None else TabularQ(self.q, self.table)
        scorer = nn.Sequential(q, self.scale.restoring_layer())
        if bcq := self.settings.bcq:
            return {"default_model": FilteredPolicy(FilteredQ(scorer, self.imitator, bcq), problem, options)}
        return {"default_model": discrete_policy(scorer, problem, options)}
