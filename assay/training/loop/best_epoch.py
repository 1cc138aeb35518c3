"""Which epoch is kept, and when a training stops early. Both follow from the history alone."""

import math
from dataclasses import dataclass

from assay.training.checkpoint import Row
from assay.training.options import EarlyStopping


@dataclass(frozen=True, kw_only=True)
class BestEpochSelector:
    metric: str
    higher_is_better: bool
    keeps_last: bool
    """Whether `metric` only stops the training: a loss says little about which policy is better."""
    early_stopping: EarlyStopping | None

    def best_epoch(self, history: list[Row]) -> int:
        """The first of the best, or the last where none has a figure."""
        merits = self._merits(history)
        return len(history) if self.keeps_last or max(merits) == -math.inf else merits.index(max(merits)) + 1

    def has_stalled(self, history: list[Row]) -> bool:
        if self.early_stopping is None:
            return False
        best, without_gain = -math.inf, 0
        for merit in self._merits(history):
            best, without_gain = (
                (merit, 0) if merit > best + self.early_stopping.min_delta else (best, without_gain + 1)
            )
        return without_gain >= self.early_stopping.patience

    def _merits(self, history: list[Row]) -> list[float]:
        sign = 1 if self.higher_is_better else -1
        figures = (row.get(self.metric, math.nan) for row in history)
        return [sign * figure if math.isfinite(figure) else -math.inf for figure in figures]
