"""What a sweep tried."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from assay.core.records import Record
from assay.core.wording import counted

if TYPE_CHECKING:
    import pandas

SWEEP_RESULT_FILE = "sweep/result.json"


@dataclass(frozen=True, kw_only=True)
class Trial(Record):
    """One set of values that a sweep trained with."""

    name: str
    """As its folder has it."""
    params: dict[str, Any]
    """Values by path. Under population-based training, those of the best epoch."""
    status: str
    """`finished`, `stopped` before its last epoch, or `failed`."""
    metric: float | None = None
    """The primary metric at the best epoch."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    """Every metric at the best epoch."""
    best_epoch: int | None = None
    epochs: int = 0
    """Those that it finished."""
    started: str | None = None
    """In ISO 8601."""
    seconds: float = 0.0
    error: str | None = None
    """Why it failed."""


@dataclass(frozen=True, kw_only=True)
class TuningResult(Record):
    """What a sweep tried, and which trial won."""

    best_params: dict[str, Any]
    """The winner's values by path."""
    trials: list[Trial]
    """All of them, failed ones too."""
    best_trial: str
    """The winner's name."""
    metric: str
    """The name of the primary metric."""
    seed: int
    seconds: float
    ray_experiment: str
    """Where Ray's own files are: a path from the run folder, an absolute one, or a URI."""
    params_by_epoch: list[dict[str, Any]] = field(default_factory=list)
    """Under population-based training: those with which the winner's weights were trained."""

    def __repr__(self) -> str:
        return f"<TuningResult: of {counted(len(self.trials), 'trial')}, {self.best_trial} won with {self.best_params}>"

    def to_frame(self) -> "pandas.DataFrame":
        """One row a trial, with a column for each metric and each path."""
        import pandas

        rows = []
        for trial in self.trials:
            row = dict(vars(trial))
            params, metrics = row.pop("params"), row.pop("metrics")
            rows.append(row | metrics | params)
        return pandas.DataFrame(rows).set_index("name")
