"""How often the audit finds a gap in sound feeds of outcomes, and in broken ones."""

import argparse
from dataclasses import replace
from datetime import timedelta

import numpy as np

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.data.outcomes.feed import Logged, feed_health
from assay.data.prepare.request import Window
from assay.data.prepare.roles import Roles
from assay.data.spec import TableSpec
from assay.simulators.feeds import MONDAY, Feed


def targeted(since, keen_first=True):
    return lambda day, keen: np.where(day < since, 0.5, np.where(keen == keen_first, 0.95, 0.05))


SOUND = {
    "Steady": Feed(),
    "One outcome in 2,000": Feed(rate=0.0005),
    "Weekends at a tenth": Feed(swing=lambda day: np.where(day % 7 >= 5, 0.1, 1)),
    "Weekends at zero": Feed(swing=lambda day: 1.0 * (day % 7 < 5)),
    "Nights at zero, two days": Feed(days=2.25, decisions_a_day=8000, swing=lambda day: 1.0 * (day % 1 > 0.3)),
    "A sale at 5 times the rate": Feed(rate=0.05, swing=lambda day: np.where(abs(day - 5.5) < 1.5, 5, 1)),
    "Days that vary by 30%": Feed(
        swing=lambda day: np.exp(0.3 * np.random.default_rng(int(day[0] * 1e9)).normal(size=28))[day.astype(int)]
    ),
    "The rate halves": Feed(swing=lambda day: np.where(day > 14, 0.5, 1)),
    "Slow outcomes": Feed(mean_delay=2),
    "A policy that targets": Feed(chance_to_send=targeted(14)),
    "A policy that targets the wrong ones": Feed(
        chance_to_send=lambda day, keen: np.where(keen == (day < 14), 0.95, 0.05)
    ),
}
BROKEN = {
    "Stopped a day ago": Feed(lost=lambda day, sent: day > 27),
    "Stopped a day ago, under a policy that targets": Feed(
        chance_to_send=targeted(14), lost=lambda day, sent: day > 27
    ),
    "Stopped 9 days ago": Feed(lost=lambda day, sent: day > 19),
    "Stopped 9 days ago, one outcome in 200": Feed(rate=0.005, lost=lambda day, sent: day > 19),
    "Out for 3 days": Feed(lost=lambda day, sent: abs(day - 10.5) < 1.5),
    "Began 5 days late": Feed(lost=lambda day, sent: day < 5),
    "Loses 80% for 9 days": Feed(lost=lambda day, sent: 0.8 * (day > 19)),
    "Loses 90% since before the window": Feed(days=42, lost=lambda day, sent: 0.9 * (day > 10)),
    "Loses one action's for 3 days": Feed(lost=lambda day, sent: sent & (day > 25)),
    "Loses the other's for 9 days": Feed(lost=lambda day, sent: ~sent & (day > 19)),
}


def has_gap(feed, seed):
    decisions, events = feed.tables(seed)
    outcomes = {"table_name": events, "window": "3d" if feed.days > 3 else "12h"}
    spec = parse(TableSpec, {"table_name": decisions, "outcomes": outcomes})
    end = MONDAY + timedelta(days=feed.days)
    window = Window(end - timedelta(days=28), end)
    with spec.engine.connect(ResourceOptions(cpu=1)) as session:
        roles = Roles(session, spec, window)
        logged = Logged(
            roles.table, "timestamp", "true", window.start, "action", ["hold", "send"], "action_probability", False
        )
        return bool(feed_health(logged, roles.join).gaps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--traffic", type=int, default=1, help="times 1,000 decisions a day")
    arguments = parser.parse_args()
    for kind, feeds in (("Sound", SOUND), ("Broken", BROKEN)):
        print(f"| {kind} feed | Logs with a gap, of {arguments.logs} |\n|---|---:|")
        for name, feed in feeds.items():
            scaled = replace(feed, decisions_a_day=feed.decisions_a_day * arguments.traffic)
            print(f"| {name} | {sum(has_gap(scaled, seed) for seed in range(arguments.logs))} |")


if __name__ == "__main__":
    main()
