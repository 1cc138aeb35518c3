"""How often 90 daily looks raise a false alarm, and how soon they catch a collapse.

    python -m benchmarks.monitor_loops [--loops 100] [WORLD ...]

The alarm is the monitor's own, on arrays. `tied` is the worst healthy case: a version that is exactly as good as the
logger. `caught` is the share of collapses, to the logger's value less the promised lift, that raise an alarm within 7
looks of a day from 1 to 84. The logger's value is estimated from the 28 days before, and 10% are held back, or none.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.core.results.evaluation import Interval
from assay.data.dataset import RewardFigures
from assay.data.episodes import Episodes
from assay.monitoring.alarm import DAY, HOUR, Alarm
from assay.monitoring.returns import HELD_BACK, OTHER, SERVED, Allocation, Returns, of_decisions, of_episodes
from assay.policy.states import States

LOOKS, EARLIER, READ, WITHIN = 90, 28, 14, 7
Rewards = Callable[[np.random.Generator, Floats, Integers], Floats]
"""Of rows, given how many promised lifts each is above the logger, and its step."""


@dataclass(frozen=True)
class World:
    text: str
    a_day: int
    """Decisions, or episodes."""
    rewards: Rewards
    units: int = 0
    """How many people come back again and again, each with a level of their own. They are held back whole."""
    weekend: float = 0.0
    """How many lifts lower it is."""
    gamma: float = 0.0
    goes_on: Callable[[Floats], Floats] = np.zeros_like
    """The chance of another step, by quality."""
    pause: float = HOUR


def _coin(rate: float, lift: float) -> Rewards:
    return lambda rng, quality, _: 1.0 * (rng.random(len(quality)) < rate + lift * quality)


def _orders(rng: np.random.Generator, quality: Floats, step: Integers) -> Floats:
    return _coin(0.3, 0.2)(rng, quality, step) * rng.lognormal(3, 0.8, len(quality))


def _losses(rng: np.random.Generator, quality: Floats, step: Integers) -> Floats:
    return 1 + 1.5 * quality - 50 * _coin(0.005, 0)(rng, quality, step)


def _level(rng: np.random.Generator, quality: Floats, _: Integers) -> Floats:
    return 5 + 0.5 * quality + rng.normal(size=len(quality))


def _stay(rng: np.random.Generator, quality: Floats, _: Integers) -> Floats:
    return rng.exponential(size=len(quality))


WORLDS = {
    "clicks": World("10% click, lift 8 points", 1000, _coin(0.1, 0.08)),
    "rare": World("2% convert, lift 1.8 points", 4000, _coin(0.02, 0.018)),
    "orders": World("30% place a log-normal order, lift 20 points", 1200, _orders),
    "losses": World("One in 200 loses 50, lift 1.5", 1000, _losses),
    "regulars": World("5,000 people who come back, lift 0.35 deviations", 1000, _level, units=5000),
    "weekends": World("Weekends 3 lifts lower, lift 0.4 deviations", 500, _level, weekend=3),
    "visits": World(
        "Episodes that go on each hour with 65%, lift 20 points",
        600,
        _stay,
        gamma=0.9,
        goes_on=lambda own: 0.65 + 0.2 * own,
    ),
}


@dataclass(frozen=True)
class Rows:
    """[N] each, by episode."""

    time: Floats
    began: Floats
    episode: Integers
    unit: Integers
    arm: Integers
    reward: Floats


def simulate(
    world: World, rng: np.random.Generator, share: float, quality: Callable[[Floats], Floats], days: range
) -> Rows:
    """The version serves from time 0 on, and `quality` is its own by time."""
    began = np.sort(rng.uniform(days.start * DAY, days.stop * DAY, world.a_day * len(days)))
    count = world.units or len(began)
    unit = rng.integers(count, size=len(began)) if world.units else np.arange(count)
    arm = np.where(began < 0, OTHER, np.where((rng.random(count) < share)[unit], HELD_BACK, SERVED))
    own = np.where(arm == SERVED, quality(began), 0) - world.weekend * (began // DAY % 7 >= 5)
    length = rng.geometric(1 - world.goes_on(own))
    episode, last = np.repeat(np.arange(len(began)), length), np.cumsum(length) - 1
    step = np.arange(len(episode)) - (last - length + 1)[episode]
    reward = world.rewards(rng, own[episode], step)
    reward += rng.normal(size=count)[unit[episode]] if world.units else 0
    time = began[episode] + step * world.pause
    return Rows(time, began[episode], episode, unit[episode], arm[episode], reward)


def seen(rows: Rows, gamma: float, share: float, start: float, present: float) -> Returns:
    """What the log shows at `present`. It doesn't say which episodes are still running."""
    stretch = np.arange(*np.searchsorted(rows.began, [start, present]))
    at = stretch[rows.time[stretch] < present]
    episode = rows.episode[at] - rows.episode[at[0]]
    is_last = np.append(np.diff(episode) > 0, True)
    episodes = Episodes(
        states=States.__new__(States),  # no state is read
        action=episode,
        propensity=None,
        reward=rows.reward[at],
        terminal=is_last,
        next_state=episode,
        elapsed=np.ones(len(at)),
        episode=episode,
        unit=rows.unit[at[is_last]] - rows.unit[at].min(),
        is_start=np.ones(episode[-1] + 1, bool),
    )
    assigned = Allocation(rows.time[at], rows.arm[at], np.full(len(at), share))
    if gamma:
        return of_episodes(episodes, assigned, gamma, present, ends_are_logged=False)[0]
    return of_decisions(episodes, assigned)


