"""The union of networks. A builder says what the hidden layers are, and the manager what goes in and out.

The layers are imported when a network is built, so that a config is read without torch.
"""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from assay.core.config.base import Member
from assay.core.config.fields import Count, Flag, Fraction, Tunable
from assay.core.config.union import ONE_OR_MANY, OpenUnion
from assay.features.shape import InputShape

if TYPE_CHECKING:
    from torch import nn

Activation = Literal["relu", "leaky_relu", "silu", "gelu", "tanh", "sigmoid", "softplus", "linear"]


@dataclass(frozen=True, kw_only=True)
class NetBuilder(Member):
    """Builds scriptable networks. A subclass writes `hidden_layers`."""

    def hidden_layers(self, inputs: int) -> tuple[list["nn.Module"], int]:
        """Layers that act on the last axis, and the width of what they put out."""
        raise NotImplementedError

    def action_head(self, width: int, actions: int, each: int) -> "nn.Module":
        from torch import nn

        from assay.nets.learner import per_action

        return per_action(nn.Linear(width, actions * each))

    def build(self, state: InputShape, outputs: int) -> "nn.Sequential":
        """[B, W] -> [B, outputs]"""
        from torch import nn

        layers, width = self._read(state)
        return nn.Sequential(*layers, nn.Linear(width, outputs))

    def build_per_action(self, state: InputShape, actions: int, each: int = 1) -> "nn.Sequential":
        """[B, W] -> [B, actions * each], an action's values side by side."""
        from torch import nn

        layers, width = self._read(state)
        return nn.Sequential(*layers, self.action_head(width, actions, each))

    def build_for_pairs(self, state: InputShape, action: InputShape) -> "nn.Module":
        """[B, W], [B, A, F] -> [B, A]"""
        from torch import nn

        from assay.nets.layers import Embed, PairNetwork

        embed_state, embed_action = Embed(state), Embed(action)
        layers, width = self.hidden_layers(embed_state.width + embed_action.width)
        return PairNetwork(embed_state, embed_action, nn.Sequential(*layers, nn.Linear(width, 1)))

    def _read(self, state: InputShape) -> tuple[list["nn.Module"], int]:
        from assay.nets.layers import Embed

        embed = Embed(state)
        layers, width = self.hidden_layers(embed.width)
        return [embed, *layers], width


@dataclass(frozen=True, kw_only=True)
class FullyConnected(NetBuilder):
    """A multilayer perceptron."""

    sizes: Annotated[tuple[Count, ...], Tunable(shapes_network=True)] = (128, 64)
    """The hidden layers' widths. `[]` gives a linear model."""
    activations: Annotated[tuple[Activation, ...], ONE_OR_MANY, Tunable(shapes_network=True)] = ("relu",)
    """One for all hidden layers, or a list with one for each."""
    use_layer_norm: Annotated[Flag, Tunable(shapes_network=True)] = False
    """Normalise each hidden layer, which bounds what the network says far from the log."""
    dropout_ratio: Annotated[Fraction, Field(lt=1), Tunable(shapes_network=True)] = 0.0
    """The share of hidden units that each update leaves out."""

    def check(self) -> None:
        if len(self.activations) not in (1, len(self.sizes)):
            raise ValueError(
                f"there are {len(self.sizes)} sizes and {len(self.activations)} activations. "
                "Give one activation, or one for each size."
            )
        other_activation = self.activations not in ((), FullyConnected.activations)
        if not self.sizes and (other_activation or self.use_layer_norm or self.dropout_ratio):
            raise ValueError(
                "activations, use_layer_norm and dropout_ratio act on hidden layers. Remove them, or give sizes."
            )

    def hidden_layers(self, inputs: int) -> tuple[list["nn.Module"], int]:
        from assay.nets.layers import hidden_layer

        widths, layers = (inputs, *self.sizes), []
        for (width, size), activation in zip(itertools.pairwise(widths), itertools.cycle(self.activations)):
            layers += hidden_layer(width, size, activation, self.use_layer_norm, self.dropout_ratio)
        return layers, widths[-1]


@dataclass(frozen=True, kw_only=True)
class Dueling(FullyConnected):
    """A multilayer perceptron that learns the state's value apart from each action's advantage (Wang et al., 2016)."""

    def action_head(self, width: int, actions: int, each: int) -> "nn.Module":
        from assay.nets.layers import DuelingHead

        return DuelingHead(width, actions, each)


def _refuse_dueling(builder: NetBuilder) -> NetBuilder:
    if isinstance(builder, Dueling):
        raise ValueError(
            "Dueling is for the values of discrete actions, and this network has none. Use FullyConnected."
        )
    return builder


AnyQNetBuilder = Annotated[NetBuilder, OpenUnion(NetBuilder, (FullyConnected, Dueling), "assay.networks")]
"""For a network with one value for each discrete action."""
AnyNetBuilder = Annotated[
    NetBuilder, OpenUnion(NetBuilder, (FullyConnected,), "assay.networks"), AfterValidator(_refuse_dueling)
]
