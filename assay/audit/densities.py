"""Whether `action_probability` is the density with which a continuous action was drawn.

If so, then for any cell of actions that is chosen before the draw, `1{action in cell} / density` has the mean of the
cell's volume, less any part of it that had no chance. The cells lie around what the features predict of the action.
So too much in any one proves a fault, and so does far too little in all together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import chndtr, ndtri

from assay.audit.action_noise import Interior, expected_actions
from assay.audit.log import FALSE_ALARM, TRIFLE, AuditedLog, Fault, codes
from assay.audit.residuals import Scan, bins_of, least_score
from assay.core.arrays import Flags, Floats, Integers
from assay.core.wording import figure, percent

_MOST_CELLS = 2_000_000
"""Rows times the columns that are tested."""
_LEAST_VALUES = 8
_EDGES = np.array([0.01, 0.1, 0.25, 0.4, 0.6, 0.75, 0.9, 0.99])
"""Of the cells, as quantiles of the noise."""
_MIDDLE = (0.05, 0.95)
_LARGEST_WEIGHT = 40.0
"""A few huge weights would hide an excess in their own scatter. A cap can only lessen one."""
_LAST_DIGIT = 0.01
_LEAST_FILLED = 2 / 3
"""Of the cells, for each of the action's numbers. A rough fit of the logger's rule leaves a part empty."""
_LEAST_VARYING, _LEAST_EXPLAINED = 0.2, 0.03
"""Of the densities' logarithms: a standard deviation, and the share of their variance that the noise must explain."""
_FEATURE_BINS, _TIME_BINS, _NOISE_BINS = 12, 32, 16
_MISMATCH = "The densities don't match what happened"
_REMEDY = (
    "Log the density of the final action in the action's own units, and for several numbers their joint density. "
    "Or, if the features hold all that the logger saw, say so with PolicyImprovement: {require_propensities: false}."
)


@dataclass(frozen=True)
class _Cells:
    """`weight` and `due` are [N, C]. A cell is a slice of one of the action's numbers, and the middle of the others."""

    weight: Floats
    """One over the density and the cell's volume, where the action lies in it."""
    due: Floats
    """The most that the weight's mean can be: the share of the cell that lies in the logged range."""

    noise: Floats
    """[N, D]: each action less the expected one."""

    @classmethod
    def of(cls, log: AuditedLog, density: Floats, interior: Interior) -> Self:
        action = log.episodes.action[:, interior.varies]
        expected, inverse = expected_actions(log, action), interior.holds(log.episodes.action) / density
        # Rounded actions would fill a cell by the number of their values in it, and not by its width.
        noise = action - expected + interior.step * (np.random.default_rng(0).random(action.shape) - 0.5)
        edges, middle = np.quantile(noise, _EDGES, axis=0), np.quantile(noise, _MIDDLE, axis=0)
        weight, due = [], []
        for is_sliced in np.eye(action.shape[1], dtype=bool):
            for ends in pairwise(edges):
                low, high = np.where(is_sliced, ends, middle)
                in_range = np.minimum(expected + high, interior.high) - np.maximum(expected + low, interior.low)
                weight.append(((low <= noise) & (noise < high)).all(1) * inverse / np.prod(high - low))
                due.append((in_range.clip(min=0) / (high - low)).prod(1))
        return cls(np.transpose(weight), np.transpose(due), noise)


def check_densities(log: AuditedLog, unit: Integers) -> Iterator[Fault]:
    """At most one finding. `unit` [N] clusters the errors."""
    if log.density is None:
        return
    episodes = log.episodes
    if (share := _MOST_CELLS / (len(log) * len(_EDGES) * len(log.schema.actions))) < 1:
        kept = np.random.default_rng(0).random(episodes.count) < max(share, 2 / episodes.count)
        log, unit = replace(log, episodes=episodes.select(kept)), codes(unit[kept[episodes.episode]])
    interior = Interior.of(log.episodes.action)
    counts = [len(np.unique(column)) for column in log.episodes.action.T[interior.varies]]
    if (count := min(counts, default=1)) < _LEAST_VALUES:
        found = f"A density needs many values of each of an action's numbers, and this log has only {count}."
        yield _set_aside(log, f"{found} For a few amounts with their probabilities, choose a discrete manager.")
        return
    cells = _Cells.of(log, np.asarray(log.density), interior)
    if fault := _excess(log, cells, unit) or _deficit(log, cells, unit) or _unrelated(log, cells, interior, unit):
        yield fault


