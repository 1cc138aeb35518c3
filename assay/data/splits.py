"""Which split an episode goes to, and whether one run's test split is new to another run's policy."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, Self

from assay.core.records import Record
from assay.data.engines import sql
from assay.data.spec import Fold, TableSpec

TRAIN, EVAL, TEST, FIRST_FURTHER = range(4)
"""The numbers of a log's parts, in the order in which they are stored."""
UNUSED = -1
FIRST_CELL = -(2**20)
"""A log with folds has none of the first three parts. In their place it has one for each outer and inner fold."""
DRAWS = 2**60
PARTS_FOR_ONE_INNER_FOLD = 6


@dataclass(frozen=True, kw_only=True)
class SplitRule(Record):
    by: Literal["hash", "time", "strata", "tables", "caller", "cross_fit", "fold"]
    """`caller` stands for datasets that were put together in Python, and may hold any episode. `fold` is the rule of
    one policy in a `cross_fit`."""
    key: list[str]
    """The id's column. Without ids, the columns whose values stand in for one."""
    seed: int = 0
    test_range: list[float] = field(default_factory=list)
    """The hashes that test, in percent; for a fold of strata, its place among the folds."""
    test_from: str | None = None
    seen_tables: list[str] = field(default_factory=list)
    """The digests of the tables that train and choose."""
    test_table: str | None = None
    folds: int = 0
    """How many outer folds there are."""
    fold: int = 0
    """Under the rule `fold`, the one that tests."""

    @property
    def is_cross_fit(self) -> bool:
        return self.by == "cross_fit"

    @property
    def tests(self) -> bool:
        """Whether it sets anything aside for a test split."""
        return bool(self.test_from or self.test_table or self.folds) or len(set(self.test_range)) > 1

    def of_fold(self, outer: int) -> Self:
        if self.is_cross_fit:
            return replace(self, by="fold", fold=outer)
        return replace(self, test_range=[100 * edge / self.folds for edge in (outer, outer + 1)])

    def leak_from(self, earlier: "SplitRule") -> str | None:
        """Why this rule's test split could hold episodes that trained or chose a policy under `earlier`, if so.

        Under `cross_fit`, each fold is set against the earlier fold of its number, modulo the earlier count.
        """
        if earlier.by == "caller":
            return "the earlier policy was trained on datasets of the caller's choice, which may hold any row"
        if self.by != earlier.by:
            return f"the earlier run was split by {earlier.by}, and this one is split by {self.by}"
        if self.by == "tables":
            return "test_table trained or chose the earlier policy" if self.test_table in earlier.seen_tables else None
        if self.key != earlier.key:
            return self.other_key(earlier)
        if self.test_from and earlier.test_from:
            too_early = datetime.fromisoformat(self.test_from) < datetime.fromisoformat(earlier.test_from)
            return f"test_from is before the earlier run's {earlier.test_from}" if too_early else None
        if self.tests and self.seed != earlier.seed:
            return f"split_seed is {self.seed}, and was {earlier.seed} in the earlier run"
        return self._leak_by_fold(earlier) if self.by in ("cross_fit", "fold") else self._leak_by_range(earlier)

    def other_key(self, earlier: "SplitRule") -> str:
        return f"the earlier split went by {', '.join(earlier.key)}, and this one goes by {', '.join(self.key)}"

    def _leak_by_fold(self, earlier: "SplitRule") -> str | None:
        if self.folds % earlier.folds:
            return f"there are {self.folds} folds, which is no multiple of the earlier run's {earlier.folds}"
        if self.fold % earlier.folds != earlier.fold:
            return f"fold {self.fold} tests, and the earlier policy held back only fold {earlier.fold}"
        return None

    def _leak_by_range(self, earlier: "SplitRule") -> str | None:
        (low, high), (earlier_low, earlier_high) = self.test_range, earlier.test_range
        if low == high:
            return None
        if self.by == "strata" and (self.seen_tables, self.test_range) != (earlier.seen_tables, earlier.test_range):
            return "stratified folds differ whenever the table or the fold does"
        if low < earlier_low or high > earlier_high:
            return (
                f"the test split takes the hashes from {low:g} to {high:g} percent, "
                f"and the earlier run held back only those from {earlier_low:g} to {earlier_high:g}"
            )
        return None


