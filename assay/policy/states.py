"""Raw states: what a policy is shown, by column name."""

from dataclasses import dataclass
from typing import Any, Self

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
        width = max(self.allowed.shape[1], more.allowed.shape[1])

        def padded(*parts: Any) -> NDArray[Any]:
            """Candidate lists may be longer in one part than in the other."""
            short = [[(0, 0), (0, width - part.shape[1]), (0, 0)][: part.ndim] for part in parts]
            return np.concatenate([np.pad(p, pad) if np.any(pad) else p for p, pad in zip(parts, short, strict=True)])

        return type(self)(
            numeric={name: np.concatenate([values, more.numeric[name]]) for name, values in self.numeric.items()},
            categorical={name: np.r_[texts, more.categorical[name]] for name, texts in self.categorical.items()},
            allowed=padded(self.allowed, more.allowed),
            candidates=None if self.candidates is None else padded(self.candidates, more.candidates),
        )
