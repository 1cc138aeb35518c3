"""Which epoch is kept, and when a training stops early. Both follow from the history alone."""

import math
from dataclasses import dataclass

from assay.evaluation.metrics import METRICS
from assay.training.checkpoint import Row
from assay.training.options import EarlyStopping


@dataclass(frozen=True)
class BestEpochSelector:
    metric: str | None
    """With None the last epoch is kept, and `loss` only stops the training: it says little about the policy."""
    loss: str
    early_stopping: EarlyStopping | None

    def best_epoch(self, history: list[Row]) -> int:
        """The first of the best, or the last where none has a figure."""
        scores = self._scores(history)
        return scores.index(max(scores)) + 1 if self.metric and max(scores) > -math.inf else len(history)

    def has_stalled(self, history: list[Row]) -> bool:
        if self.early_stopping is None:
            return False
        best, without_gain = -math.inf, 0
        for score in self._scores(history):
            best, without_gain = (
                (score, 0) if score > best + self.early_stopping.min_delta else (best, without_gain + 1)
            )
        return without_gain >= self.early_stopping.patience

    def _scores(self, history: list[Row]) -> list[float]:
        sign = 1 if self.metric and METRICS[self.metric][0] == "max" else -1
        figures = (row.get(self.metric or self.loss, math.nan) for row in history)
        return [sign * figure if math.isfinite(figure) else -math.inf for figure in figures]
