"""Raw states: what a policy is shown, by column name."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class States:
    """S states, as the serving contract takes them."""

    numeric: dict[str, Floats]
    """float64 [S], or [S, K] for a feature vector; NaN for missing."""
    categorical: dict[str, NDArray[np.object_]]
    """Text [S]; "" for missing."""
    allowed: Flags
    """[S, A]. A is 0 for continuous actions, and the longest candidate list for parametric ones."""
    candidates: Floats | None = None
    """float64 [S, A, F]: each candidate's raw features, for parametric actions."""

    def __len__(self) -> int:
        return len(self.allowed)

    def take(self, rows: Integers | Flags | slice) -> Self:
        return type(self)(
            numeric={name: values[rows] for name, values in self.numeric.items()},
            categorical={name: values[rows] for name, values in self.categorical.items()},
            allowed=self.allowed[rows],
            candidates=None if self.candidates is None else self.candidates[rows],
        )

    def joined(self, more: "States") -> Self:
        return type(self)(
            numeric={name: np.concatenate([values, more.numeric[name]]) for name, values in self.numeric.items()},
            categorical={name: np.r_[texts, more.categorical[name]] for name, texts in self.categorical.items()},
            allowed=np.concatenate([self.allowed, more.allowed]),
            candidates=None if self.candidates is None else np.concatenate([self.candidates, more.candidates]),
        )
