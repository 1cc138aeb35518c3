"""Which epoch is kept, and when a training stops early. Both follow from the history alone."""

import math
from dataclasses import dataclass

from assay.evaluation.metrics import best_of, scores_of
from assay.training.checkpoint import Row
from assay.training.options import EarlyStopping


@dataclass(frozen=True)
class BestEpochSelector:
    metric: str | None
    """With None the last epoch is kept, and `loss` only stops the training: it says little about the policy."""
    loss: str
    early_stopping: EarlyStopping | None

    def best_epoch(self, history: list[Row]) -> int:
        return best_of(history, self.metric) + 1 if self.metric else len(history)

    def has_stalled(self, history: list[Row]) -> bool:
        if self.early_stopping is None:
            return False
        best, without_gain = -math.inf, 0
        for score in scores_of(history, self.metric or self.loss):
            best, without_gain = (
                (score, 0) if score > best + self.early_stopping.min_delta else (best, without_gain + 1)
            )
        return without_gain >= self.early_stopping.patience
