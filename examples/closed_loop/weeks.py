"""Six weeks of a shop, from no log at all. A monitor ends each day and a tick each week. In week 4 the world turns."""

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
from examples.closed_loop.worlds import Fatigue

WEEKS, FIRST_SHIFTED_WEEK = 6, 4
SHOPPERS_AN_HOUR = 24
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
    lift_over_holdback: dict[str, float] | None
    """Of the live version, at the week's last look that could tell."""
    withdrawn_after: int | None
    """The days of this week that it served, if a monitor then withdrew it."""
    alarm: str | None
    value_afterwards: float
    """Of what served the end of the week."""


def simulate(folder: Path, seed: int) -> list[Week]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CONFIG.name).write_text(CONFIG.read_text())
    shop = Shop(FIRST_MONDAY, np.random.default_rng(seed))
    with shop.served_by(folder / CONFIG.name):
        return [_live_through(number, folder, shop) for number in range(1, WEEKS + 1)]


def _live_through(number: int, folder: Path, shop: Shop) -> Week:
    world, config = Fatigue() if number >= FIRST_SHIFTED_WEEK else Offers(), folder / CONFIG.name
    served_value, lift, withdrawn_after, alarm = _live_value(folder, world), None, None, None
    for day in range(1, 8):
        for _ in range(24):
            shop.trade_for_an_hour(world, SHOPPERS_AN_HOUR)
        health = _run("monitor", config, shop.now)
        lift = ((health["promise"] or {}).get("holdback") or {}).get("earned", lift)
        if health["withdrawal"]:
            withdrawn_after, alarm = day, health["reason"]
            shop.wait_for(health["withdrawal"]["live"])
    value_afterwards = _live_value(folder, world) if alarm else served_value

    period = _run("tick", config, shop.now)
    if period["version"]:
        shop.wait_for(period["version"])
    run = Path(period["run_folder"])
    evaluation = json.loads((run / "result.json").read_text())["evaluation"]
    candidate = load_policy(run / "default_model.torchscript").for_log(world.schema)
    return Week(
        number=number,
        served_value=served_value,
        best_value=world.true_value(world.policy(skill=1, exploration=0.2), SHOPPERS_FOR_THE_TRUTH),
        candidate_value=world.true_value(candidate, SHOPPERS_FOR_THE_TRUTH),
        estimate=evaluation["estimates"][evaluation["primary"]],
        published=period["version"],
        lift_over_holdback=lift,
        withdrawn_after=withdrawn_after,
        alarm=alarm,
        value_afterwards=value_afterwards,
    )


def _live_value(folder: Path, world: Offers) -> float:
    served = load_policy(folder / LIVE_POLICY).for_log(world.schema) if (folder / LIVE_POLICY).exists() else _fallback
    return world.true_value(served, SHOPPERS_FOR_THE_TRUTH)


def _fallback(states: States) -> Decisions:
    shares = YAML(typ="safe").load(CONFIG)["serve"]["fallback"]
    return Decisions(probabilities=np.tile([shares[name] for name in Offers().schema.actions], (len(states), 1)))


def _run(command: str, config: Path, time: datetime) -> dict[str, Any]:
    """As cron would run it, but in this process, which saves the imports each time."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = assay([command, str(config), "--at", time.isoformat(), "--json"])
    if status not in (0, 3, 4):  # 3 is a refusal, and 4 is harm
        raise SystemExit(status)
    return json.loads(printed.getvalue())
