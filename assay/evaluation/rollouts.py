"""A policy played in the learned model, up to the fence around what the log has seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from assay.core.arrays import Floats, Integers
from assay.evaluation.choices import explored, pick
from assay.evaluation.dynamics import Dynamics
from assay.evaluation.models.ensemble import MEMBERS
from assay.evaluation.models.history import History
from assay.evaluation.outcomes import Outcomes
from assay.evaluation.sample import Sample
from assay.nets.threads import one_thread
from assay.policy.policy import Policy

MOST_STEPS = 1000


@dataclass(frozen=True)
class Rollouts:
    """[K, R] each: every member plays from the same R starts, with the same luck."""

    inside: Floats
    """The discounted reward up to the fence."""
    outside: Floats
    """What the model, which can only guess there, expects past the fence."""
    escape: Floats
    """The discounted chance of passing the fence."""
    doubtful: Floats
    """The part of `inside` that a longer run of actions than any in the log may lose.

    By Laplace's rule of succession, what held for L steps holds until step t with the chance (L + 1) / (t + 1).
    """
    decisions: Floats
    """Their discounted number."""
    decisions_past_edges: Floats
    """[2M]: the mean of that number, up to the fence, after each average of past actions has left the log."""


@one_thread
def roll_out(
    policy: Policy,
    dynamics: Dynamics,
    outcomes: Outcomes,
    history: History,
    sample: Sample,
    starts: Integers,
    rest: float,
    seed: int,
) -> Rollouts:
    """From the states `starts` [R]. Ends are not drawn: the chance of having survived weights each reward.

    Once discounts and ends leave a weight of `rest`, what remains is taken to go on as the last step did.
    """
    encoder, memory, rng = sample.encoder, sample.memory, np.random.default_rng(seed)
    assert memory is not None
    rows = np.tile(starts, MEMBERS)
    states, averages = sample.episodes.states.take(rows), memory.blank(sample.codes[rows])
    weight, escaped, past_edges = np.ones(len(rows)), np.zeros(len(rows), bool), np.zeros(len(history.edge_means))
    unfamiliar = np.zeros((len(rows), len(history.edge_means)), bool)
    inside, outside, escape, doubtful, count, logged_steps = np.zeros((6, len(rows)))
    action: NDArray[Any]
    for step in range(min(memory.time_limit or MOST_STEPS, MOST_STEPS)):
        decisions = policy(states)
        if decisions.probabilities is not None:
            action = pick(decisions.probabilities, np.tile(rng.random(len(starts)), MEMBERS))
        else:
            noise = rng.normal(size=(len(starts), len(encoder.schema.actions)))
            action = explored(decisions, np.tile(noise, (MEMBERS, 1)), encoder.schema)
        codes = encoder.actions(states, action[:, None])[:, 0]
        past = memory.with_clock(averages, np.full(len(rows), step))
        inputs = torch.cat([encoder.states(states), past, codes], 1).view(MEMBERS, len(starts), -1)
        move = dynamics.advance(states, inputs, rng)
        reward, onward = outcomes.step_rewards(inputs, move.hazard), sample.gamma * (1 - move.hazard)
        last = (weight * onward).mean() < rest or step == MOST_STEPS - 1
        steps = 1.0
        if last and memory.time_limit is None:
            steps /= max(1 - np.average(onward, weights=weight), 1 / MOST_STEPS)
        reward = reward * steps
        inside += weight * reward * ~escaped
        outside += weight * reward * escaped
        logged_steps += ~unfamiliar.any(1)
        doubtful += weight * reward * ~escaped * (1 - (logged_steps + 1) / (step + 2))
        past_edges += steps * (weight * ~escaped) @ unfamiliar / len(rows)
        count += weight
        weight, states, averages = weight * onward, move.states, memory.after(averages, codes)
        unseen = history.is_unseen(averages.numpy())  # [K * R, 2M]
        past_fence = move.past_fence | (unseen & np.tile(history.matters, 2)).any(1)
        escape += weight * (past_fence & ~escaped)
        if last and (memory.time_limit is None or weight.mean() < rest**2):
            break
        escaped, unfamiliar = escaped | past_fence, unfamiliar | unseen
    totals = np.reshape([inside, outside, escape, doubtful, count], (5, MEMBERS, -1))
    return Rollouts(totals[0], totals[1], totals[2], totals[3], totals[4], past_edges)
