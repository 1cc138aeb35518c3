"""From a plan to its data and its learner, ready for updates. Every process that trains goes this way."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from assay.core.config.base import Config
from assay.data.batches.batch import AnyBatch, Batch
from assay.data.batches.module import Shard, TrainingData
from assay.nets.learner import Learner
from assay.nets.optimizers import Optimizer
from assay.nets.stepper import StepSettings
from assay.training.checkpoint import Checkpoint
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan

_MIXED_PRECISIONS = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def load_data(plan: TrainingPlan, rank: int = 0, device_index: int = 0) -> TrainingData:
    """It serves every plan with the same setup, horizon, hardware and precision."""
    hardware = plan.hardware
    return TrainingData(
        setup=plan.setup,
        horizon=plan.manager.horizon,
        memory_bytes=plan.resource_options.memory_bytes // hardware.devices,
        device=torch.device("cuda", device_index) if hardware.on_gpu else torch.device("cpu"),
        dtype=torch.float64 if plan.trainer_options.precision == "64-true" else torch.float32,
        shard=Shard(rank, hardware.processes),
        gpu_bytes=int(_gpu_memory(device_index) * plan.gpu_share) if hardware.on_gpu else None,
    )


def _gpu_memory(index: int) -> int:
    """All of it. What is free changes from run to run, and the order of the batches would change with it."""
    return int(torch.cuda.get_device_properties(index).total_memory)


def new_learner(plan: TrainingPlan) -> Learner:
    """Untrained, with the weights that the plan's seed gives."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(plan.seed)
        return plan.manager.build_learner(plan.setup.problem())


def ready_learner(
    plan: TrainingPlan,
    data: TrainingData,
    checkpoint: Checkpoint,
    average: Callable[[list[Tensor]], None] | None = None,
) -> Learner:
    """On the data's device, and as `checkpoint` left it."""
    options = plan.trainer_options
    learner = new_learner(plan).to(data.device, data.dtype)
    learner.load_state_dict(checkpoint.weights)
    learner.updates = checkpoint.updates
    settings = StepSettings(
        replays=not has_plug_in(plan.manager),
        mixed_precision=_MIXED_PRECISIONS.get(options.precision),
        batches_per_update=options.accumulate_grad_batches,
        clip=_clipping(options),
        learning_rate=checkpoint.found_learning_rate,
        average=average,
    )
    learner.get_ready(settings, plan.epochs * plan.updates_per_epoch)
    if checkpoint.stepper is not None:
        learner.stepper.load_state_dict(checkpoint.stepper)
    return learner


def has_plug_in(config: object) -> bool:
    """Whether code from outside Assay can take part in a manager's losses. An optimizer's can't.

    Such code may read Python values that change between updates, and a replay would keep their first ones.
    """
    if isinstance(config, tuple):
        return any(map(has_plug_in, config))
    if not isinstance(config, Config) or isinstance(config, Optimizer):
        return False
    return not type(config).__module__.startswith("assay.") or has_plug_in(tuple(vars(config).values()))


class BatchStream:
    """The batches of one step after another, from where `checkpoint` stopped."""

    def __init__(self, plan: TrainingPlan, data: TrainingData, checkpoint: Checkpoint) -> None:
        self.batch_size = checkpoint.found_batch_size or plan.batch_size
        self._data = data
        self._seed = (plan.seed, data.shard.rank)
        self._batches_per_update = plan.trainer_options.accumulate_grad_batches
        self._position = checkpoint.updates * self._batches_per_update
        self._stream = data.shuffled(self.batch_size, plan.seed, start=self._position)

    def take(self, updates: int) -> Iterator[AnyBatch]:
        """Torch is seeded by the position, so that dropout and sampling don't depend on what ran between steps."""
        seed_torch(int(np.random.SeedSequence([*self._seed, self._position]).generate_state(1)[0]), self._data.device)
        count = updates * self._batches_per_update
        self._position += count
        return itertools.islice(self._stream, count)

    def one_pass(self) -> Iterator[Batch]:
        return self._data.one_pass(self.batch_size)


def seed_torch(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` visits every kind of device, which takes as long as an update."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def _clipping(options: TrainerOptions) -> Callable[[list[nn.Parameter]], object] | None:
    if options.gradient_clip_val is None:
        return None
    if options.gradient_clip_algorithm == "value":
        return functools.partial(nn.utils.clip_grad_value_, clip_value=options.gradient_clip_val, foreach=True)
    return functools.partial(nn.utils.clip_grad_norm_, max_norm=options.gradient_clip_val, foreach=True)
