"""Whether the feed of events stopped or collapsed while decisions went on: for all actions, or for one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.outcomes import FeedGap, FeedHealth
from assay.data.columns.table import Table
from assay.data.engines import sql
from assay.data.outcomes.bins import Bins
from assay.data.outcomes.collapse import Rates, find_collapse
from assay.data.outcomes.join import OutcomeJoin

FALSE_ALARM = 0.001
"""Of all the scans together, on a feed whose rates keep to the floors."""
FLOOR = 1 / 3
"""Of its earlier rate, the least that a sound feed keeps."""
LOW_FLOOR = 1 / 5
"""Where a real change is likelier: for one action, at the log's start, or where weights can't undo a new policy."""
ZEROS_FLOOR = 1 / 20
"""Of the values that aren't 0, since the events themselves show that the feed is alive."""
MOST_ACTIONS = 12
"""The commonest are each tested, and the others count as one."""
_AGES = 32
"""The parts of an outcome window, in which delays and the ages of waiting decisions are counted."""
_WEIGHT_CLASSES, _CLASS_WIDTH = 8, 0.5
"""Decisions are held against those whose propensity is alike: its logarithm is in the same class."""
_MOST_GAPS = 5


@dataclass(frozen=True)
class Logged:
    """What the test reads of the joined table, as SQL."""

    table: Table
    time: str
    among: str
    """The rows that the config selects, whatever their time."""
    start: datetime | None
    """Of the window."""
    action: str
    names: Sequence[str]
    """The commonest first. Empty where actions have none."""
    propensity: str | None
    is_sequential: bool


def feed_health(logged: Logged, join: OutcomeJoin) -> FeedHealth:
    time, start = logged.time, logged.start.timestamp() if logged.start else -math.inf
    lasts = [arrival.last for arrival in join.arrivals.values()]
    is_judged = f"{time} >= {sql.number(start)} AND NOT {join.is_open}" if logged.start else f"NOT {join.is_open}"
    figures = {
        "first": f"min({time})",
        "end": f"max({time})",
        "hits": sql.count_where(f"{is_judged} AND coalesce({', '.join(lasts)}, NULL) IS NOT NULL"),
        **{last: f"max({last})" for last in lasts},
    }
    rows = f"{logged.table.view} WHERE {logged.among} AND {join.is_past}"
    found = logged.table.session.fetch_one(f"SELECT {sql.select(figures)} FROM {rows}")
    bins = Bins.over(found["first"], max(start, found["first"]), found["end"])
    rows += f" AND {time} >= {sql.number(bins.starts[0] - bins.width / 2)}"
    only_early, with_events = join.only_early()
    return FeedHealth(
        is_silent=not found["hits"],
        last_event=_written(max((found[last] for last in lasts if found[last] is not None), default=None)),
        only_early=only_early,
        with_events=with_events,
        clock_ahead=join.clock_ahead(),
        gaps=[gap for name in join.arrivals if found["hits"] for gap in _Feed(logged, join, name, bins, rows).gaps()],
    )


