import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.data.batches.transitions import link
from assay.data.episodes import Episodes
from assay.data.problem import Horizon
from assay.policy.states import States


def log_of(*episodes, elapsed=None):
    """Each episode is its rewards and how it stops: `ended`, `cut`, or `given`, where the table has a last state."""
    lengths = [len(rewards) for rewards, _ in episodes]
    rows, last = sum(lengths), np.cumsum(lengths) - 1
    stops = np.array([stop for _, stop in episodes])
    next_state, terminal = np.arange(1, rows + 1), np.zeros(rows, bool)
    next_state[last] = np.where(stops == "given", rows + np.cumsum(stops == "given") - 1, -1)
    terminal[last] = stops == "ended"
    return Episodes(
        states=States({}, {}, np.ones((rows + sum(stops == "given"), 1), bool)),
        action=np.zeros(rows, int),
        propensity=None,
        reward=np.concatenate([rewards for rewards, _ in episodes]).astype(float),
        terminal=terminal,
        next_state=next_state,
        elapsed=np.ones(rows) if elapsed is None else np.array(elapsed, float),
        episode=np.repeat(np.arange(len(episodes)), lengths),
        unit=np.arange(len(episodes)),
        is_start=np.ones(len(episodes), bool),
    )


def links(episodes, horizon):
    """(row, next state, reward, discount) of each transition."""
    return list(zip(*(part.tolist() for part in link(episodes, horizon)), strict=True))


def test_an_end_discounts_to_nothing_and_a_cut_off_row_is_no_target():
    episodes = log_of(([1, 2], "ended"), ([3, 4], "cut"), ([5], "given"))
    assert links(episodes, Horizon(0.5)) == [(0, 1, 1, 0.5), (1, 1, 2, 0), (2, 3, 3, 0.5), (4, 5, 5, 0.5)]


def test_with_gamma_0_every_row_is_a_target_even_where_no_time_passes():
    assert links(log_of(([3, 4], "cut"), elapsed=[0, 1]), Horizon(0.0, 3)) == [(0, 0, 3, 0), (1, 1, 4, 0)]


def test_several_steps_stop_at_an_end_and_short_of_a_cut_off_row():
    episodes = log_of(([8, 8, 8], "ended"), ([8, 8, 100], "cut"))
    expected = [(0, 0, 14, 0), (1, 1, 12, 0), (2, 2, 8, 0), (3, 5, 12, 0.25), (4, 5, 8, 0.5)]
    assert links(episodes, Horizon(0.5, multi_steps=3)) == expected


def test_time_between_rows_is_the_power_of_gamma():
    episodes = log_of(([8, 8, 8], "cut"), elapsed=[2, 1, 1])
    assert links(episodes, Horizon(0.5, multi_steps=2)) == [(0, 2, 10, 0.125), (1, 2, 8, 0.5)]


episode = st.tuples(st.lists(st.integers(-5, 5), min_size=1, max_size=6), st.sampled_from(["ended", "cut", "given"]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(episode, min_size=1, max_size=4), st.integers(1, 7))
def test_true_values_satisfy_every_transition_whatever_its_number_of_steps(log, steps):
    episodes = log_of(*log)
    value = np.full(len(episodes.states), 17.0)  # of the states whose future the log doesn't show
    for row in reversed(np.flatnonzero(~episodes.cut_off)):
        value[row] = episodes.reward[row] + (0 if episodes.terminal[row] else 0.9 * value[episodes.next_state[row]])
    row, next_state, reward, discount = link(episodes, Horizon(0.9, steps))
    assert value[row] == pytest.approx(reward + discount * value[next_state])
