"""Actions that were taken more often than their propensities allow: overall, over time, or against a feature."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from assay.audit.log import FALSE_ALARM, TRIFLE, AuditedLog, Fault, Kind, written_time
from assay.audit.residuals import Excess, Scan, bins_of, commonest_actions, floor_of, floored, least_score, residuals_of
from assay.core.arrays import Flags, Floats, Integers
from assay.core.names import words_of
from assay.core.wording import figure, percent

_ACTIONS_TESTED = 8
_FEATURE_BINS, _TEXT_BINS, _TIME_BINS, _CHANCE_BINS = 12, 48, 32, 10
# Any other unused column may be an outcome, with which the action rightly varies.
_KNOWN_BEFORE = {
    *("platform", "os", "device", "browser", "country", "region", "market", "locale", "language", "lang", "city"),
    *("store", "site", "shop", "branch", "gender", "sex", "geo", "timezone", "datacenter", "server"),
}
_FILLERS = {"id", "code", "name", "type", "user", "customer", "client"}
_GRIDS = (0.1, 0.05, 0.01, 0.001)
_LEAST_ROUNDED_VALUES = 4
_LAST_DIGIT = 0.005
"""Among many actions, a constant propensity such as 0.033 is proven wrong by any sample. So little is let pass."""


@dataclass(frozen=True)
class _Partition:
    """The rows by something that should have been known before the decision."""

    kind: Kind
    bins: Integers
    alarm: float
    column: str | None = None

    def shows(self, excess: Excess, columns: int) -> bool:
        return excess.score > least_score(self.bins, columns, self.alarm)

    def rows(self, excess: Excess) -> Flags:
        return (excess.first <= self.bins) & (self.bins <= excess.last)


@dataclass(frozen=True)
class _Test:
    """Of one set of propensities."""

    log: AuditedLog
    propensity: Floats
    unit: Integers

    @cached_property
    def actions(self) -> Integers:
        return commonest_actions(self.log, _ACTIONS_TESTED)

    @cached_property
    def scan(self) -> Scan:
        """The actions' own columns come first."""
        found = residuals_of(self.log, self.propensity, self.actions)
        few = 0 < len(self.actions) <= 2
        pooled = found.others[:, : 0 if few else None] - _LAST_DIGIT * (found.others[:, :1] != 0)
        return Scan(np.hstack([found.single, pooled]) * self.log.weight[:, None], self.unit)

    def proofs(self, partitions: Iterable[_Partition]) -> Iterator[tuple[_Partition, Excess]]:
        for partition in partitions:
            if partition.shows(excess := self.scan.excess(partition.bins), self.scan.values.shape[1]):
                yield partition, excess

    def is_sound(self, partitions: Iterable[_Partition]) -> bool:
        return next(self.proofs(partitions), None) is None

    def share(self, rows: Flags) -> float:
        """Of rows that may be wrong: the largest excess plus the largest deficit, in `rows` and in the rest."""
        share = 0.0
        for part in (rows, ~rows):
            total, error = self.scan.totals(part)
            bound = np.where(np.abs(total) > 2 * error, total + 2 * np.sign(total) * error, 0)
            share += bound.max(initial=0) - bound.min(initial=0)
        return min(float(share) / len(rows), 1.0)


def check_propensities(log: AuditedLog, unit: Integers) -> Iterator[Fault]:
    """At most one finding that isn't accepted, since one fault shows in many ways. `unit` [N] clusters the errors."""
    if log.propensity is None:
        return
    test = _Test(log, log.propensity, unit)
    if not (proofs := list(test.proofs(_partitions(log, test.propensity)))):
        return
    share = max(test.share(partition.rows(excess)) for partition, excess in proofs)
    least = float(test.propensity.min())
    for kind, column, message in _causes(test, proofs):
        fault = Fault(kind=kind, column=column, message=message, blocks=share > TRIFLE, share=share)
        if kind == "rounded_propensities" and (error := _grid(test.propensity) / 2 / least) <= TRIFLE:
            fault = replace(fault, blocks=False, share=0.0, weight_error=error)  # no row was lost or added
        yield fault
        if fault.name not in log.accepted or column is None:
            return