class _Feed:
    """The feed of one column, as C cells of decisions that are alike in bin, action, weight, age and outcome."""

    def __init__(self, logged: Logged, join: OutcomeJoin, column: str, bins: Bins, rows: str) -> None:
        self._logged, self._column, self._bins = logged, column, bins
        self._names = list(logged.names[:MOST_ACTIONS])
        self._level = FALSE_ALARM / len(join.arrivals) / (2 * len(self._names) + 4)
        found = logged.table.session.fetch(self._query(join, rows))
        self._cells = {key: np.array([row[key] for row in found], dtype=np.float64) for key in found[0]}
        self._bin, self._arm, self._age, self._delay, weight_class = (
            self._cells[key].astype(np.int64) for key in ("bin", "arm", "age", "delay", "weight_class")
        )
        self._stratum = self._arm * _WEIGHT_CLASSES + weight_class
        self._size = self._cells["size"]
        self._ripeness = self._share_arrived()
        start = logged.start.timestamp() if logged.start else -math.inf
        self._in_window = (bins.starts + bins.width > start)[self._bin]
        self._is_explained = np.zeros(len(found), bool)

    def gaps(self) -> Iterator[FeedGap]:
        """Each search leaves out what the earlier ones found, so that one fault is named once."""
        came, everywhere = self._delay >= 0, np.ones(len(self._size), bool)
        floor = FLOOR if self._names and self._logged.propensity else LOW_FLOOR
        yield from self._search(came, everywhere, floor)
        for arm, name in enumerate(self._names if self._names[1:] else ()):
            yield from self._search(came, self._arm == arm, LOW_FLOOR, action=name)
        if (came & (is_zero := self._cells["is_zero"] == 1)).any():
            yield from self._search(came & ~is_zero, everywhere, ZEROS_FLOOR, only_zeros=True)

    def _query(self, join: OutcomeJoin, rows: str) -> str:
        logged, arrival, part = self._logged, join.arrivals[self._column], sql.number(join.spec.seconds / _AGES)
        arms = " ".join(f"WHEN {sql.text(name)} THEN {i}" for i, name in enumerate(self._names))
        chance = logged.propensity
        weight = f"CASE WHEN {chance} > 0 THEN 1 / {chance} ELSE 1 END" if chance else sql.number(1)
        keys = {
            "bin": self._bins.number(logged.time),
            "arm": f"CASE {logged.action} {arms} ELSE {len(self._names)} END" if arms else "0",
            "weight_class": f"least(floor(ln(greatest({weight}, 1)) / {_CLASS_WIDTH}), {_WEIGHT_CLASSES - 1})",
            "age": f"least(floor(({sql.number(join.until.timestamp())} - {logged.time}) / {part}), {_AGES})",
            "delay": f"least(coalesce(floor({arrival.delay} / {part}), -1), {_AGES})",
            "is_zero": f"CAST({sql.quote(self._column)} = 0 AS INTEGER)",
        }
        each = f"SELECT {sql.select(keys | {'w': weight, 'arrived': arrival.last})} FROM {rows}"
        sums = {"size": "count(*)", "weight": "sum(w)", "heaviest": "max(w)", "last": "max(arrived)"}
        listed = ", ".join(keys)
        return f"SELECT {listed}, {sql.select(sums)} FROM ({each}) AS r GROUP BY {listed} ORDER BY {listed}"

    def _share_arrived(self) -> Floats:
        """[C]: the share of their outcomes that the decisions should have by now, which is 1 unless they wait.

        It is what closed decisions had at half that age, since delays vary: those of the same action, or those of the
        same time of day or of the week, whichever is least.
        """
        closed_hits = self._size * ((self._age == _AGES) & (self._delay >= 0))

        def among(group: Integers) -> tuple[Floats, Flags]:
            counts = np.zeros((group.max() + 1, _AGES + 2))
            np.add.at(counts, (group, self._delay + 1), closed_hits)
            totals = counts.sum(1)[group]
            return counts.cumsum(1)[group, self._age // 2] / np.maximum(totals, 1), totals > 0

        share = usual = among(self._arm)[0]
        for place, unseen in self._bins.cycles():
            alike, is_seen = among(place[self._bin])
            share = np.minimum(share, np.where(is_seen, alike, usual * unseen[self._bin]))
        return np.where(self._age == _AGES, 1.0, share)

    def _search(
        self, hit: Flags, among: Flags, floor: float, action: str | None = None, only_zeros: bool = False
    ) -> Iterator[FeedGap]:
        for _ in range(_MOST_GAPS):
            if (stretch := self._collapse(hit, left := among & ~self._is_explained, floor)) is None:
                return
            inside = left & (self._bin >= stretch.start) & (self._bin < stretch.stop)
            self._is_explained |= inside
            if not (inside & self._in_window).any():
                continue
            goes_on = not (hit & left & (self._bin >= stretch.stop)).any()
            is_silent = goes_on and not (hit & among & (self._bin == self._bin[among].max())).any()
            came = int(self._size[inside & hit].sum())
            yield FeedGap(
                column=self._column,
                action=action,
                only_zeros=only_zeros,
                start=str(_written(self._bins.starts[stretch.start])),
                end=None if goes_on else _written(self._bins.starts[stretch.stop]),
                silent_since=_written(self._cells["last"][hit & among].max()) if is_silent else None,
                decisions=int(self._size[inside].sum()),
                came=came,
                due=float(f"{self._due(hit & left, left, inside, stretch):.2g}"),
                share=float(self._size[inside & self._in_window].sum() / self._size[among & self._in_window].sum()),
            )

    def _due(self, hit: Flags, among: Flags, inside: Flags, stretch: range) -> float:
        """For a message: at the plain rate of the decisions that the stretch was held against."""
        exposure = self._size * self._ripeness
        others = among & (self._age == _AGES) & (self._bin < stretch.start if stretch.start else ~inside)
        return float(exposure[inside].sum() * self._size[hit & others].sum() / exposure[others].sum())

    def _collapse(self, hit: Flags, among: Flags, floor: float) -> range | None:
        if not (hit & among).any():
            return None
        heaviest = np.zeros(self._arm.max() + 1)
        np.maximum.at(heaviest, self._arm[among], self._cells["heaviest"][among])
        # In units of an action's largest weight, a sum of weights varies no more than a count.
        weight = self._cells["weight"] / np.maximum(heaviest, 1e-300)[self._arm]
        plain, weighted = self._rates(hit, among, self._size, self._stratum), self._rates(hit, among, weight, self._arm)
        season = self._season(plain)
        stretch = find_collapse(plain, weighted, season, floor, self._level)
        if stretch or self._logged.is_sequential:  # episodes that begin together may well earn nothing at first
            return stretch
        backward = plain.reversed(), weighted.reversed(), season[::-1]
        if stretch := find_collapse(*backward, min(floor, LOW_FLOOR), self._level, to_the_end=True):
            return range(len(stretch))
        return None

    def _rates(self, hit: Flags, among: Flags, amount: Floats, stratum: Integers) -> Rates:
        strata = np.unique(stratum[among], return_inverse=True)[1]
        sums, is_closed = np.zeros((4, self._bins.count, strata.max() + 1)), self._age == _AGES
        shares: tuple[Flags | Floats, ...] = hit, self._ripeness, hit & is_closed, is_closed
        for total, share in zip(sums, shares, strict=True):
            np.add.at(total, (self._bin[among], strata), (amount * share)[among])
        return Rates(*sums)

    def _season(self, rates: Rates) -> Floats:
        """[B]: the rate of the other bins at the same time of day or of the week, as a share of the usual one."""
        hits, exposure, season = rates.hits.sum(1), rates.exposure.sum(1), np.ones(self._bins.count)
        usual = hits.sum() / max(exposure.sum(), 1)
        for place, unseen in self._bins.cycles():
            came, size = (np.bincount(place, each)[place] - each for each in (hits, exposure))
            season = np.minimum(season, np.where(size >= 1, came / np.maximum(size, 1) / usual, unseen))
        return season


def _written(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(int(seconds), UTC).isoformat()
