"""From `States` to the arguments of the serving contract's call, and from its outputs to `Decisions`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.serving.description import Description

Outputs = dict[str, Tensor]
Call = tuple[list[Any], Outputs]
"""Arguments, and what came out."""

_ROWS_AT_ONCE = 8192


def arguments(description: Description, states: States) -> list[Any]:
    """The call's arguments, in order."""
    numeric = {name: torch.tensor(states.numeric[name], dtype=torch.float64) for name in description.numeric}
    categorical = {name: states.categorical[name].tolist() for name in description.categorical}
    return [numeric, categorical, *(further_inputs(description, states).values() or [None])]


def further_inputs(description: Description, states: States) -> dict[str, Tensor]:
    """The tensors that follow the features. States hold no action, so a critic gets some from all over the range."""
    match description.kind:
        case "discrete":
            return {"allowed": torch.tensor(states.allowed)}
        case "parametric":
            return {"allowed": torch.tensor(states.allowed), "candidates": torch.tensor(states.candidates)}
        case "critic":
            return {"action": torch.tensor(np.linspace(description.action_low, description.action_high, len(states)))}
        case _:
            return {}


@torch.no_grad()
def in_pieces(call: Callable[[States], Outputs], states: States) -> Outputs:
    """Bounds the memory of a call. Each candidate of a parametric policy counts as a row."""
    size = _ROWS_AT_ONCE if states.candidates is None else max(_ROWS_AT_ONCE // max(states.allowed.shape[1], 1), 1)
    if len(states) <= size:
        return call(states)
    pieces = [call(states.take(slice(start, start + size))) for start in range(0, len(states), size)]
    return {name: torch.cat([piece[name] for piece in pieces]) for name in pieces[0]}


def as_decisions(outputs: Outputs) -> Decisions:
    names = [name for name in ("probabilities", "action", "spread") if name in outputs]
    return Decisions(**{name: outputs[name].double().numpy() for name in names})
