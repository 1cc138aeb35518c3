"""Looks at a table's states as they pass, a piece at a time, and then says where they are unlike the log's."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats
from assay.features.look_alikes import respellings, spelled_out
from assay.policy.states import States
from assay.serving.contracts.base import Contract
from assay.serving.plain_table import AnyTable
from assay.serving.skew import distribution
from assay.serving.skew.baseline import Baseline

_MOST_ROWS = 10_000
_MOST_VALUES = 2**22
_FEWEST_TERMS = 10


class SkewSurvey:
    """Spellings and sums are of every row. Distributions are of a seeded sample."""

    def __init__(self, contract: Contract, baselines: Mapping[str, Baseline], table: AnyTable) -> None:
        self._contract, self._own, self._baselines, self._table = contract, contract.description, baselines, table
        self._ignored, self._rng = set(self._own.ignored), np.random.default_rng(0)
        self._sample: dict[str, list[NDArray[Any]]] = {}
        self._misspelt: dict[str, tuple[str, str]] = {}
        self._sums: dict[str, Floats] = {}
        """Each number column's sum, its count of terms other than 0, and its last value."""

    def add(self, states: States) -> None:
        columns = self._contract.feature_columns(states)
        share = min(_MOST_ROWS, _MOST_VALUES / max(len(columns), 1)) / self._table.rows
        for name, values in columns.items():
            if name not in self._ignored:
                self._sample.setdefault(name, []).append(values[self._rng.random(len(values)) < share])
        for name, known in self._own.categories.items():
            if pairs := respellings(set(states.categorical[name].tolist()) - {""}, known):
                self._misspelt.setdefault(name, next(iter(pairs.items())))
        for name, values in states.numeric.items():
            if values.ndim == 1 and len(values):
                terms = np.where(np.abs(values) < 1e100, values, 0)
                total, count, _ = self._sums.get(name, np.zeros(3))
                self._sums[name] = np.array([total + terms.sum(), count + np.count_nonzero(terms), terms[-1]])

    def findings(self) -> Iterator[str]:
        """Whole sentences, each with its remedy."""
        yield from list(self._table.doubts()) or self._of_totals()
        for name, pieces in self._sample.items():
            if finding := next(self._of_feature(name, np.concatenate(pieces)), None):
                yield f"'{name}' {finding}"

    def _of_feature(self, name: str, values: NDArray[Any]) -> Iterator[str]:
        baseline, categories = self._baselines.get(name, Baseline()), self._own.categories.get(name, [])
        if values.dtype != object:
            yield from distribution.of_numbers(values, baseline)
            return
        # Where the log had a few such values too, the policy was trained and judged with them as unknown.
        usual = baseline.misspelt
        if name in self._misspelt and (not usual or Baseline.of(values, categories).misspelt > 10 * usual):
            yield (
                f"is spelled otherwise than in training: {spelled_out(self._misspelt[name])} count as different, and "
                "the policy knows the second. Spell it so."
            )
        yield from distribution.of_texts(values, baseline, categories)

    def _of_totals(self) -> Iterator[str]:
        """Whatever its label, and in whatever language."""
        for name, (total, count, last) in self._sums.items():
            if count > _FEWEST_TERMS and last and abs(total - 2 * last) <= 1e-6 * abs(last):
                yield f"The last row's '{name}' is the sum of all rows above it. A total is no state: remove the row."
                return
