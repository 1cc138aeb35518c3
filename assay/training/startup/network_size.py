"""The refusal of a network that no memory here holds, before the system ends the run for it. It needs no torch."""

import itertools

from assay.core.errors import ConfigError
from assay.core.system.limits import usable_memory
from assay.nets.networks import FullyConnected
from assay.training.plan import TrainingPlan

_BYTES = 4
_COPIES_OF_A_WEIGHT = 4
"""Itself, its gradient and Adam's two moments."""


def refuse_oversized_networks(plan: TrainingPlan) -> None:
    """By a lower bound, which leaves out target networks and what encoding adds to the inputs."""
    schema, memory = plan.setup.log.schema, usable_memory()
    atoms = getattr(plan.manager, "num_atoms", 1)
    inputs, outputs = len(schema.numeric) + len(schema.categorical), max(len(schema.actions), 1) * atoms
    for key, builder in vars(plan.manager).items():
        if not isinstance(builder, FullyConnected):
            continue
        widths = (inputs, *builder.sizes, outputs)
        weights = sum(width * following for width, following in itertools.pairwise(widths))
        batch = min(plan.batch_size, plan.setup.log.train.rows)
        needed = _BYTES * (_COPIES_OF_A_WEIGHT * weights + batch * sum(widths))
        # On a GPU, this machine's memory holds only the first weights.
        if needed > memory and (_BYTES * weights > memory or not plan.hardware.on_gpu):
            raise ConfigError(
                f"The model's {key} has {weights:,} weights, and training it on batches of {batch:,} takes over "
                f"{needed / 2**30:,.1f} GiB. This machine has {memory / 2**30:,.1f} GiB. Lower its sizes, now "
                f"{list(builder.sizes)}{', or num_atoms' * (atoms > 1)}."
            )
