"""A fused Adam's step without `torch.optim`'s bookkeeping, which takes longer than the step itself."""

from typing import Any

import torch
from torch import Tensor, nn

from assay.nets.shortcuts import report_fallback, shortcuts_allowed


class DirectAdam:
    """Calls the optimizer's own kernel on the optimizer's own state, so either of the two can make any step.

    Every parameter must have its state, which the optimizer makes in its first step.
    """

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        [self._group] = optimizer.param_groups
        states = [optimizer.state[parameter] for parameter in self._group["params"]]
        self._counts = torch.stack([state["step"] for state in states])
        for state, count in zip(states, self._counts, strict=True):
            state["step"] = count  # a view, so that one addition advances them all
        self._weights = [parameter.detach() for parameter in self._group["params"]]
        self._state = [
            [state[name] for state in states if name in state]
            for name in ("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step")
        ]
        self._kernel = torch._fused_adamw_ if self._group["decoupled_weight_decay"] else torch._fused_adam_
        self._options = {name: self._group[name] for name in ("weight_decay", "eps", "amsgrad", "maximize")}
        self._options["beta1"], self._options["beta2"] = self._group["betas"]
        self._one = torch.ones_like(self._counts)

    def step(self, gradients: list[Tensor]) -> None:
        """One contiguous gradient for each parameter."""
        self._counts.add_(self._one)
        self._kernel(self._weights, gradients, *self._state, lr=self._group["lr"], **self._options)


def vet_direct_step(optimizer: torch.optim.Optimizer) -> bool:
    """Whether `DirectAdam` may make this optimizer's steps, by a trial beside torch's unfused Adam.

    Where the fused kernel itself fails that trial, the optimizer is set to do without it.
    """
    group, *other_groups = optimizer.param_groups
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW) or other_groups or not group["fused"]:
        return False
    if not _passes_trial(optimizer, "The fused Adam step", direct=False):
        group["fused"] = False
        return False
    return shortcuts_allowed() and _passes_trial(optimizer, "The direct Adam step", direct=True)


def _passes_trial(optimizer: torch.optim.Optimizer, shortcut: str, direct: bool) -> bool:
    try:
        if not torch.allclose(_trial(optimizer, fused=True, direct=direct), _trial(optimizer), atol=1e-5):
            raise ArithmeticError("it gave other weights")
    except Exception as error:  # a private part that has moved can raise anything
        report_fallback(shortcut, error)
        return False
    return True


def _trial(like: torch.optim.Optimizer, fused: bool = False, direct: bool = False) -> Tensor:
    """A few weights after three steps, the last of which is torch's own, so that it depends on the state."""
    weights = nn.Parameter(torch.linspace(-1, 2, 4).to(like.param_groups[0]["params"][0]))
    settings: dict[str, Any] = like.defaults | {"lr": 0.1, "weight_decay": 0.1, "fused": fused}
    optimizer = torch.optim.Adam([weights], **settings)
    for step in range(3):
        weights.grad = gradient = (weights.detach() + 2 * step).cos()
        if direct and step == 1:
            DirectAdam(optimizer).step([gradient])
        else:
            optimizer.step()
    return weights.detach()
