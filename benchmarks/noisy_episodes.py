"""The share of the gap between the logger and the optimum that the default `DiscreteDQN` closes on `Ward`.

The value is that of the exported file, with its exploration, and with the epoch that the eval split chose. Beside it
stands counting: value iteration on the whole log's transitions, among the actions seen 20 times in a condition.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from assay import load_policy, train_workflow
from assay.policy.policy import Decisions, Policy
from assay.simulators import Ward
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup

WARDS = {"large": (Ward(), 30_000), "small": (Ward(conditions=300, features=24, treatments=16, seed=1), 14_000)}
"""With the episodes of a log."""
LEAST_COUNT = 20
ITERATIONS = 100


def counting(ward: Ward, episodes: int, seed: int) -> Policy:
    log, shape = ward.episodes(episodes, seed), (ward.conditions, ward.treatments)
    condition = ward.condition_of(log.states)
    pair = condition * ward.treatments + log.action
    counts = np.bincount(pair, minlength=np.prod(shape)).reshape(shape)
    trusted, q = counts >= np.minimum(counts.max(1, keepdims=True), LEAST_COUNT), np.zeros(shape)
    for _ in range(ITERATIONS):
        targets = log.reward + ward.gamma * (log.next_state >= 0) * q.max(1)[condition[log.next_state]]
        q = np.where(trusted, np.bincount(pair, targets, counts.size).reshape(shape) / counts.clip(min=1), -np.inf)
    return lambda states: Decisions(probabilities=np.eye(ward.treatments)[q.argmax(1)[ward.condition_of(states)]])


def learned(ward: Ward, episodes: int, seed: int, folder: Path, *, propensities: bool) -> Policy:
    table = ward.log(episodes, seed)
    config = ward.config(table if propensities else table.drop_columns("action_probability"))
    setup = prepare_setup(make_run_config(config), folder / "log")
    log = setup.log
    options: dict[str, Any] = {"seed": seed, "resource_options": {"cpu": 1}, "out": folder / "run"}
    output = train_workflow(config["model"], log.train, log.eval, setup_data=setup, **options)
    return load_policy(output.policy_path).for_log(ward.schema)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wards", nargs="+", choices=list(WARDS), default=list(WARDS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="odd ones log no propensities")
    options = parser.parse_args()
    print("| Ward | Seed | Counting | DiscreteDQN |\n|---|---|---|---|")
    for name in options.wards:
        ward, episodes = WARDS[name]
        logged, best = ward.true_value(ward.logger), ward.true_value(ward.policy(1.0, 0.0))
        for seed in options.seeds:
            with tempfile.TemporaryDirectory() as folder:
                ours = learned(ward, episodes, seed, Path(folder), propensities=seed % 2 == 0)
                values = [ward.true_value(policy) for policy in (counting(ward, episodes, seed), ours)]
            shares = " | ".join(f"{(value - logged) / (best - logged):.2f}" for value in values)
            print(f"| {name} | {seed} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
