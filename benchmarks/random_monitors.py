"""The monitor's alarm in worlds that are drawn at random: python -m benchmarks.random_monitors [--loops 100]

Each has its own law of rewards, from symmetric to Pareto, with gains or losses that may be rare. It may have people who
come back, some far more often than others, a weekly season, and episodes in which the version pays first and earns
later. The version is tied with the logger, or collapses by a lift that the week's traffic puts 7 standard errors away.
"""

import argparse

import numpy as np

from assay.core.arrays import Floats
from assay.monitoring.alarm import DAY, HOUR
from assay.monitoring.returns import HELD_BACK, OTHER, SERVED
from benchmarks.monitor_loops import EARLIER, LOOKS, WITHIN, Rows, alarms

GAMMA, STANDARD_ERRORS = 0.95, 7


def noise(rng: np.random.Generator, count: int) -> Floats:
    laws = (rng.normal(size=count), rng.lognormal(0, rng.uniform(0.3, 1.3), count), rng.pareto(3.5, count))
    values = laws[rng.integers(3)] * (rng.random(count) < rng.choice([1, 0.3, 0.03])) * rng.choice([1, -1])
    return values / values.std()


def rings(rng: np.random.Generator, steps: int, has_holdback: bool, collapse: int | None) -> bool:
    looks = range(1, LOOKS + 1) if collapse is None else range(collapse + 1, collapse + WITHIN + 1)
    share, a_day = rng.uniform(0.05, 0.3) * has_holdback, int(rng.integers(300, 1500) / steps)
    began = np.sort(rng.uniform(-EARLIER * DAY, looks[-1] * DAY, a_day * (EARLIER + looks[-1])))
    count, level = len(began), rng.choice([0, 0.3])
    unit = (10 * a_day * rng.random(count) ** 2).astype(int) if level else np.arange(count)
    arm = np.where(began < 0, OTHER, np.where((rng.random(unit.max() + 1) < share)[unit], HELD_BACK, SERVED))
    by_unit = level * rng.normal(size=unit.max() + 1)[unit]
    season = rng.choice([0, 0.3]) * np.sin(2 * np.pi * (began / DAY / 7 + rng.random()))

    discount = GAMMA ** np.arange(steps)
    reward = noise(rng, count * steps).reshape(count, steps)
    reward[:, 0] += by_unit + season
    reward[:, 0] -= 2 * (arm == SERVED)  # which it gets back in full at the last step
    reward[:, -1] += 2 * (arm == SERVED) / discount[-1]
    if collapse is not None:
        week = np.bincount(unit[: WITHIN * a_day])
        variance = (discount @ discount + season.var()) / week.sum() + level**2 * (week @ week) / week.sum() ** 2
        lift = STANDARD_ERRORS * np.sqrt(variance / (share * (1 - share)) if share else 2 * variance)
        reward[:, 0] += lift * (arm == SERVED) * np.where(began < collapse * DAY, 1, -1)

    episode = np.arange(count * steps) // steps
    pauses = rng.exponential(rng.uniform(0.1, 1) * HOUR, (count, steps))
    time = began[episode] + (pauses.cumsum(1) - pauses[:, :1]).ravel()
    rows = Rows(time, began[episode], episode, unit[episode], arm[episode], reward.ravel())
    return alarms(rows, GAMMA if steps > 1 else 0, share, looks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loops", type=int, default=100)
    loops, rng = range(parser.parse_args().loops), np.random.default_rng(2)
    print("| Log | Holdback | Tied: alarms | Caught |\n|---|---|---|---|")
    for name, steps in (("Single decisions", 1), ("Episodes", 3)):
        for has_holdback in (True, False):
            tied = np.mean([rings(rng, steps, has_holdback, None) for _ in loops])
            caught = np.mean([rings(rng, steps, has_holdback, int(rng.integers(LOOKS - WITHIN + 1))) for _ in loops])
            print(f"| {name} | {'5% to 30%' if has_holdback else 'None'} | {tied:.0%} | {caught:.0%} |", flush=True)


if __name__ == "__main__":
    main()