def alarm_for(rows: Rows, gamma: float, share: float) -> Alarm:
    """As published on the rows from before time 0."""
    rewards = rows.reward[rows.began < 0]
    known = RewardFigures(low=rewards.min(), high=rewards.max(), mean=0, mean_absolute=0, deviation=rewards.std())
    logger: Interval | None = None if share else seen(rows, gamma, 0, -np.inf, 0).mean(known).interval(0.95)
    return Alarm(known=known, origin=0, logger=logger)


def rings(world: World, rng: np.random.Generator, share: float, collapse: int | None) -> bool:
    def quality(time: Floats) -> Floats:
        return np.zeros(len(time)) if collapse is None else np.where(time < collapse * DAY, 1.0, -1.0)

    looks = range(1, LOOKS + 1) if collapse is None else range(collapse + 1, collapse + WITHIN + 1)
    return alarms(simulate(world, rng, share, quality, range(-EARLIER, looks[-1])), world.gamma, share, looks)


def alarms(rows: Rows, gamma: float, share: float, looks: range) -> bool:
    alarm = alarm_for(rows, gamma, share)
    if gamma:
        return any(alarm.shortfall(seen(rows, gamma, share, (day - READ) * DAY, day * DAY)) for day in looks)
    whole = seen(rows, 0, share, -np.inf, np.inf)  # what a single decision earned is the same at every look
    edges = (np.searchsorted(whole.time, [(day - READ) * DAY, day * DAY]) for day in looks)
    return any(alarm.shortfall(whole[slice(*each)]) for each in edges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS), metavar="WORLD", help=", ".join(WORLDS))
    parser.add_argument("--loops", type=int, default=100)
    options = parser.parse_args()
    print("| World | A day | Holdback | Tied: alarms | Caught |\n|---|---|---|---|---|")
    for world in (WORLDS[name] for name in options.worlds):
        for share in (0.1, 0.0):
            rng, loops = np.random.default_rng(0), range(options.loops)
            tied = np.mean([rings(world, rng, share, None) for _ in loops])
            caught = np.mean([rings(world, rng, share, int(rng.integers(LOOKS - WITHIN + 1))) for _ in loops])
            print(f"| {world.text} | {world.a_day:,} | {share:.0%} | {tied:.0%} | {caught:.0%} |", flush=True)


if __name__ == "__main__":
    main()
