"""The tests that a tree may put to a feature. They name only values that the policy's file stores anyway."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.solution import Split
from assay.data.schema import LogSchema
from assay.features.inputs import coded, text_codes
from assay.features.normalization import NormalizationData, split_vectors
from assay.features.spec import FeatureSpec
from assay.policy.states import States

BINS = 48
_QUANTILE_ROWS = 10_000
_ORDERING_ACTIONS = 3
_DAY = 86_400.0


@dataclass(frozen=True)
class Feature:
    """One raw column."""

    given: Split
    """The test of whether it is there, which the others are made from."""
    spec: FeatureSpec
    values: Floats
    """[N]: NaN where missing. A text is its code."""

    def threshold(self, low: float, high: float) -> float:
        """One that parts these two values, and is easy to read."""
        return _roundest(float(low), float(high), _DAY if self.given.kind == "time" else 1.0)

    def passes(self, split: Split, rows: Integers) -> Flags:
        values = self.values[rows]
        if split.test == "given":
            return ~np.isnan(values)
        if split.test == "in":
            return np.isin(values, split.numbers or [self.spec.categories.index(text) for text in split.texts])
        return values <= split.numbers[0] if split.test == "<=" else values > split.numbers[0]


def features_of(states: States, schema: LogSchema, normalization: NormalizationData) -> Iterator[Feature]:
    """All but those that a policy ignores, and ids of people."""
    numeric = split_vectors(states.numeric)
    kinds: dict[str, Any] = dict.fromkeys(schema.flags, "flag") | dict.fromkeys(schema.times, "time")
    for name, spec in normalization.features.items():
        if not (spec.is_ignored or spec.is_identifier):
            given = Split(feature=name, kind="text" if spec.is_text else kinds.get(name, "number"), test="given")
            values = coded(states.categorical[name], text_codes(spec)) if spec.is_text else numeric[name]
            yield Feature(given, spec, values)


@dataclass(frozen=True)
class Cuts:
    """C ways to part a node's n rows by one feature, whose values there lie in B bins. The last bin is for missing."""

    feature: Feature
    bins: NDArray[np.uint8]
    """[n]"""
    passing: Floats
    """[C, B]: 1 for the bins that pass."""
    tests: list[tuple[Any, list[float]]]
    """Each one's `Split.test`, and its threshold or codes."""

    @classmethod
    def of(cls, feature: Feature, rows: Integers, scores: Floats) -> Self:
        """`scores` [n, A] say in which orders categories are grouped."""
        values, spec = feature.values[rows], feature.spec
        is_missing = np.isnan(values)
        if spec.is_text or spec.embedded:
            bins, passing, tests = _of_categories(values, spec.codes, scores)
        else:
            bins, passing, tests = _of_numbers(values, feature, is_missing)
        bins[is_missing] = passing.shape[1] - 1
        if is_missing.any():
            passing = np.vstack([np.arange(passing.shape[1]) < passing.shape[1] - 1, passing])
            tests = [("given", []), *tests]
        return cls(feature, bins.astype(np.uint8), passing.astype(float), tests)

    @property
    def width(self) -> int:
        return int(self.passing.shape[1])

    def split(self, number: int) -> Split:
        (test, numbers), spec = self.tests[number], self.feature.spec
        split = replace(self.feature.given, test=test, saw_missing=bool(np.any(self.bins == self.width - 1)))
        if spec.is_text:
            return replace(split, texts=[spec.categories[int(code)] for code in numbers])
        return replace(split, numbers=numbers)


def totals_by(group: NDArray[Any], groups: int, values: Floats) -> Floats:
    """[groups, K]: the sums of `values` [n, K] over each group's rows."""
    rows = len(group)
    members = sparse.csc_array((np.ones(rows), group, np.arange(rows + 1)), shape=(groups, rows))
    return np.asarray(members @ values)


Binning = tuple[Integers, Flags, list[tuple[Any, list[float]]]]


def _of_numbers(values: Floats, feature: Feature, is_missing: Flags) -> Binning:
    present = values[~is_missing]
    sample = np.sort(present[:: len(present) // _QUANTILE_ROWS + 1])
    levels = np.unique(sample)
    if len(levels) > BINS:
        levels = np.unique(sample[np.linspace(0, len(sample) - 1, BINS).astype(int)])
    edges = list(map(feature.threshold, levels, levels[1:]))
    places = np.arange(len(edges) + 2)
    below = places <= places[:-2, None]  # [edges, B]
    passing, tests = [below], [("<=", [edge]) for edge in edges]
    if is_missing.any():  # which goes with the values that fail, so with the low ones here
        passing.append(~below & (places < places[-1]))
        tests += [(">", [edge]) for edge in edges]
    if feature.spec.feature_type == "ENUM" and len(levels) <= BINS and set(levels) <= set(feature.spec.codes):
        passing.append(places == places[1:-2, None])  # a few whole numbers may be codes rather than amounts
        tests += [("in", [level]) for level in levels[1:-1].tolist()]
    return np.searchsorted(edges, values), np.vstack(passing), tests


def _of_categories(values: Floats, codes: list[float], scores: Floats) -> Binning:
    """Each of the commonest alone, and the best few or the worst few for an action (Fisher, 1958). Others fail."""
    found, counts = np.unique(values[np.isin(values, codes)], return_counts=True)
    common = np.sort(found[np.argsort(-counts, kind="stable")[:BINS]])
    bins = np.where(np.isin(values, common), np.searchsorted(common, values), len(common))
    totals = totals_by(bins, len(common) + 1, np.c_[scores, np.ones(len(scores))])[:-1]
    leaders = np.argsort(-scores.sum(0))[: _ORDERING_ACTIONS + 1]
    groups = [(place,) for place in range(len(common))]
    for action in leaders[1:]:
        order = np.argsort((totals[:, action] - totals[:, leaders[0]]) / totals[:, -1]).tolist()
        groups += [tuple(sorted(way[:size])) for size in range(2, len(order)) for way in (order, order[::-1])]
    groups = sorted(dict.fromkeys(groups), key=len)
    passing = np.zeros((len(groups), len(common) + 2), bool)
    for row, group in zip(passing, groups, strict=True):
        row[list(group)] = True
    return bins, passing, [("in", common[list(group)].tolist()) for group in groups]


def _roundest(low: float, high: float, unit: float) -> float:
    """A number from `low` up to but not `high`, with few digits: a whole number of `unit`s, if there is one."""
    if unit > 1 and (whole := math.ceil(low / unit) * unit) < high:
        return whole
    first = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(min(first, 300), max(first - 16, -300), -1):
        for step in (10.0**power, 10.0**power / 2):
            if low <= (number := round(math.ceil(low / step) * step, 1 - power)) < high:
                return number + 0.0
    return low
