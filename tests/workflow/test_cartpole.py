"""A converted ParametricDQN balances the pole for ReAgent's clients."""

import json
from pathlib import Path

import numpy as np
import torch

from assay.serving import jit

CONFIG = """
input_table_spec: {table_name: log.jsonl, table_sample: 90, eval_table_sample: 10}
model:
  ParametricDQN:
    trainer_param:
      rl: {gamma: 0.99, target_update_rate: 0.1}
      optimizer: {Adam: {lr: 0.01, weight_decay: 0.01}}
    eval_parameters: {calc_cpe_in_training: false}
num_epochs: 3
"""
SPARSE_ACTIONS = [{"4": 1.0}, {"5": 1.0}]
STEPS = 200


def step(states, right):
    """The cart and pole of Barto, Sutton and Anderson (1983): the next states [B, 4], and which have failed."""
    _, speed, angle, spin = states.T
    push = (np.where(right, 10.0, -10.0) + 0.05 * spin**2 * np.sin(angle)) / 1.1
    turn = (9.8 * np.sin(angle) - np.cos(angle) * push) / (0.5 * (4 / 3 - np.cos(angle) ** 2 / 11))
    states = states + 0.02 * np.c_[speed, push - turn * np.cos(angle) / 22, spin, turn]
    return states, (abs(states[:, 0]) > 2.4) | (abs(states[:, 2]) > 0.21)


def play(choose, episodes):
    """Each step's running episodes, with their states, their actions and whether they then fail."""
    running, states = np.arange(episodes), np.random.default_rng(0).uniform(-0.05, 0.05, (episodes, 4))
    for _ in range(STEPS):
        following, failed = step(states, right := choose(states))
        yield running, states, right, failed
        running, states = running[~failed], following[~failed]
        if not len(running):
            return


def test_one_hot_actions_mean_the_same_with_present_zeros_and_the_network_learns(assay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)

    def logger(states):
        return (states[:, 2] + 0.3 * states[:, 3] > 0) ^ (rng.random(len(states)) < 0.3)

    with open("log.jsonl", "w") as file:
        for number, columns in enumerate(play(logger, 40)):
            for episode, state, right, failed in zip(*(column.tolist() for column in columns), strict=True):
                row = {"mdp_id": episode, "sequence_number": number, "state_features": dict(enumerate(state))}
                row |= {"action": SPARSE_ACTIONS[right], "possible_actions": SPARSE_ACTIONS}
                print(json.dumps(row | {"reward": 1, "terminal": failed}), file=file)
    Path("reagent.yaml").write_text(CONFIG)
    assert "weight_decay: values are scaled" in assay("convert", "reagent.yaml", "--out", "job.yaml").out
    whole = "input_table_spec={table_name: log.jsonl, table_sample: 100}"  # a verdict takes longer than training
    assert assay("run", "job.yaml", "--out", "run", "--set", whole).status == 0
    module = jit.load("run/default_model_reagent.torchscript")

    def client(states):
        state = torch.tensor(states).float().repeat_interleave(2, 0), torch.ones(2 * len(states), 4)
        one_hot = torch.eye(2).repeat(len(states), 1)
        values = module(state, (one_hot, torch.ones_like(one_hot)))[1]
        assert torch.equal(values, module(state, (one_hot, one_hot))[1])
        return values.view(-1, 2).argmax(1).numpy() == 1

    assert sum(len(running) for running, *_ in play(client, 20)) / 20 > 180
