"""How one column becomes a network's input, and what it looked like when that was decided."""

from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats
from assay.core.records import Record

FeatureType = Literal["BINARY", "PROBABILITY", "ENUM", "CONTINUOUS", "BOXCOX", "QUANTILE"]


@dataclass(frozen=True, kw_only=True)
class FeatureSpec(Record):
    """Every type but ENUM is transformed as its name says, and then standardised."""

    feature_type: FeatureType
    is_text: bool = False
    missing: float = 0.0
    """The share of missing values. Above 0, being missing is an input of its own."""
    mean: float = 0.0
    stddev: float = 1.0
    """0 for a column that never varied: nothing was learned about it, so it must move nothing."""
    margin: float = 0.0
    """PROBABILITY and BOXCOX: how near a value may come to where the transform is infinite."""
    boxcox_lambda: float = 1.0
    boxcox_shift: float = 0.0
    quantiles: list[float] = field(default_factory=list)
    possible_values: list[float] = field(default_factory=list)
    """An ENUM of numbers, ascending."""
    categories: list[str] = field(default_factory=list)
    """An ENUM of text, sorted."""
    embedded: bool = False
    """An ENUM gets an embedding rather than an input for each value."""
    is_identifier: bool = False
    """The column looked like personal data, so it is an ENUM with no values."""
    bin_edges: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    """The `histogram` of the values that were identified. Empty for features from a ReAgent file."""

    @property
    def codes(self) -> list[float]:
        """An ENUM's values as the preprocessor meets them. Text stands as its position in `categories`."""
        return [float(code) for code in range(len(self.categories))] if self.is_text else self.possible_values

    @property
    def is_ignored(self) -> bool:
        """Nothing that the column holds moves a policy."""
        return not self.missing and not (self.codes if self.feature_type == "ENUM" else self.stddev)

    @property
    def is_sparse_flag(self) -> bool:
        """The column held one value or nothing, as a sparse one-hot vector does. A dense one says that with 0."""
        return self.missing > 0 and not self.stddev and any(self.bin_edges)

    def histogram(self, values: NDArray[Any], weight: Floats | None = None) -> Floats:
        """Shares that sum to 1: of each of an ENUM's values and of all others, or of each bin; then of missing."""
        if self.feature_type == "ENUM":
            known: list[Any] = self.categories if self.is_text else self.possible_values
            places, last = {value: place for place, value in enumerate(known)}, len(known)
            bins = np.fromiter(map(places.get, values.tolist(), repeat(last)), int, len(values))
        else:
            bins, last = np.searchsorted(self.bin_edges, values), len(self.bin_edges)
        bins[values == "" if values.dtype == object else np.isnan(values)] = last + 1
        counts = np.bincount(bins, weight, last + 2)
        return np.asarray(counts / (counts.sum() or 1))


def present_values(values: NDArray[Any]) -> NDArray[Any]:
    return values[values != ""] if values.dtype == object else values[~np.isnan(values)]
