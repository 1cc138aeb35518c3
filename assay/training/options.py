"""The trainer's controls."""

from dataclasses import dataclass
from typing import Annotated, Literal

from assay.core.config.base import Config
from assay.core.config.fields import Count, Flag, NonNegative, Positive, Tunable

Precision = Literal["32-true", "64-true", "bf16-mixed", "16-mixed"]


@dataclass(frozen=True, kw_only=True)
class EarlyStopping(Config):
    """Stops when the figure that chooses the epoch stalls; where nothing chooses, when the eval loss does."""

    patience: Count = 3
    """Epochs without a gain."""
    min_delta: NonNegative = 0.0
    """The least change that counts as a gain."""


@dataclass(frozen=True, kw_only=True)
class TrainerOptions(Config):
    """Where and how the updates are made."""

    updates_per_epoch: Annotated[Count | None, Tunable()] = None
    """An epoch is this many updates. The default is the manager's, times a factor that grows with a large log."""
    accelerator: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` uses a GPU where there is one."""
    devices: Count | None = None
    """Processes that train on each node, with a GPU each where GPUs are used. The default is one for each of
    `resource_options.gpu`, or else one."""
    num_nodes: Count = 1
    """Machines that train together. They must share the run folder."""
    strategy: Literal["auto", "ddp"] = "auto"
    """`ddp` gives each process a shard of the train split and averages the gradients. `auto` does so where there
    are several processes."""
    precision: Precision = "32-true"
    """Of the training arithmetic; `16-mixed` needs a GPU. The exported networks are float32 in every case."""
    gradient_clip_val: Annotated[Positive | None, Tunable()] = None
    """The limit on each optimizer's gradients."""
    gradient_clip_algorithm: Literal["norm", "value"] = "norm"
    """Whether that limit is on their joint norm, or on each value."""
    accumulate_grad_batches: Count = 1
    """Batches whose gradients are averaged for one update."""
    early_stopping: EarlyStopping | None = None
    """`{}` turns it on with its defaults."""
    deterministic: Flag = False
    """Allow only PyTorch's deterministic kernels. Runs on a CPU repeat without it."""
    find_learning_rate: Flag = False
    """Before training, try a range of rates briefly, and take the lowest that does nearly as well as the best."""
    find_batch_size: Flag = False
    """Before training, double `minibatch_size` for as long as that clearly raises the rows a second."""
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    """Lightning's profiler of that name, which writes its report to the run's `training` folder."""

    def check(self) -> None:
        if self.gradient_clip_algorithm == "value" and self.gradient_clip_val is None:
            raise ValueError("gradient_clip_algorithm has no effect without gradient_clip_val. Add that limit.")
        if self.deterministic and self.find_batch_size:
            raise ValueError("find_batch_size goes by the clock, so it can't be deterministic. Turn one of them off.")
