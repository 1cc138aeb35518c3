"""From gradients to new weights: accumulation, averaging, clipping, the optimizers and the target networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from assay.nets.gradients import Gradients
from assay.nets.optimizers import Optimizer


class OptimizerSpec(NamedTuple):
    optimizer: Optimizer
    parts: Sequence[nn.Module | nn.Parameter]


class TargetNetwork(NamedTuple):
    """Polyak averaging: after each update `target` moves `rate` of the way to `online`."""

    target: nn.Module
    online: nn.Module
    rate: float


@dataclass(frozen=True, kw_only=True)
class StepSettings:
    mixed_precision: torch.dtype | None = None
    batches_per_update: int = 1
    clip: Callable[[list[nn.Parameter]], object] | None = None
    """Given each optimizer's parameters in turn."""
    learning_rate: float | None = None
    """In place of the first optimizer's; any others keep their ratio to it."""
    average: Callable[[list[Tensor]], None] | None = None
    """Replaces gradients by their mean over the processes that train together."""


class QuickAdam:
    """A fused Adam's step without `torch.optim`'s bookkeeping, which takes longer than the step itself.

    It calls the optimizer's own kernel on the optimizer's own state, so either of the two can make any step.
    """

    @staticmethod
    def fits(optimizer: torch.optim.Optimizer) -> bool:
        """Every parameter must have its state, which the optimizer makes in its first step."""
        group, *other_groups = optimizer.param_groups
        is_fused_adam = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW) and bool(group["fused"])
        return is_fused_adam and not other_groups and len(optimizer.state) == len(group["params"])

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


class OptimizerStep:
    """One optimizer, with its schedule and clipping."""

    def __init__(self, spec: OptimizerSpec, settings: StepSettings, scaler: torch.amp.GradScaler) -> None:
        each = (part.parameters() if isinstance(part, nn.Module) else [part] for part in spec.parts)
        self.parameters = list(dict.fromkeys(parameter for parameters in each for parameter in parameters))
        self.optimizer = spec.optimizer.build(self.parameters)
        self.full_rates = [group["lr"] for group in self.optimizer.param_groups]
        self._schedule = spec.optimizer.rate_factor
        self._clip = settings.clip
        self._scaler = scaler
        self._quick: QuickAdam | None = None

    def step(self, gradients: Gradients, progress: float, rate_scale: float) -> None:
        own = [gradient for gradient in map(gradients.get, self.parameters) if gradient is not None]
        if not own:
            return  # a delayed actor sits this update out
        factor = rate_scale * self._schedule(progress)
        for group, rate in zip(self.optimizer.param_groups, self.full_rates, strict=True):
            group["lr"] = rate * factor
        if self._quick is not None and len(own) == len(self.parameters):
            self._quick.step(own)
            return
        for parameter in self.parameters:
            parameter.grad = gradients.get(parameter)
        if self._clip is not None:
            self._scaler.unscale_(self.optimizer)
            self._clip(self.parameters)
        self._scaler.step(self.optimizer)
        self.optimizer.zero_grad()
        if self._clip is None and not self._scaler.is_enabled() and QuickAdam.fits(self.optimizer):
            self._quick = QuickAdam(self.optimizer)

    def moments(self) -> dict[str, Any]:
        return {type(self.optimizer).__name__: self.optimizer.state_dict()["state"]}

    def load_moments(self, moments: dict[str, Any]) -> None:
        """The optimizer's kind and settings stay as configured: population-based training changes them on the way."""
        state = moments.get(type(self.optimizer).__name__, {})
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self._quick = None


class Stepper:
    """Nothing here reads a tensor's value, so a GPU is never waited for."""

    def __init__(
        self,
        specs: list[OptimizerSpec],
        targets: list[TargetNetwork],
        settings: StepSettings,
        device: torch.device,
    ) -> None:
        self._settings = settings
        self._device = device
        # Gradients in float16 underflow unless the loss is scaled up.
        self._scaler = torch.amp.GradScaler(device.type, enabled=settings.mixed_precision == torch.float16)
        self.loss_weight()  # the scaler makes its scale on first use, which a captured graph would then repeat
        self._steps = [OptimizerStep(spec, settings, self._scaler) for spec in specs]
        found_rate = settings.learning_rate
        self._rate_scale = 1.0 if found_rate is None else found_rate / self._steps[0].full_rates[0]
        self._targets = [(_weights(one.target), _weights(one.online), one.rate) for one in targets]
        self._pending: Gradients = {}
        self._pending_batches = 0

    @property
    def parameters(self) -> list[nn.Parameter]:
        return [parameter for step in self._steps for parameter in step.parameters]

    @property
    def learning_rate(self) -> float:
        """Of the first optimizer, in the latest update."""
        return float(self._steps[0].optimizer.param_groups[0]["lr"])

    def loss_weight(self) -> Tensor:
        """What a batch's losses are multiplied by, for the gradients that `descend` takes."""
        return self._scaler.scale(torch.full((), 1 / self._settings.batches_per_update, device=self._device))

    def descend(self, gradients: Gradients, progress: float) -> bool:
        """Take in one batch's gradients, and say whether that completed an update."""
        for parameter, earlier in self._pending.items():
            gradients[parameter] = earlier.add_(gradients[parameter]) if parameter in gradients else earlier
        self._pending_batches = (self._pending_batches + 1) % self._settings.batches_per_update
        self._pending = gradients if self._pending_batches else {}
        if self._pending_batches:
            return False
        if self._settings.average is not None:
            self._settings.average(list(gradients.values()))
        for step in self._steps:
            step.step(gradients, progress, self._rate_scale)
        self._scaler.update()
        for targets, online, rate in self._targets:
            torch._foreach_lerp_(targets, online, rate)
        return True

    def state_dict(self) -> dict[str, Any]:
        return {"moments": [step.moments() for step in self._steps], "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for step, moments in zip(self._steps, state["moments"], strict=True):
            step.load_moments(moments)
        self._scaler.load_state_dict(state["scaler"])


def _weights(network: nn.Module) -> list[Tensor]:
    return [parameter.detach() for parameter in network.parameters()]
