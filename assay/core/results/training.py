"""How training went."""

from dataclasses import dataclass, field

from assay.core.records import Record
from assay.core.results.solution import Solution


@dataclass(frozen=True)
class TrainingReport(Record):
    """How training went."""

    updates: int
    """All that were made, those after the best epoch too."""
    best_epoch: int
    """Counted from 1."""
    warnings: list[str] = field(default_factory=list)
    epochs: int | None = None
    """Finished ones: fewer than planned where training stopped early or diverged."""
    found_learning_rate: float | None = None
    """Where the config asked to search for it, as for the next."""
    found_batch_size: int | None = None
    best_epoch_by_fold: list[int] = field(default_factory=list)
    """Under `cross_fit`, where the other figures are the first fold's."""
    solutions: list[Solution] = field(default_factory=list, repr=False)
    """Of a method that is solved without epochs: its tree or its comparison. Under `cross_fit`, one for each fold."""
