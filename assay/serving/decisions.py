"""A policy's outputs as a table, with a row for each state."""

import numpy as np
import pyarrow as pa

from assay.core.arrays import Flags, Floats
from assay.core.errors import ConfigError
from assay.serving.calls import Outputs
from assay.serving.description import Description

Columns = dict[str, pa.Array]


def decision_columns(
    description: Description, outputs: Outputs, allowed: Flags, rng: np.random.Generator | None
) -> Columns:
    """With `rng` each action is drawn, and comes with its probability. Without, it is the likeliest one.

    That one has no `action_probability`: whoever always takes it follows another policy than the file's.
    """
    values = {name: tensor.double().numpy() for name, tensor in outputs.items()}
    if description.kind == "continuous":
        return _amounts(description, values["action"], values.get("spread"), rng)
    probabilities, scores, stuck = values["probabilities"], values["scores"], ~allowed.any(1)
    chosen = _choose(probabilities, rng)
    positions = pa.array(chosen, mask=stuck)
    if description.kind == "discrete":
        columns = {"action": pa.array(description.actions).take(positions)}
    else:
        columns = {"candidate": positions}
    if rng:
        taken = np.where(np.arange(allowed.shape[1]) == chosen[:, None], probabilities, 0).sum(1)
        columns["action_probability"] = pa.array(taken, mask=stuck)
    if description.kind == "parametric":
        return columns | {"probabilities": _lists(probabilities, allowed), "scores": _lists(scores, allowed)}
    for prefix, matrix in (("probability", probabilities), ("score", scores)):
        columns |= {f"{prefix}_{name}": pa.array(matrix[:, i]) for i, name in enumerate(description.actions)}
    return columns


def _choose(probabilities: Floats, rng: np.random.Generator | None) -> np.ndarray:
    if not probabilities.size:
        return np.zeros(len(probabilities), dtype=int)
    if rng is None:
        return probabilities.argmax(1)
    # One number a row, so that the draws don't depend on how the table is cut into pieces.
    totals = probabilities.cumsum(1)
    return (totals > rng.random((len(totals), 1)) * totals[:, -1:]).argmax(1)


def _amounts(description: Description, mean: Floats, spread: Floats | None, rng: np.random.Generator | None) -> Columns:
    if rng is None:
        action, further = mean, {} if spread is None else {"spread": spread}
    elif spread is None or not spread.all():
        raise ConfigError(
            "This policy does not explore, so there is nothing to draw. "
            "Train it with serving_options.exploration, or don't sample."
        )
    else:
        action, density = _draw_in_range(description, mean, spread[:, None], rng)
        further = {"action_probability": density}
    columns = dict(zip(description.actions, action.T, strict=True)) | further
    return {name: pa.array(values) for name, values in columns.items()}


def _draw_in_range(
    description: Description, mean: Floats, spread: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A draw clipped to the logged range, as the estimates assume, and the Gaussian's density there."""
    low, high = np.array(description.action_low or -np.inf), np.array(description.action_high or np.inf)
    action = (mean + spread * rng.standard_normal(mean.shape)).clip(low, high)
    return action, (np.exp(-(((action - mean) / spread) ** 2) / 2) / (np.sqrt(2 * np.pi) * spread)).prod(1)


def _lists(values: Floats, allowed: Flags) -> pa.Array:
    """Without the padding of rows that have fewer candidates."""
    return pa.ListArray.from_arrays(np.r_[0, allowed.sum(1).cumsum()].astype(np.int32), values[allowed])
