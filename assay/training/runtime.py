"""PyTorch's process-wide settings during a training."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from assay.core.errors import AssayError
from assay.nets.threads import limited_threads
from assay.training.loading import new_learner
from assay.training.plan import TrainingPlan

WORK_PER_THREAD = 2**24
"""With less than this to do, a further thread costs about what it saves."""


@contextmanager
def training_runtime(plan: TrainingPlan, device: torch.device) -> Iterator[None]:
    """The caller's settings and random numbers are back afterwards."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[device] if device.type == "cuda" else []))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
        stack.enter_context(limited_threads(_useful_threads(plan)))
        # Adam's moments for a dead unit decay into denormal numbers, which are many times slower.
        stack.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)
        if plan.trainer_options.deterministic:
            stack.callback(torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled())
            torch.use_deterministic_algorithms(True)
        try:
            yield
        except torch.OutOfMemoryError:
            raise AssayError(
                "The GPU's memory ran out. Lower reader_options.minibatch_size, or resource_options.memory so that "
                "fewer rows stay on it, or set use_gpu to false."
            ) from None


def work_of_update(plan: TrainingPlan) -> int:
    """Weights times batch rows."""
    return plan.batch_size * sum(weight.numel() for weight in new_learner(plan).parameters() if weight.requires_grad)


def _useful_threads(plan: TrainingPlan) -> int:
    allowed = plan.resource_options.threads // plan.hardware.devices
    return max(1, min(allowed, work_of_update(plan) // WORK_PER_THREAD))
