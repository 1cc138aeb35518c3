"""From gradients to new weights: accumulation, averaging, clipping, the optimizers and the target networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from assay.nets.direct_adam import DirectAdam, vet_direct_step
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
    replays: bool = False
    """Whether a learner's `replayable` losses may be captured. Only code that is known to keep that mark's rule may."""
    mixed_precision: torch.dtype | None = None
    batches_per_update: int = 1
    clip: Callable[[list[nn.Parameter]], object] | None = None
    """Given each optimizer's parameters in turn."""
    learning_rate: float | None = None
    """In place of the first optimizer's; any others keep their ratio to it."""
    average: Callable[[list[Tensor]], None] | None = None
    """Replaces gradients by their mean over the processes that train together."""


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
        self._may_be_direct = vet_direct_step(self.optimizer) and settings.clip is None and not scaler.is_enabled()
        self._direct: DirectAdam | None = None

    def step(self, gradients: Gradients, progress: float, rate_scale: float) -> None:
        own = [gradient for gradient in map(gradients.get, self.parameters) if gradient is not None]
        if not own:
            return  # a delayed actor sits this update out
        factor = rate_scale * self._schedule(progress)
        for group, rate in zip(self.optimizer.param_groups, self.full_rates, strict=True):
            group["lr"] = rate * factor
        if self._direct is not None and len(own) == len(self.parameters):
            self._direct.step(own)
            return
        for parameter in self.parameters:
            parameter.grad = gradients.get(parameter)
        if self._clip is not None:
            self._scaler.unscale_(self.optimizer)
            self._clip(self.parameters)
        self._scaler.step(self.optimizer)
        self.optimizer.zero_grad()
        if self._may_be_direct and len(self.optimizer.state) == len(self.parameters):
            self._direct = DirectAdam(self.optimizer)

    def moments(self) -> dict[str, Any]:
        return {type(self.optimizer).__name__: self.optimizer.state_dict()["state"]}

    def load_moments(self, moments: dict[str, Any]) -> None:
        """The optimizer's kind and settings stay as configured: population-based training changes them on the way."""
        state = moments.get(type(self.optimizer).__name__, {})
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        self._direct = None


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
        self._targets = [
            (_weights(one.target), _weights(one.online), get_ema_multi_avg_fn(1 - one.rate)) for one in targets
        ]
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
        for targets, online, follow in self._targets:
            follow(targets, online, 0)
        return True

    def state_dict(self) -> dict[str, Any]:
        return {"moments": [step.moments() for step in self._steps], "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for step, moments in zip(self._steps, state["moments"], strict=True):
            step.load_moments(moments)
        self._scaler.load_state_dict(state["scaler"])


def _weights(network: nn.Module) -> list[Tensor]:
    return [parameter.detach() for parameter in network.parameters()]