def _partitions(log: AuditedLog, propensity: Floats) -> Iterator[_Partition]:
    yield _Partition("sample_ratio_mismatch", np.zeros(len(log), int), FALSE_ALARM)
    if log.time is not None:
        yield _Partition("moved_split", bins_of(log.time, _TIME_BINS), FALSE_ALARM)
    if log.schema.sequential and log.label is not None:
        before = np.where(log.episodes.step > 0, np.roll(log.label, 1), -1)
        yield _Partition("repeated_action", bins_of(before.astype(object), _FEATURE_BINS), FALSE_ALARM)
    for name, values in log.features.items():
        bins = bins_of(values, _TEXT_BINS if values.dtype == object else _FEATURE_BINS)
        yield _Partition("late_feature", bins, FALSE_ALARM / len(log.features), name)
    strata = _strata(log, propensity)
    for column, bins in strata.items():
        yield _Partition("sample_ratio_mismatch", bins, FALSE_ALARM / len(strata), column)


def _strata(log: AuditedLog, propensity: Floats) -> dict[str | None, Integers]:
    """What else was known before the draw: unused columns whose names say so, and either of two actions' chance."""
    episodes = log.episodes
    strata: dict[str | None, Integers] = {
        name: bins_of(values.astype(object), _TEXT_BINS)
        for name, values in episodes.groups.items()
        if (words := set(words_of(name))) & _KNOWN_BEFORE and words <= _KNOWN_BEFORE | _FILLERS and -1 not in values
    }
    if log.label is not None and len(log.schema.actions) == 2:
        chance = np.where(episodes.action, propensity, 1 - propensity)
        # No rounded chance lies on an edge, where the two actions' rows could fall on different sides.
        strata[None] = np.floor(chance * _CHANCE_BINS + 1 / np.pi).astype(int)
    return strata


def _causes(test: _Test, proofs: list[tuple[_Partition, Excess]]) -> Iterator[tuple[Kind, str | None, str]]:
    """The likeliest first: a repair that makes every test pass, then what the excess varies with most."""
    log, (strongest, excess) = test.log, max(proofs, key=lambda proof: proof[1].score)
    found, failed = _finding(test, strongest.rows(excess), excess, ""), [partition for partition, _ in proofs]
    is_logged = not log.schema.has_traffic_split
    if is_logged and (treated := _treated_action(test)):
        cause = f"The column holds the chance of treatment, '{treated}', on the other rows too"
        yield "chance_of_treatment", None, f"{found} {cause}. There, log 1 less that: the chance of the action taken."
    # These two repairs leave the actions' chances in different bins, so bins of those chances can't test them.
    others = [each for each in failed if each.column or each.kind != "sample_ratio_mismatch" or not each.bins.any()]
    if is_logged and others and (grid := _rounding(test, others)):
        yield "rounded_propensities", None, f"{found} They seem to be rounded to {figure(grid)}. Log all their digits."
    if is_logged and (floor := floor_of(test.propensity)) and _without_extremes(test).is_sound(others):
        yield "floored_propensities", None, f"{found} {floored(log, test.propensity, floor)}"
    values = test.scan.values
    counted = (values != 0) * log.weight[:, None]
    centred = Scan(values - counted * values.sum(0) / np.where(counted.any(0), counted.sum(0), 1), test.unit)
    varying = [(centred.excess(partition.bins), partition) for partition in failed if partition.bins.any()]
    for excess, partition in sorted(varying, key=lambda pair: -pair[0].score):
        if partition.shows(excess, values.shape[1]):
            yield partition.kind, partition.column, _varying(test, partition, centred.values[:, excess.column], proofs)
    if failed[0].kind == "sample_ratio_mismatch" or not log.accepted:
        causes = (
            "This is a sample ratio mismatch. Either a person or a rule overrode some draws, or rows of one action "
            f"were lost or filtered out, or copied by a join, or {_source(log)} is not the chance that was used. "
            + ("Log the final action with its true chance, and keep every row once." if is_logged else _shares(log))
        )
        partition, excess = proofs[0]
        yield "sample_ratio_mismatch", None, f"{_finding(test, partition.rows(excess), excess, '')} {causes}"


