"""What each feature was like in training, coarsely enough to publish: `baselines` in `policy.json`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats
from assay.core.records import Record
from assay.features.look_alikes import respellings
from assay.features.spec import FeatureSpec, present_values

QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
_FEWEST_NUMBERS = 20
COMMON = 0.05
MOST_ELEMENTS = 64
"""Of a vector. Its first elements stand for the others."""


@dataclass(frozen=True, kw_only=True)
class Baseline(Record):
    """The defaults say that nothing is known. Shares other than `missing` are of the values that are present."""

    missing: float = 1.0
    distinct: int = 0
    zero: float = 1.0
    magnitudes: list[float] = field(default_factory=list)
    """The `QUANTILES` of the sizes of the numbers other than 0, to two digits."""
    unknown: float = 1.0
    """Texts that are none of the policy's categories."""
    misspelt: float = 0.0
    """Those among them that look like one."""
    common: dict[str, float] = field(default_factory=dict)
    """The share of each frequent category."""

    @classmethod
    def of(cls, values: NDArray[Any], categories: Sequence[str] = ()) -> Self:
        present = present_values(values)
        if not len(present):
            return cls()
        missing = 1 - len(present) / len(values)
        if values.dtype != object:
            sizes = np.abs(present[present != 0])
            magnitudes = [float(f"{size:.2g}") for size in magnitudes_of(sizes)]
            distinct, zero = len(np.unique(present)), 1 - len(sizes) / len(present)
            return cls(missing=missing, distinct=distinct, zero=zero, magnitudes=magnitudes)
        counts = Counter(present.tolist())
        return cls(
            missing=missing,
            distinct=len(counts),
            unknown=1 - sum(counts[text] for text in categories) / len(present),
            misspelt=sum(counts[text] for text in respellings(counts, categories)) / len(present),
            common={text: share for text in categories if (share := counts[text] / len(present)) >= COMMON},
        )

    @classmethod
    def of_spec(cls, spec: FeatureSpec) -> Self:
        """For a file that holds none: of a column that is made to have the spec's histogram."""
        if not spec.shares:
            return cls()
        return cls.of(bin_values(spec).repeat(np.ceil(np.multiply(spec.shares, 1000)).astype(int)), spec.categories)


def bin_values(spec: FeatureSpec) -> NDArray[Any]:
    """A value for each of the spec's `shares`."""
    if spec.is_text:
        return np.array([*spec.categories, "\0", ""], dtype=object)
    known = spec.possible_values if spec.feature_type == "ENUM" else spec.bin_edges
    return np.array([*known, known[-1] if known else np.nan, np.nan])


def magnitudes_of(sizes: Floats) -> list[float]:
    sizes = sizes[np.isfinite(sizes)]
    return np.quantile(sizes, QUANTILES).tolist() if len(sizes) >= _FEWEST_NUMBERS else []
