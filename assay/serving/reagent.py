"""A policy under the calls of ReAgent's predictors, whose clients choose what to do by these classes' names.

They send a column for each feature in ascending order of id, with a flag for each value that is present.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from assay.serving.modules import ServingModule

_LAST_RESORT = -1e30
"""Finite, so that it still beats an action that the client has masked with minus infinity."""


class ServingFeatureData(NamedTuple):
    float_features_with_presence: tuple[Tensor, Tensor]
    id_list_features: dict[int, tuple[Tensor, Tensor]]
    id_score_list_features: dict[int, tuple[Tensor, Tensor, Tensor]]


class ById(nn.Module):
    """From values and presence, [B, F] by ascending id, to float64 [B, F] in the order of `names`."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.places = nn.Buffer(_ascending(names).argsort())

    def forward(self, with_presence: tuple[Tensor, Tensor]) -> Tensor:
        values, presence = with_presence
        if values.size(1) != len(self.places):
            raise ValueError(f"The policy takes {len(self.places)} features, not {values.size(1)}.")
        return values.double().masked_fill(presence == 0, math.nan).index_select(1, self.places)


class _Wrapper(nn.Module):
    def __init__(self, policy: ServingModule) -> None:
        super().__init__()
        self.policy = policy
        self.state = ById(policy.contract.description.columns)


class DiscreteDqnPredictorWrapper(_Wrapper):
    def __init__(self, policy: ServingModule, first_actions: Sequence[str], explores: bool) -> None:
        super().__init__(policy)
        self.explores, self.last_resort = explores, _LAST_RESORT
        own = policy.contract.description.actions
        self.action_names = list(dict.fromkeys([*first_actions, *own]))
        self.order = nn.Buffer(torch.tensor([own.index(name) for name in self.action_names]))

    def forward(self, state: ServingFeatureData) -> tuple[list[str], Tensor]:
        """Clients choose by the scores alone, so an action that the policy withholds must score last."""
        outputs = self.policy.compute(self.state(state.float_features_with_presence).t(), None)
        scores, probabilities = outputs["scores"], outputs["probabilities"]
        highest, likeliest = probabilities.max(1, keepdim=True)
        withheld = (probabilities < highest) & (scores > scores.gather(1, likeliest))
        if self.explores:
            withheld = withheld | (probabilities == 0)
        return self.action_names, scores.masked_fill(withheld, self.last_resort).index_select(1, self.order).float()


class ActorPredictorWrapper(_Wrapper):
    def __init__(self, policy: ServingModule) -> None:
        super().__init__(policy)
        self.order = nn.Buffer(_ascending(policy.contract.description.actions))

    def forward(self, state: ServingFeatureData) -> tuple[Tensor, Tensor]:
        """The action is not drawn, so its log-probability is 0."""
        action = self.policy.compute(self.state(state.float_features_with_presence).t())["action"]
        return action.index_select(1, self.order).float(), torch.zeros(action.size(0), 1)


class ParametricDqnPredictorWrapper(_Wrapper):
    def __init__(self, policy: ServingModule) -> None:
        super().__init__(policy)
        self.action = ById(policy.contract.description.actions)

    def forward(
        self, state_with_presence: tuple[Tensor, Tensor], action_with_presence: tuple[Tensor, Tensor]
    ) -> tuple[list[str], Tensor]:
        candidates = self.action(action_with_presence).unsqueeze(1)
        return ["Q"], self.policy.compute(self.state(state_with_presence).t(), None, candidates)["scores"].float()


def _ascending(ids: Sequence[str]) -> Tensor:
    return torch.tensor([int(name) for name in ids]).argsort()
