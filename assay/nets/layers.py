"""The scriptable parts that networks are put together from."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from assay.features.shape import InputShape
from assay.nets.learner import per_action

EMBEDDING_SIZE = 8
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": functools.partial(nn.ReLU, inplace=True),
    "leaky_relu": functools.partial(nn.LeakyReLU, inplace=True),
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "softplus": nn.Softplus,
    "linear": nn.Identity,
}


def hidden_layer(inputs: int, size: int, activation: str, layer_norm: bool, dropout: float) -> list[nn.Module]:
    norm = [nn.LayerNorm(size)] if layer_norm else []
    return [nn.Linear(inputs, size), *norm, ACTIVATIONS[activation](), *([nn.Dropout(dropout)] if dropout else [])]


class Embed(nn.Module):
    """[..., W] -> [..., width]: the dense values, then a learned vector in place of each category's slot number."""

    def __init__(self, shape: InputShape) -> None:
        super().__init__()
        self.dense = shape.dense
        self.width = shape.dense + EMBEDDING_SIZE * len(shape.vocabularies)
        self.tables = nn.ModuleList(nn.Embedding(slots, EMBEDDING_SIZE) for slots in shape.vocabularies)
        for weight in self.tables.parameters():
            nn.init.zeros_(weight)  # a slot that training never meets then adds no noise

    def forward(self, inputs: Tensor) -> Tensor:
        if len(self.tables) == 0:
            return inputs
        parts = [inputs[..., : self.dense]]
        for position, table in enumerate(self.tables):
            parts.append(table(inputs[..., self.dense + position].long()))
        return torch.cat(parts, -1)


class DuelingHead(nn.Module):
    """[B, H] -> [B, A * K]: the state's value plus each action's advantage over the mean action."""

    def __init__(self, width: int, actions: int, each: int) -> None:
        super().__init__()
        self.actions = actions
        self.value = nn.Linear(width, each)
        self.advantage = per_action(nn.Linear(width, actions * each))

    def forward(self, hidden: Tensor) -> Tensor:
        # The head is linear, so its weights can be combined in place of its far more numerous outputs.
        weight = self._combine(self.value.weight, self.advantage.weight).view_as(self.advantage.weight)
        return nn.functional.linear(hidden, weight, self._combine(self.value.bias, self.advantage.bias).view(-1))

    def _combine(self, value: Tensor, advantage: Tensor) -> Tensor:
        by_action = advantage.view(self.actions, -1)
        return by_action + (value.view(-1) - by_action.mean(0))


class PairNetwork(nn.Module):
    """One value for each of several actions in a state: [B, W], [B, A, F] -> [B, A]."""

    def __init__(self, embed_state: Embed, embed_action: Embed, layers: nn.Module) -> None:
        super().__init__()
        self.embed_state, self.embed_action, self.layers = embed_state, embed_action, layers

    def forward(self, state: Tensor, actions: Tensor) -> Tensor:
        states = self.embed_state(state).unsqueeze(1).expand(-1, actions.size(1), -1)
        pairs = torch.cat([states, self.embed_action(actions)], 2)
        # On three axes a linear layer returns a view, which an in-place activation makes the backward pass copy.
        return self.layers(pairs.flatten(0, 1)).view(-1, actions.size(1))


class Rescale(nn.Module):
    def __init__(self, center: float, unit: float) -> None:
        super().__init__()
        self.center, self.unit = float(center), float(unit)

    def forward(self, values: Tensor) -> Tensor:
        # In float32 a large center would round away the differences that choose the action.
        return self.center + self.unit * values.double()
