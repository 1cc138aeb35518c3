import numpy as np
import pytest

from assay.policy.blocks import blocks, by_block
from assay.policy.ragged import Ragged
from assay.policy.states import RaggedStates

RNG = np.random.default_rng(0)
LENGTHS = {
    "even": np.full(3000, 5),
    "one long": np.r_[np.full(1500, 5), 5000, np.full(1500, 5)],
    "long-tailed": (1 + 3 * RNG.pareto(1.0, 3000)).astype(int).clip(max=10_000),
    "some empty": RNG.integers(3, size=3000),
}


def states_of(lengths):
    """A state's `x` is its number, and its candidates are numbered through all the lists."""
    offered = np.arange(1.0, 1 + lengths.sum())[:, None]
    return RaggedStates({"x": np.arange(len(lengths), dtype=float)}, {}, Ragged.of(offered, lengths))


def test_taken_and_joined_lists_are_padded_to_their_own_longest():
    states = states_of(np.array([2, 0, 4, 1]))
    some = states.take(np.array([3, 0])).joined(states.take(slice(1, 2)))
    assert some.candidates[:, :, 0].tolist() == [[7, 0], [1, 2], [0, 0]]
    assert some.allowed.tolist() == [[True, False], [True, True], [False, False]]
    assert (some.numeric["x"].tolist(), some.offered[:, 0].tolist()) == ([3, 0, 1], [7, 1, 2])


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_blocks_hold_each_state_once_and_little_padding(lengths):
    states = states_of(lengths)
    parts = [states.take(rows) for rows in blocks(states)]
    assert sorted(x for part in parts for x in part.numeric["x"]) == list(range(len(lengths)))
    assert sum(part.allowed.size for part in parts) <= 2.1 * lengths.sum()
    assert by_block(lambda _, some: some.allowed.sum(1), states).tolist() == lengths.tolist()
