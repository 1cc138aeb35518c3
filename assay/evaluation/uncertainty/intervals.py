"""Estimates that carry their own uncertainty, so that differences are paired and any confidence can be asked for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.evaluation import Interval, Margin
from assay.evaluation.uncertainty.error_terms import MEMBERS, Bias, ErrorTerms


@dataclass(frozen=True)
class Uncertain:
    """A number, and where its error comes from."""

    value: float
    errors: Floats
    """[U]: each unit's part in the sampling error. Resampling units would vary the value by their root sum square."""
    terms: ErrorTerms = field(default_factory=ErrorTerms)

    def __sub__(self, other: "Uncertain") -> "Uncertain":
        return Uncertain(self.value - other.value, self.errors - other.errors, self.terms - other.terms)

    def __truediv__(self, other: "Uncertain") -> "Uncertain":
        """By the delta method. The ratio keeps the numerator's rare events, bias bounds and smoothing."""
        ratio, above, below, size = self.value / other.value, self.terms, other.terms, abs(other.value)
        terms = ErrorTerms(
            members=(above.members - ratio * below.members) / other.value,
            model_error=math.hypot(above.model_error, ratio * below.model_error) / size,
            rare_event=above.rare_event / size,
            bias_bounds={name: bound / size for name, bound in above.bias_bounds.items()},
            fold_overlap=above.fold_overlap,
            smoothing=above.scaled_smoothing(1 / other.value),
        )
        return Uncertain(ratio, (self.errors - ratio * other.errors) / other.value, terms)

    def mixed_with(self, other: "Uncertain", share: float) -> "Uncertain":
        """`share` times this number, plus the rest times the other."""
        value, errors = share * self.value + (1 - share) * other.value, share * self.errors + (1 - share) * other.errors
        return Uncertain(value, errors, self.terms.mixed_with(other.terms, share))

    @property
    def sampling_error(self) -> float:
        units = len(self.errors)
        return math.sqrt(np.square(self.errors).sum() * units / max(units - 1, 1))

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.sampling_error**2 * (1 + self.terms.fold_overlap) + self.terms.model_variance)

    def interval(self, confidence: float) -> Interval:
        t = self._quantile(confidence)
        below, above = self._reaches(t).max(0) + self.terms.bias_bound
        return Interval(self.value, float(self.value - below), float(self.value + above))

    def margins(self, confidence: float) -> dict[str, Margin]:
        """What makes up the interval. The first four add in squares, and the others are added to that."""
        t, terms = self._quantile(confidence), self.terms
        reaches = self._reaches(t)
        parts: dict[str, Floats] = {
            "sampling": np.full(2, t * self.sampling_error),
            "fold_overlap": np.full(2, t * self.sampling_error * math.sqrt(terms.fold_overlap)),
            "rare_events": t**2 * terms.rare_event,
            "model": np.full(2, t * math.sqrt(terms.model_variance)),
            "smoothing": reaches.max(0) - reaches[0],
            **{str(name): bound for name, bound in terms.bias_bounds.items()},
        }
        return {name: Margin(*part.tolist()) for name, part in parts.items() if name == "sampling" or part.any()}

    def _reaches(self, t: float) -> Floats:
        """[M, 2]: how far down and up from the value each of the intervals of `terms.smoothing` goes."""
        shift, added = self.terms.smoothing.T[:, :, None]
        # With no event seen, the second term leaves room for t squared of them, as Wilson's interval does.
        radius = np.hypot(t * np.sqrt(self.standard_error**2 + added), t**2 * self.terms.rare_event)
        return np.asarray(radius + shift * np.array([-1, 1]))

    def _quantile(self, confidence: float) -> float:
        return float(stdtrit(self._degrees_of_freedom(), (1 + confidence) / 2))

    def _degrees_of_freedom(self) -> float:
        """Satterthwaite's: few where a few units, or the few members, make most of the error."""
        most, error = max(len(self.errors) - 1, 1), self.standard_error
        if error == 0:
            return most
        between_members = np.square(self.terms.members / error).mean()
        between_units = np.power(self.errors / error, 4).sum() / 2 * (1 + self.terms.fold_overlap) ** 2
        unsteadiness = between_units + between_members**2 / (MEMBERS - 1)
        return 1 / max(unsteadiness, 1 / most)


@dataclass(frozen=True)
class PerEpisodeEstimate:
    """One estimator's answer, episode by episode. The value is the sum of `totals` over the sum of `starts`."""

    totals: Floats
    """[E]"""
    starts: Floats
    """[E]: how many starts each episode holds: 1, or 0 if it began before the log; for a bandit, its rows."""
    unit: Integers
    """[E]"""
    terms: ErrorTerms = field(default_factory=ErrorTerms)

    @property
    def value(self) -> float:
        return float(self.totals.sum() / self.starts.sum())

    @property
    def by_episode(self) -> Floats:
        """[E]; NaN for an episode without a start."""
        return self.totals / np.where(self.starts > 0, self.starts, np.nan)

    def with_bias_bounds(self, bounds: Mapping[Bias, Floats]) -> "PerEpisodeEstimate":
        return replace(self, terms=self.terms.with_bias_bounds(bounds))

    def with_fold_overlap(self, share: float) -> "PerEpisodeEstimate":
        return replace(self, terms=replace(self.terms, fold_overlap=share))

    def errors_of_model(self, value: float, by_member: Floats) -> ErrorTerms:
        """Of a model's own `value`, which this estimate corrects. Only that shows the faults that members share."""
        shared = math.hypot(value - self.value, self.mean().standard_error)
        return ErrorTerms(members=by_member - by_member.mean(), model_error=shared, bias_bounds=self.terms.bias_bounds)

    def mean(self, among: Flags | None = None) -> Uncertain:
        """Over the episodes that `among` [E] marks, of which one must be a start; by default over all."""
        chosen = slice(None) if among is None else among
        totals, starts, unit = self.totals[chosen], self.starts[chosen], self.unit[chosen]
        value = float(totals.sum() / starts.sum())
        errors = np.bincount(unit, totals - value * starts)[np.bincount(unit) > 0] / starts.sum()
        rare_event = self.terms.rare_event * self.starts.sum() / starts.sum()
        return Uncertain(value, errors, replace(self.terms, rare_event=rare_event))
