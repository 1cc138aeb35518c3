"""A policy played in the learned model, within the log's support and beyond it."""

from dataclasses import dataclass

import numpy as np
import torch

from assay.core.arrays import Floats, Integers
from assay.evaluation.models.dynamics import Dynamics
from assay.evaluation.models.ensemble import MEMBERS
from assay.evaluation.models.history import HistorySupport
from assay.evaluation.models.returns import ReturnModel
from assay.evaluation.samples.sample import Sample
from assay.nets.threads import one_thread
from assay.policy.policy import Policy

MOST_STEPS = 1000


@dataclass(frozen=True)
class Rollouts:
    """[K, R] each: every member plays from the same R starts, with common random numbers."""

    inside: Floats
    """The discounted reward within the support."""
    outside: Floats
    """What the model, which can only guess there, expects beyond the support."""
    out_of_support_rate: Floats
    """The discounted chance of leaving the support."""
    doubtful: Floats
    """The part of `inside` that a longer run of actions than any in the log may lose.

    By Laplace's rule of succession, what held for L steps holds until step t with the chance (L + 1) / (t + 1).
    """
    decisions: Floats
    """Their discounted number."""
    decisions_past_edges: Floats
    """[2M]: the mean of that number, within the support, after each average of past actions has left the log."""


@one_thread
def roll_out(
    policy: Policy,
    dynamics: Dynamics,
    returns: ReturnModel,
    history: HistorySupport,
    sample: Sample,
    starts: Integers,
    rest: float,
    seed: int,
) -> Rollouts:
    """From the states `starts` [R]. Ends are not drawn: the chance of having survived weights each reward.

    Once discounts and ends leave a weight of `rest`, what remains is taken to go on as the last step did.
    """
    encoder, space, memory, rng = sample.encoder, sample.encoder.space, sample.memory, np.random.default_rng(seed)
    assert memory is not None
    rows = np.tile(starts, MEMBERS)
    states, averages = sample.episodes.states.take(rows), memory.blank(sample.codes[rows])
    weight, has_left, past_edges = np.ones(len(rows)), np.zeros(len(rows), bool), np.zeros(len(history.edge_means))
    unfamiliar = np.zeros((len(rows), len(history.edge_means)), bool)
    inside, outside, out_of_support_rate, doubtful, count, logged_steps = np.zeros((6, len(rows)))
    for step in range(min(memory.time_limit or MOST_STEPS, MOST_STEPS)):
        action = space.sample(policy(states), np.concatenate([space.noise(rng, len(starts))] * MEMBERS))
        codes = encoder.actions(states, action[:, None])[:, 0]
        past = memory.with_clock(averages, np.full(len(rows), step))
        inputs = torch.cat([encoder.states(states), past, codes], 1).view(MEMBERS, len(starts), -1)
        move = dynamics.advance(states, inputs, rng)
        reward, onward = returns.step_rewards(inputs, move.hazard), sample.gamma * (1 - move.hazard)
        last = (weight * onward).mean() < rest or step == MOST_STEPS - 1
        steps = 1.0
        if last and memory.time_limit is None:
            steps /= max(1 - np.average(onward, weights=weight), 1 / MOST_STEPS)
        reward = reward * steps
        inside += weight * reward * ~has_left
        outside += weight * reward * has_left
        logged_steps += ~unfamiliar.any(1)
        doubtful += weight * reward * ~has_left * (1 - (logged_steps + 1) / (step + 2))
        past_edges += steps * (weight * ~has_left) @ unfamiliar / len(rows)
        count += weight
        weight, states, averages = weight * onward, move.states, memory.after(averages, codes)
        unseen = history.is_unseen(averages.numpy())  # [K * R, 2M]
        out_of_support = move.out_of_support | (unseen & np.tile(history.matters, 2)).any(1)
        out_of_support_rate += weight * (out_of_support & ~has_left)
        if last and (memory.time_limit is None or weight.mean() < rest**2):
            break
        has_left, unfamiliar = has_left | out_of_support, unfamiliar | unseen
    totals = np.reshape([inside, outside, out_of_support_rate, doubtful, count], (5, MEMBERS, -1))
    return Rollouts(totals[0], totals[1], totals[2], totals[3], totals[4], past_edges)
