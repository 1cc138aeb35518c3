"""How much of the log speaks for a policy, and what to tell a person where it is little."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from assay.core.arrays import Floats
from assay.core.wording import figure, percent

if TYPE_CHECKING:
    from assay.evaluation.models.support import SupportModel
    from assay.evaluation.samples.sample import Sample

LEAST_UNITS = 10
_LEAST_EPISODES = 30
"""Over several steps, every estimator leans on models that so few can't check."""
LEAST_EFFECTIVE_ROWS = 10
_FEW_EFFECTIVE_ROWS = 100
_HEAVY_ROW = 0.05
_LEAST_NOTED, MOST_UNSUPPORTED = 0.001, 0.5
_STANDARD_ERRORS = 4.0
_LOGGED_TOLERANCE = 0.01
_ESTIMATED_TOLERANCE = 0.1
_MOST_MEAN_RATIO = 1.25


def least_units(*, sequential: bool) -> int:
    return _LEAST_EPISODES if sequential else LEAST_UNITS


def too_few_units(units: int, noun: str) -> str:
    return f"With only {units} independent {noun}s, no interval can be trusted."


def effective_sample_size(weight: Floats) -> float:
    """How many equally weighted rows would be as precise (Kish, 1965)."""
    return float(weight.sum() ** 2 / np.square(weight).sum()) if weight.any() else 0.0


@dataclass(frozen=True, kw_only=True)
class Overlap:
    rows: int
    units: int
    least_units: int
    noun: str
    effective_rows: float
    heaviest_share: float
    """Of all weight, on one row."""
    unsupported: float
    """The policy's probability mass on decisions that the logger all but never makes."""
    is_weighted: bool = False
    mean_ratio: float = 1.0
    """Of the policy's chance of a logged action to the logger's. It is 1 unless the log shows that it isn't."""

    @classmethod
    def from_weights(cls, sample: "Sample", weight: Floats, unsupported: float, mean_ratio: float = 1.0) -> Self:
        size = np.abs(weight) * sample.weight
        return cls(
            rows=len(weight),
            units=int(sample.episodes.unit.max()) + 1,
            least_units=least_units(sequential=sample.memory is not None),
            noun=sample.encoder.noun,
            effective_rows=effective_sample_size(size),
            heaviest_share=float(size.max() / size.sum()) if size.any() else 0.0,
            unsupported=unsupported,
            is_weighted=sample.episodes.sample_weight is not None,
            mean_ratio=mean_ratio,
        )

    @classmethod
    def from_ratios(
        cls, sample: "Sample", weight: Floats, ratio: Floats, mass: Floats, support: "SupportModel"
    ) -> Self:
        """Ratios average 1 less the share of decisions that the logger never makes, if the propensities are right.

        `mass` [N or more] is the policy's on actions that are known to have had no chance, in these rows
        and then in others of the log. Those are the rows of `support`.
        """
        accounted = ratio + mass[: len(ratio)]
        mean, counted = sample.episodes.mean(accounted), sample.weight
        # A unit that was assigned once brings the same ratio in each of its rows.
        deviation, unit = counted * (accounted - mean), sample.episodes.unit[sample.episodes.episode]
        squares = max(np.square(each).sum() for each in (deviation, np.bincount(unit, deviation)))
        # A sample that happens to be short of large ratios understates their scatter too.
        error = np.sqrt((squares / len(ratio) + max(1 - mean, 0) * (counted * ratio).max()) / len(ratio))
        tolerance = _ESTIMATED_TOLERANCE if sample.episodes.propensity is None else _LOGGED_TOLERANCE
        if abs(mean - 1) <= max(_STANDARD_ERRORS * error, tolerance):
            mean = min(mean - error, 1.0) if support.has_deficit else 1.0
        known = support.episodes.mean(mass)
        return cls.from_weights(sample, weight, min(known + max(1 - mean, 0), 1), max(mean - known, 0))

    @property
    def is_thin(self) -> bool:
        return self.effective_rows < LEAST_EFFECTIVE_ROWS

    def doubts(self, rests_on_weights: bool = True) -> list[str]:
        found = []
        if self.units < self.least_units:
            found.append(too_few_units(self.units, self.noun))
        if self.unsupported > MOST_UNSUPPORTED:
            found.append(f"There is no overlap: {self._unsupported}.")
        elif self.is_thin and rests_on_weights:
            found.append(f"{self._effective}, too few to trust any interval.")
        if self.mean_ratio > _MOST_MEAN_RATIO:
            found.append(f"{self._excess} Check that action_probability is the chance of the action that was taken.")
        return found

    def warnings(self) -> list[str]:
        """What falls short of a doubt."""
        found = []
        if _LEAST_NOTED < self.unsupported <= MOST_UNSUPPORTED:
            found.append(
                f"The overlap is partial: {self._unsupported}. The interval allows the worst outcome for those."
            )
        if LEAST_EFFECTIVE_ROWS <= self.effective_rows < min(_FEW_EFFECTIVE_ROWS, self.rows / 2):
            found.append(f"{self._effective}, since {self._cause}.")
        if self.heaviest_share > max(_HEAVY_ROW, 5 / self.rows):
            found.append(f"The largest weight is {percent(self.heaviest_share)} of all, so one row sways the estimate.")
        if 1 < self.mean_ratio <= _MOST_MEAN_RATIO:
            found.append(self._excess)
        return found

    @property
    def _unsupported(self) -> str:
        share = percent(float(f"{self.unsupported:.2g}"))
        weights = f" (the mean weight is {figure(self.mean_ratio)}, not 1)" if self.mean_ratio < 1 else ""
        return f"{share} of the policy's decisions are ones that the logger all but never made{weights}"

    @property
    def _effective(self) -> str:
        return f"The effective sample size is {figure(self.effective_rows)} of {self.rows:,} rows"

    @property
    def _cause(self) -> str:
        return "the logger seldom does what the policy does" + ", or few rows hold the sample weight" * self.is_weighted

    @property
    def _excess(self) -> str:
        return f"The mean weight is {figure(self.mean_ratio)}, not 1, so some propensities are too small."
