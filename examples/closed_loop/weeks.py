"""Six weeks of a shop, from no log at all. A tick ends each week, and in week 5 the shoppers change."""

import contextlib
import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from assay import load_policy
from assay.cli.main import main as assay
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.simulators import Offers
from examples.closed_loop.shop import Shop

WEEKS, FIRST_SHIFTED_WEEK = 6, 5
SHOPPERS_AN_HOUR = 48
SHOPPERS_FOR_THE_TRUTH = 100_000
"""The same ones, with the same luck, for every policy."""
FIRST_MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
CONFIG = Path(__file__).with_name("shop.yaml")
LIVE_POLICY = "registry/offers/live/default_model.torchscript"


@dataclass(frozen=True)
class Week:
    """What served a week, and what the tick at its end made of it. True values are those of that week's world."""

    number: int
    served_value: float
    best_value: float
    """Of the simulator's expert, exploring as much as the served policies do."""
    candidate_value: float
    estimate: dict[str, float]
    """Of the candidate: `value`, `lower` and `upper`."""
    published: int | None
    fell_short: bool
    """Whether the tick warned that the live version had earned less than it was published with."""
    lift_over_holdback: dict[str, float] | None
    """Of the live version, as the tick measured it."""


def simulate(folder: Path, seed: int) -> list[Week]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG.name).write_text(CONFIG.read_text())
    shop = Shop(FIRST_MONDAY, np.random.default_rng(seed))
    with shop.served_by(folder / CONFIG.name):
        return [_live_through(number, folder, shop) for number in range(1, WEEKS + 1)]


def _live_through(number: int, folder: Path, shop: Shop) -> Week:
    world = Offers(shifted=number >= FIRST_SHIFTED_WEEK)
    served = load_policy(folder / LIVE_POLICY).for_log(world.schema) if (folder / LIVE_POLICY).exists() else _fallback
    for _ in range(7 * 24):
        shop.trade_for_an_hour(world, SHOPPERS_AN_HOUR)

    period = _tick(folder / CONFIG.name, shop.now)
    if period["version"]:
        shop.wait_for(period["version"])
    run = Path(period["run_folder"])
    evaluation = json.loads((run / "result.json").read_text())["evaluation"]
    candidate = load_policy(run / "default_model.torchscript").for_log(world.schema)
    return Week(
        number=number,
        served_value=world.true_value(served, SHOPPERS_FOR_THE_TRUTH),
        best_value=world.true_value(world.policy(skill=1, exploration=0.2), SHOPPERS_FOR_THE_TRUTH),
        candidate_value=world.true_value(candidate, SHOPPERS_FOR_THE_TRUTH),
        estimate=evaluation["estimates"][evaluation["primary"]],
        published=period["version"],
        fell_short=bool(period["promise"] and period["promise"]["fell_short"]),
        lift_over_holdback=((period["promise"] or {}).get("holdback") or {}).get("earned"),
    )


def _fallback(states: States) -> Decisions:
    shares = YAML(typ="safe").load(CONFIG)["serve"]["fallback"]
    return Decisions(probabilities=np.tile([shares[name] for name in Offers().schema.actions], (len(states), 1)))


def _tick(config: Path, time: datetime) -> dict[str, Any]:
    """As cron would run it, but in this process, which saves importing torch each week."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = assay(["tick", str(config), "--at", time.isoformat(), "--json"])
    if status not in (0, 3):  # 3 is a refusal, which is an ordinary week
        raise SystemExit(status)
    return json.loads(printed.getvalue())
