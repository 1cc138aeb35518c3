"""Training several models at once, such as a run's folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from assay.core.results.training import TrainingReport
from assay.evaluation.selection import Selector
from assay.training.fit import fit
from assay.training.plan import TrainingPlan


@dataclass(frozen=True)
class Job:
    plan: TrainingPlan
    folder: Path
    make_selector: Callable[[], Selector | None]
    """Called when the job's turn comes, so that the selectors' models aren't all in memory at once."""


def fit_together(jobs: Sequence[Job]) -> list[TrainingReport]:
    """Leaves in each job's folder what `fit` would, and goes on from what is there."""
    return [fit(job.plan, job.folder, job.make_selector()) for job in jobs]
