"""Decisions and their late outcomes as two tables, with the ordinary swings of a sound feed and ways to break it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from assay.core.arrays import Flags, Floats

DAY = 86_400
MONDAY = datetime(2025, 3, 3, tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Feed:
    """Times are days since `MONDAY`. A third of the customers are keen, and `send` triples the chance that they buy."""

    days: float = 28
    decisions_a_day: int = 1_000
    rate: float = 0.1
    """The chance that a keen customer buys unasked. For the others it is a tenth of that."""
    mean_delay: float = 0.2
    swing: Callable[[Floats], Floats | float] = lambda day: 1.0
    """What the chance is multiplied by, for a decision at that time."""
    chance_to_send: Callable[[Floats, Flags], Floats | float] = lambda day, keen: 0.5
    lost: Callable[[Floats, Flags], Floats | Flags | float] = lambda day, sent: 0.0
    """The chance that an event at that time never reaches the table."""

    def tables(self, seed: int = 0) -> tuple[pa.Table, pa.Table]:
        """The decisions, and the events that have come by the last of them."""
        random, count = np.random.default_rng(seed), int(self.days * self.decisions_a_day)
        day, keen = np.sort(random.uniform(0, self.days, count)), random.random(count) < 1 / 3
        chance = self.chance_to_send(day, keen)
        sent = random.random(count) < chance
        buys = random.random(count) < self.rate * np.where(keen, 1 + 2 * sent, 0.1) * self.swing(day)
        came = day + random.exponential(self.mean_delay, count)
        kept = np.flatnonzero(buys & (came < self.days) & (random.random(count) >= self.lost(came, sent)))
        decisions = {
            "decision_id": np.arange(count),
            "timestamp": MONDAY.timestamp() + day * DAY,
            "keen": keen,
            "action": np.where(sent, "send", "hold"),
            "action_probability": np.where(sent, chance, 1 - np.asarray(chance)),
        }
        events = {"decision_id": kept, "timestamp": MONDAY.timestamp() + came[kept] * DAY, "reward": np.ones(len(kept))}
        return pa.table(decisions), pa.table(events)
