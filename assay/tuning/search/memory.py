"""What one period's sweep takes over from the sweep that made the live version."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import numpy as np

from assay.core.records import Record
from assay.core.results.tuning import TuningResult


@dataclass(frozen=True, kw_only=True)
class SweepMemory(Record):
    """Points alone, and no scores: those were of other rows."""

    seed: int
    """Of the search. Trials still train with the run's."""
    winner: dict[str, Any] | None = None
    tried: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, seed: int, period: datetime, earlier: TuningResult | None) -> Self:
        own = np.random.SeedSequence([seed, int(period.timestamp()) % 2**64]).generate_state(1).item()
        if earlier is None:
            return cls(seed=own)
        return cls(seed=own, winner=earlier.best_params, tried=[trial.params for trial in earlier.trials])
