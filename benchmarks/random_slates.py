"""Rankings for the calibration study. Each log comes from a world of its own, drawn at random."""

from typing import Any

from assay.simulators import Pages
from benchmarks.random_bandits import ROWS, Log, Rng


def position_based(rng: Rng) -> Log:
    return _log(rng, reader="position_based")


def cascading(rng: Rng) -> Log:
    return _log(rng, reader="cascade")


def only_reordered(rng: Rng) -> Log:
    """Every candidate is shown, and readers go on until they click, so no order earns more than another."""
    return _log(rng, reader="cascade", candidates=3, effect=1.5)


def one_reward(rng: Rng) -> Log:
    return _log(rng, has_one_reward=True, reader=rng.choice(["position_based", "cascade"]))


def _log(rng: Rng, has_one_reward: bool = False, **settings: Any) -> Log:
    """In a third of the worlds all items are alike. Half of the logs by item lack the chance given those above."""
    drawn = {
        "items": int(rng.integers(20, 200)),
        "candidates": int(rng.integers(5, 11)),
        "effect": rng.choice([0, 0.7, 1.4]),
        "log_odds": rng.uniform(-2.5, -0.5),
        "logger_skill": rng.uniform(0, 0.8),
        "world": int(rng.integers(2**31)),
    }
    world = Pages(**drawn | settings)
    table = world.log(ROWS, int(rng.integers(2**31)), one_reward=has_one_reward)
    config = world.config(table)
    spec = config["input_table_spec"]
    columns = spec["columns"] | ({} if has_one_reward or rng.random() < 0.5 else {"action_probability": ""})
    return Log(
        table.to_pandas(),
        lambda policy: world.true_value(policy) - world.true_value(),
        columns,
        config["model"],
        {"item_table": spec["item_table"]},
    )
