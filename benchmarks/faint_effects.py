"""The bandit methods on an experiment with faint effects: a whole cross-fitted run beside one fit of EconML's forest.

A score is the true value of the likeliest actions on new rows, where the logger has 0 and the best policy 1.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from assay import load_policy
from assay.core.config.yaml_file import write_config_file
from benchmarks import econml_peer

ROWS = 80_000
SPLIT = {"nothing": 0.5, "discount": 0.25, "trial": 0.25}
METHODS = ["Auto", "BoostedTrees", "PolicyTree", "RewardRegression"]


def subscribers(count, rng):
    """Former ones, with five columns that matter and fifteen that don't."""
    columns = {
        "months_away": rng.gamma(2, 5, count).round(),
        "months_paid": rng.poisson(9, count) + 1,
        "price": rng.lognormal(2.6, 0.45, count).round(2),
        "plan": rng.choice(["basic", "family", "student"], count, p=[0.55, 0.3, 0.15]),
        "opens_mail": rng.random(count) < 0.4,
        "country": rng.choice(list("ABCDEFGHIJKLMN"), count),
    }
    for number in range(14):
        columns[f"survey_{number}"] = np.where(rng.random(count) < number / 40, np.nan, rng.normal(size=count))
    return pd.DataFrame(columns)


def prospects(table):
    """[N, A] each: the chance of coming back, about one in twenty, and what that earns on average."""
    usual = 0.03 * (table.months_paid / 9) ** 0.5 * np.exp(0.6 * table.opens_mail - 0.02 * table.months_away)
    discount = 1.1 + 1.0 * (table.price > 15) + 0.4 * (table.plan == "student")
    trial = 0.9 + 1.3 / (1 + np.exp((12 - table.months_away) / 2))
    chance = usual.to_numpy()[:, None] * np.c_[np.ones(len(table)), discount, trial]
    return chance, 6 * table.price.to_numpy()[:, None] * [1, 0.7, 0.8]


def experiment(rows, seed):
    rng = np.random.default_rng(seed)
    table, action = subscribers(rows, rng), rng.choice(len(SPLIT), rows, p=list(SPLIT.values()))
    chance, worth = (each[np.arange(rows), action] for each in prospects(table))
    return table, action, (rng.random(rows) < chance) * worth * rng.gamma(4, 0.25, rows)


def score(fresh, action):
    means = np.multiply(*prospects(fresh))
    logged = means.mean(0) @ list(SPLIT.values())
    return (means[np.arange(len(fresh)), action].mean() - logged) / (means.max(1).mean() - logged)


def whole_run(method, table, action, reward, fresh, folder):
    """The CPU seconds of a new process, from the table to the verdict, and its policy's actions."""
    table.assign(action=np.array(list(SPLIT))[action], reward=reward).to_parquet(folder / "log.parquet")
    columns = {"state_features": list(table)}
    spec = {"table_name": "log.parquet", "columns": columns, "traffic_split": SPLIT, "cross_fit": {}}
    model = {"ContextualBandit": {"trainer_param": {"method": method}}}
    config = {"input_table_spec": spec, "model": model, "resource_options": {"cpu": 1, "gpu": 0}}
    write_config_file(folder / "job.yaml", config)
    command = [sys.executable, "-m", "assay", "run", folder / "job.yaml", "--out", folder / method]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    finished = subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    if finished.returncode not in (0, 3):  # a refusal is a verdict too
        sys.exit(finished.stderr)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    names = load_policy(folder / method / "default_model.torchscript")(fresh).action
    return seconds, [list(SPLIT).index(name) for name in names]


def forest(table, action, reward, fresh, folder):
    """It takes numbers alone, so missing ones become the median and categories one-hot, and all are scaled."""
    both = pd.get_dummies(pd.concat([table, fresh]).fillna(table.median(numeric_only=True))).to_numpy(float)
    both = (both - both.mean(0)) / both.std(0)
    np.savez(folder / "log.npz", features=both[: len(table)], fresh=both[len(table) :], action=action, reward=reward)
    return econml_peer.fit(folder / "log.npz")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--methods", nargs="+", default=[*METHODS, "EconML"])
    args = parser.parse_args()
    fresh = subscribers(50_000, np.random.default_rng(2**31))
    print("| Method | Median score | Median CPU seconds |\n|---|---:|---:|")
    for method in args.methods:
        found = []
        for seed in range(args.seeds):
            with tempfile.TemporaryDirectory() as scratch:
                given = (*experiment(args.rows, seed), fresh, Path(scratch))
                seconds, actions = forest(*given) if method == "EconML" else whole_run(method, *given)
            found.append((score(fresh, actions), seconds))
        print("| {} | {:.2f} | {:.0f} |".format(method, *np.median(found, 0)), flush=True)


if __name__ == "__main__":
    main()