def split_rule(spec: TableSpec, key: list[str], digests: dict[int, str]) -> SplitRule:
    """The stored form of what `place` does. `digests` are those of the spec's tables, by part."""
    if spec.split_by_time:
        return SplitRule(by="time", key=key, test_from=spec.split_by_time.test_from)
    seen, seed = [digest for part, digest in digests.items() if part in (TRAIN, EVAL)], spec.split_seed
    if EVAL in digests or TEST in digests:
        return SplitRule(by="tables", key=key, seen_tables=seen, test_table=digests.get(TEST))
    if spec.cross_fit:
        return SplitRule(by="cross_fit", key=key, seed=seed, folds=spec.cross_fit.folds)
    if not spec.folds:
        return SplitRule(by="hash", key=key, seed=seed, test_range=[100 - spec.shares[2], 100.0])
    rule = SplitRule(by="hash", key=key, seed=seed, folds=spec.folds.outer)
    if spec.folds.stratify_by:
        rule = replace(rule, by="strata", key=[*key, spec.folds.stratify_by], seen_tables=seen)
    return rule.of_fold(first_fold(spec).outer)


def first_fold(spec: TableSpec) -> Fold:
    """The one whose splits stand for a log with folds."""
    return (spec.folds and spec.folds.only) or Fold(0, 0)


def cell_of(part: int, spec: TableSpec) -> Fold:
    return Fold(*divmod(part - FIRST_CELL, _inner_parts(spec)))


def draw_of(unit: object, seed: int) -> int:
    """What `place` computes in SQL."""
    return int(hashlib.md5(f"{seed}:{unit}".encode(), usedforsecurity=False).hexdigest()[:15], 16)


def edge(percent: float) -> int:
    """The first hash that lies at or above that percent of them."""
    return int(round(percent / 100, 9) * DRAWS)


def place(episodes: str, spec: TableSpec) -> str:
    """A query that adds `draw`, the unit's hash, and `part` to a query with one row for each episode.

    That query has `source`, the number of the episode's table, and `unit`; where needed, `began` and `stratum`.
    """
    whole_unit = {"draw": f"hash60('{spec.split_seed}:' || unit)"}
    if spec.split_by_time:
        whole_unit["unit_began"] = "min(began) OVER (PARTITION BY source, unit)"
    if spec.folds and spec.folds.stratify_by:
        whole_unit["unit_stratum"] = "max(stratum) OVER (PARTITION BY source, unit)"
    part = f"CASE WHEN source = {TRAIN} THEN {_part_of_unit(spec)} ELSE source END"
    return f"SELECT *, {part} AS part FROM (SELECT *, {sql.select(whole_unit)} FROM ({episodes}) AS e) AS drawn"


def _part_of_unit(spec: TableSpec) -> str:
    if spec.split_by_time:
        times = (spec.split_by_time.test_from, spec.split_by_time.eval_from)
        test, eval = (sql.number(datetime.fromisoformat(time).timestamp()) for time in times)
        return f"CASE WHEN unit_began >= {test} THEN {TEST} WHEN unit_began >= {eval} THEN {EVAL} ELSE {TRAIN} END"
    if spec.folds or spec.cross_fit:
        (outer, inner), parts = _folds_of_unit(spec), _inner_parts(spec)
        return f"CAST({FIRST_CELL} + ({outer}) * {parts} + ({inner}) % {parts} AS INTEGER)"
    # Test takes the top of the range, so that it stays as it is when the other shares change.
    train_share, eval_share, test_share = spec.shares
    test_from, eval_from, train_to = map(edge, (100 - test_share, 100 - test_share - eval_share, train_share))
    return (
        f"CASE WHEN draw >= {test_from} THEN {TEST} WHEN draw >= {eval_from} THEN {EVAL} "
        f"WHEN draw < {train_to} THEN {TRAIN} ELSE {UNUSED} END"
    )


def _folds_of_unit(spec: TableSpec) -> tuple[str, str]:
    """The outer fold, and a number that is independent of it, whose remainder is the inner fold."""
    if spec.cross_fit:
        count = spec.cross_fit.folds
        return f"draw % {count}", f"(draw % {count * PARTS_FOR_ONE_INNER_FOLD}) // {count}"
    assert spec.folds is not None
    count = spec.folds.outer
    if spec.folds.stratify_by:  # units are dealt to the folds in turn, one stratum after another
        turn = "(dense_rank() OVER (PARTITION BY source ORDER BY unit_stratum, draw) - 1)"
        return f"{turn} % {count}", f"{turn} // {count}"
    ranges = " ".join(f"WHEN draw < {DRAWS * (outer + 1) // count} THEN {outer}" for outer in range(count))
    return f"CASE {ranges} END", "draw"


def _inner_parts(spec: TableSpec) -> int:
    return spec.folds.inner if spec.folds and spec.folds.inner > 1 else PARTS_FOR_ONE_INNER_FOLD
