"""Which split an episode goes to, and whether one run's test split is new to another run's policy."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from assay.core.records import Record
from assay.data.engines import sql
from assay.data.spec import Fold, Folds, TableSpec

TRAIN, EVAL, TEST, FIRST_FURTHER = range(4)
"""The numbers of a log's parts, in the order in which they are stored."""
UNUSED = -1
DRAWS = 2**60
PARTS_FOR_ONE_INNER_FOLD = 6


@dataclass(frozen=True, kw_only=True)
class SplitRule(Record):
    by: Literal["hash", "time", "strata", "tables", "caller"]
    """`caller` stands for datasets that were put together in Python, and may hold any episode."""
    key: list[str]
    """The id's column. Without ids, the columns whose values stand in for one."""
    seed: int = 0
    test_range: list[float] = field(default_factory=list)
    """The hashes that test, in percent; for a fold of strata, its place among the folds."""
    test_from: str | None = None
    seen_tables: list[str] = field(default_factory=list)
    """The digests of the tables that train and choose."""
    test_table: str | None = None

    @property
    def tests(self) -> bool:
        """Whether it sets anything aside for a test split."""
        return bool(self.test_from or self.test_table) or len(set(self.test_range)) > 1

    def leak_from(self, earlier: "SplitRule") -> str | None:
        """Why this rule's test split could hold episodes that trained or chose a policy under `earlier`, if so."""
        if earlier.by == "caller":
            return "the earlier policy was trained on datasets of the caller's choice, which may hold any row"
        if self.by != earlier.by:
            return f"the earlier run was split by {earlier.by}, and this one is split by {self.by}"
        if self.by == "tables":
            return "test_table trained or chose the earlier policy" if self.test_table in earlier.seen_tables else None
        if self.key != earlier.key:
            return f"the earlier split went by {', '.join(earlier.key)}, and this one goes by {', '.join(self.key)}"
        if self.test_from and earlier.test_from:
            too_early = datetime.fromisoformat(self.test_from) < datetime.fromisoformat(earlier.test_from)
            return f"test_from is before the earlier run's {earlier.test_from}" if too_early else None
        return self._leak_by_hash(earlier)

    def _leak_by_hash(self, earlier: "SplitRule") -> str | None:
        (low, high), (earlier_low, earlier_high) = self.test_range, earlier.test_range
        if low == high:
            return None
        if self.seed != earlier.seed:
            return f"split_seed is {self.seed}, and was {earlier.seed} in the earlier run"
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
    seen = [digest for part, digest in digests.items() if part in (TRAIN, EVAL)]
    if EVAL in digests or TEST in digests:
        return SplitRule(by="tables", key=key, seen_tables=seen, test_table=digests.get(TEST))
    if not spec.folds:
        return SplitRule(by="hash", key=key, seed=spec.split_seed, test_range=[100 - spec.shares[2], 100.0])
    outer = _chosen_fold(spec.folds).outer
    test_range = [100 * edge / spec.folds.outer for edge in (outer, outer + 1)]
    if spec.folds.stratify_by:
        strata_key = [*key, spec.folds.stratify_by]
        return SplitRule(by="strata", key=strata_key, seed=spec.split_seed, test_range=test_range, seen_tables=seen)
    return SplitRule(by="hash", key=key, seed=spec.split_seed, test_range=test_range)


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
    if spec.folds:
        chosen, count = _chosen_fold(spec.folds), spec.folds.outer
        if spec.folds.stratify_by:  # units are dealt to the folds in turn, one stratum after another
            turn = "(dense_rank() OVER (PARTITION BY source ORDER BY unit_stratum, draw) - 1)"
            tests, inner_turn = f"{turn} % {count} = {chosen.outer}", f"({turn} // {count})"
        else:
            low, high = (DRAWS * edge // count for edge in (chosen.outer, chosen.outer + 1))
            tests, inner_turn = f"draw >= {low} AND draw < {high}", "draw"
        chooses = f"{inner_turn} % {spec.folds.inner if spec.folds.inner > 1 else PARTS_FOR_ONE_INNER_FOLD}"
        return f"CASE WHEN {tests} THEN {TEST} WHEN {chooses} = {chosen.inner} THEN {EVAL} ELSE {TRAIN} END"
    # Test takes the top of the range, so that it stays as it is when the other shares change.
    train_share, eval_share, test_share = spec.shares
    percents = (100 - test_share, 100 - test_share - eval_share, train_share)
    test_from, eval_from, train_to = (int(round(percent / 100, 9) * DRAWS) for percent in percents)
    return (
        f"CASE WHEN draw >= {test_from} THEN {TEST} WHEN draw >= {eval_from} THEN {EVAL} "
        f"WHEN draw < {train_to} THEN {TRAIN} ELSE {UNUSED} END"
    )


def _chosen_fold(folds: Folds) -> Fold:
    """A run sets `only` for each fold in turn. `assay check` shows the first."""
    return folds.only or Fold(0, 0)