def _varying(test: _Test, partition: _Partition, centred: Floats, proofs: list[tuple[_Partition, Excess]]) -> str:
    excess = next(excess for proven, excess in proofs if proven is partition)
    rows, log = partition.rows(excess), test.log
    if partition.kind == "moved_split":
        assert log.time is not None
        period = f" from {written_time(np.nanmin(log.time[rows]))} to {written_time(np.nanmax(log.time[rows]))}"
        return (
            f"{_finding(test, rows, excess, period)} The split moved over time, most of all around "
            f"{_change_point(log.time, centred)}, as in a ramp, and {_source(log)} didn't follow. Log the chance "
            "that held at each decision, or keep one steady period with row_filter."
        )
    if partition.kind == "sample_ratio_mismatch":
        where = f" with some values of {partition.column!r}" if partition.column else " with similar propensities"
        return (
            f"{_finding(test, rows, excess, where)} The split differs between such rows, and {_source(log)} "
            "doesn't say so: another rule drew there, or rows were lost. Log the chance that held in each row."
        )
    if partition.kind == "repeated_action":
        return (
            f"{_finding(test, rows, excess, ' that follow one kind of action')} The action was probably drawn once for "
            "several steps. Log a propensity of 1 where it was only repeated, or make each such run one row."
        )
    return (
        f"{_finding(test, rows, excess, f' with some values of the feature {partition.column!r}')} That feature was "
        "probably read after the decision, and leaks what came of it: take it out of state_features, or log it as the "
        "decision saw it. Otherwise a rule or a ramp changed the draw for those values: log the chances that held."
    )


def _finding(test: _Test, rows: Flags, excess: Excess, where: str) -> str:
    log, count = test.log, len(test.actions)
    subject, taken = "the logged candidates were", np.ones(len(log), bool)
    if count:
        action, alone = test.actions[excess.column % count], excess.column < count
        name, taken = log.schema.actions[action], (log.episodes.action == action) == alone
        subject = f"'{name}' was" if alone else f"the actions other than '{name}' were"
    own = test.scan.values[rows, excess.column]
    more = own.sum() / (log.weight[rows][own != 0].sum() or 1)
    return (
        f"The propensities don't match what happened: in {rows.sum():,} rows{where}{log.examples(rows & taken)}, "
        f"{subject} taken {percent(round(more, 4))} more often than they allow."
    )


def _source(log: AuditedLog) -> str:
    return "traffic_split" if log.schema.has_traffic_split else "action_probability"


def _shares(log: AuditedLog) -> str:
    """What to hold a stated split against."""
    shares = np.bincount(log.episodes.action, log.weight) / len(log)
    found = ", ".join(
        f"'{log.schema.actions[action]}' in {percent(round(shares[action], 3))}"
        for action in commonest_actions(log, _ACTIONS_TESTED)
    )
    return f"State the split that really held, and keep every row once.{f' The log has {found}.' if found else ''}"


def _treated_action(test: _Test) -> str | None:
    """The action whose chance stands on every row, if reading it so mends the log."""
    log, propensity = test.log, test.propensity
    for action in test.actions[:2] if len(test.actions) > 1 else ():
        mended = np.where(log.episodes.action == action, propensity, 1 - propensity)
        repaired = _Test(log, mended, test.unit)
        if repaired.is_sound(_partitions(log, mended)) and repaired.scan.deficits().max() < -ndtri(FALSE_ALARM):
            return log.schema.actions[action]
    return None


def _rounding(test: _Test, failed: list[_Partition]) -> float | None:
    """The step to which the propensities are rounded, if half of it explains the excess."""
    values, grid = np.unique(test.propensity), _grid(test.propensity)
    # An even split is round by design. If it was rounded, the excess shows overall and no action falls short.
    overall = failed[0].kind == "sample_ratio_mismatch"
    by_design = len(values) < _LEAST_ROUNDED_VALUES and (not overall or test.scan.deficits().max() > 2)
    if not grid or by_design:
        return None
    highest = np.where(test.propensity < 1, np.minimum(test.propensity + grid / 2, 1), 1)
    return grid if _Test(test.log, highest, test.unit).is_sound(failed) else None


def _grid(propensity: Floats) -> float:
    """The coarsest step of which all are multiples, or 0."""
    values = np.unique(propensity)
    return next((step for step in _GRIDS if np.allclose(values / step, np.round(values / step), atol=1e-4)), 0.0)


def _without_extremes(test: _Test) -> _Test:
    """Rows at the least and the greatest propensity count as certain, which leaves them out."""
    propensity = test.propensity
    return _Test(
        test.log, np.where((propensity.min() < propensity) & (propensity < propensity.max()), propensity, 1), test.unit
    )


def _change_point(time: NDArray[Any], centred: Floats) -> str:
    """Where the cumulative sum lies furthest from 0 (Page, 1954)."""
    order = np.argsort(time)[: np.count_nonzero(~np.isnan(time))]
    return written_time(time[order[min(np.abs(centred[order].cumsum()).argmax() + 1, len(order) - 1)]])