def _excess(log: AuditedLog, cells: _Cells, unit: Integers) -> Fault | None:
    """The worst among all rows, in a period, and in a range of a feature."""
    capped = cells.weight.clip(max=_LARGEST_WEIGHT)
    # The last column pools the cells, and shows an excess that is spread over them.
    weight, due = (np.c_[each, each.mean(1)] * log.weight[:, None] for each in (capped, cells.due))
    scan, proofs = Scan(weight - (1 + _LAST_DIGIT) * due, unit), list[tuple[float, str, Flags, int]]()
    for where, bins, alarm in _partitions(log):
        excess = scan.excess(bins)
        if excess.score > least_score(bins, weight.shape[1], alarm):
            rows = (excess.first <= bins) & (bins <= excess.last)
            total, error = scan.totals(rows)
            proofs.append(
                (float(total[excess.column] + 2 * error[excess.column]) / len(log), where, rows, excess.column)
            )
    if not proofs:
        return None
    share, (_, where, rows, column) = max(proof[0] for proof in proofs), proofs[0]
    times = (log.weight * np.c_[cells.weight, cells.weight.mean(1)][:, column])[rows].sum() / due[rows, column].sum()
    message = (
        f"{_MISMATCH}: in {rows.sum():,} rows{where}, some amounts were taken "
        f"{figure(times)} times as often as they allow. They may be in other units, or no densities at all. Or a "
        "person or a rule overrode some draws, a feature was read after the decision, or one draw decided for many "
        "rows, which unit_id must say."
    )
    if share <= TRIFLE:
        return Fault(kind="sample_ratio_mismatch", blocks=False, share=share, message=message)
    return _set_aside(log, message)


def _deficit(log: AuditedLog, cells: _Cells, unit: Integers) -> Fault | None:
    is_placeholder = bool(np.all(log.density == 1))
    least = 1 - TRIFLE if is_placeholder else _LEAST_FILLED ** (cells.weight.shape[1] / (len(_EDGES) - 1))
    weight, due = cells.weight.mean(1) * log.weight, cells.due.mean(1) * log.weight
    if Scan((weight - least * due)[:, None], unit).deficits()[0] < -ndtri(FALSE_ALARM):
        return None
    cause = (
        "Every one is 1, as where none was known."
        if is_placeholder
        else "They may be in other units, or the column may hold something else. Or the logger went mostly by "
        "something that no feature holds: add it."
    )
    filled = percent(float(f"{weight.sum() / due.sum():.2g}"))
    return _set_aside(log, f"{_MISMATCH}: the usual amounts were taken {filled} as often as they imply. {cause}")


def _unrelated(log: AuditedLog, cells: _Cells, interior: Interior, unit: Integers) -> Fault | None:
    """A density that varies does so with the noise. A score or an id doesn't, though its weights may add up by luck."""
    rows = np.intersect1d(np.unique(unit, return_index=True)[1], np.flatnonzero(interior.holds(log.episodes.action)))
    logarithm = np.log(np.asarray(log.density)[rows])
    if len(rows) < _NOISE_BINS**2 or logarithm.std() < _LEAST_VARYING:
        return None
    score, explained = (logarithm - logarithm.mean()) / logarithm.std(), 0.0
    for bins in (bins_of(noise[rows], _NOISE_BINS) for noise in cells.noise.T):
        explained += (np.bincount(bins, score) ** 2 / np.bincount(bins).clip(min=1)).sum()
    if chndtr(explained, (_NOISE_BINS - 2) * cells.noise.shape[1], _LEAST_EXPLAINED * len(rows)) > FALSE_ALARM:
        return None
    return _set_aside(
        log,
        f"{_MISMATCH}: they vary, and yet not with how far an action lies from the usual one. The column seems to hold "
        "something else, such as a score.",
    )


def _partitions(log: AuditedLog) -> Iterator[tuple[str, Integers, float]]:
    """The rows by what was known before the draw: its words in a message, its bins [N], and its false alarm rate."""
    yield "", np.zeros(len(log), int), FALSE_ALARM
    if log.time is not None:
        yield " of one period", bins_of(log.time, _TIME_BINS), FALSE_ALARM
    for name, values in log.features.items():
        where = f" with some values of the feature {name!r}"
        yield where, bins_of(values, _FEATURE_BINS), FALSE_ALARM / len(log.features)


def _set_aside(log: AuditedLog, message: str) -> Fault:
    """No estimate will use the densities, so a verdict that needs none is not blocked."""
    ending = _REMEDY if log.needs_propensities else "No estimate uses them."
    return Fault(kind="wrong_densities", blocks=log.needs_propensities, message=f"{message} {ending}")
