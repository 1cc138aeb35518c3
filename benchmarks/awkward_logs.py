"""Logs whose shape could cost more memory than their size: very many features, and lists of very unlike length."""

import numpy as np
import pyarrow as pa

ACTIONS, EPISODE_ROWS, EXPLORATION = 4, 20, 0.5


def many_features(rows, features, *, episodes):
    """The logger is uniform, and the action that pays depends on `x_0`. With `episodes`, `x_1` moves by the action."""
    rng = np.random.default_rng(0)
    x, action = rng.normal(size=(features, rows)), rng.integers(ACTIONS, size=rows)
    columns = {"action": action, "action_probability": np.full(rows, 1 / ACTIONS)}
    columns["reward"] = (action == (x[0] > 0)) + rng.normal(size=rows)
    if episodes:
        episode, step = np.divmod(np.arange(rows), EPISODE_ROWS)
        x[1] += np.where(step > 0, np.roll(action, 1), 0)
        columns |= {"mdp_id": episode, "sequence_number": step, "terminal": step == EPISODE_ROWS - 1}
    return pa.table(columns | {f"x_{i}": values for i, values in enumerate(x)})


def candidate_lists(lengths, seed=0):
    """A row for each of `lengths`. The logger favours the last candidate, and one whose style suits the taste pays."""
    rng, rows, offsets = np.random.default_rng(seed), len(lengths), np.r_[0, np.cumsum(lengths)]
    taste, (explores, place, luck) = rng.uniform(-1, 1, rows), rng.random((3, rows))
    position = np.where(explores < EXPLORATION, (place * lengths).astype(int), lengths - 1)
    features = rng.uniform(-1, 1, (offsets[-1], 3))
    offered = pa.StructArray.from_arrays(list(features.T), ["price", "rating", "style"])
    chosen = offsets[:-1] + position
    return pa.table(
        {
            "id": np.arange(rows),
            "x_taste": taste,
            "possible_actions": pa.ListArray.from_arrays(offsets.astype(np.int32), offered),
            "action": offered.take(chosen),
            "action_probability": EXPLORATION / lengths + (1 - EXPLORATION) * (position == lengths - 1),
            "reward": (luck > np.abs(features[chosen, 2] - taste)).astype(float),
        }
    )
