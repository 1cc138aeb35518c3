"""The state of a sweep on the driver's disk, from which it resumes.

Ray's own snapshots lag, are not atomic and leave the scheduler out, so nothing here depends on them.
"""

import itertools
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from assay.core.files.atomic import private_folder, remove, write_text
from assay.core.files.layout import own_files, remove_own
from assay.core.records import Record
from assay.core.results.tuning import Trial
from assay.training.checkpoint import LAST
from assay.training.fit import restore_outputs
from assay.training.layout import CHECKPOINTS
from assay.tuning.layout import TRIAL
from assay.tuning.objective import Objective
from assay.tuning.options import TuningOptions
from assay.tuning.search.memory import SweepMemory
from assay.tuning.search.tunables import Params
from assay.tuning.trials.history import HISTORY_FILE, TrialHistory
from assay.tuning.trials.trial import LOG_FILE, trial_name

STATE_FILE = "ledger.json"


@dataclass(frozen=True, kw_only=True)
class TrialEntry(Record):
    name: str
    params: dict[str, Any]
    advised: bool
    """Whether a model-based searcher proposed it."""
    started: str | None = None
    ended: bool = False
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class _Stored(Record):
    sweep_id: str
    experiment: str
    epochs: int
    seconds: float = 0.0
    entries: list[TrialEntry] = field(default_factory=list)
    memory: SweepMemory | None = None


class SweepState:
    """The trials so far. Each has a folder in `home`, with its latest checkpoint, its history and its log."""

    def __init__(self, folder: Path, options: TuningOptions, epochs: int, memory: SweepMemory | None = None) -> None:
        """Opens the state in `folder`, or starts one. A resumed sweep keeps its first `epochs` and `memory`."""
        self.folder, self.objective = folder, Objective(options.metric)
        root = Path(options.logging_dir or folder)
        if (folder / STATE_FILE).exists():
            stored = _Stored.load(folder / STATE_FILE)
        else:
            name = _claim_name(root, options.experiment_name)
            stored = _Stored(sweep_id=uuid.uuid4().hex[:8], experiment=name, epochs=epochs, memory=memory)
        self.home, self.sweep_id, self.epochs = root / stored.experiment, stored.sweep_id, stored.epochs
        self._opened, self.memory = stored, stored.memory
        self.entries = {entry.name: entry for entry in stored.entries}
        self._histories: dict[Path, TrialHistory] = {}
        self._began = time.monotonic() - stored.seconds
        self._save()

    @property
    def seconds(self) -> float:
        """In all attempts."""
        return time.monotonic() - self._began

    @property
    def next_name(self) -> str:
        return trial_name(len(self.entries) + 1)

    def add(self, params: Params, advised: bool) -> TrialEntry:
        entry = TrialEntry(name=self.next_name, params=params, advised=advised)
        self.entries[entry.name] = entry
        self._save()
        return entry

    def start(self, name: str) -> None:
        if not self.entries[name].started:
            self._update(name, started=datetime.now(UTC).isoformat(timespec="seconds"))

    def take_checkpoint(self, name: str, download: Callable[[Path], object]) -> None:
        """Replace the trial's files with what `download` writes."""
        folder = self.home / name
        with private_folder(folder) as incoming:
            download(incoming)
            if self._best_of([incoming, *self._lineages(name)]) == folder:
                # The trial has taken over another's weights, and they hold no epoch as good as its own best.
                _move_trial(folder, self._lineages(name)[1])
            _move_trial(incoming, folder)
        for stale in (incoming, *self._lineages(name)):
            self._histories.pop(stale, None)
        self._save()

    def end(self, name: str, error: str | None = None, details: str = "") -> None:
        """Write the trial's telemetry, and remove the checkpoints that can no longer win."""
        if self.entries[name].ended:
            return
        folder = self.home / name
        if (folder / LAST).exists():
            restore_outputs(folder)
        if details:
            log = folder / LOG_FILE
            write_text(log, (log.read_text(encoding="utf-8") if log.exists() else "") + details)
        self._update(name, ended=True, error=error)
        leader = self.leader()
        for other in self.entries.values():
            if other.ended and other.name != leader:
                for lineage in self._lineages(other.name):
                    remove_own(lineage, CHECKPOINTS)

    def discard(self) -> None:
        """Make the next attempt start afresh. The trials' logs stay."""
        remove(self.folder / STATE_FILE)

    def history(self, name: str) -> TrialHistory:
        return self._history(self.home / name)

    def latest_params(self, name: str) -> Params:
        epochs = self.history(name).epochs
        return epochs[-1].params if epochs else self.entries[name].params

    def best_folder(self, name: str) -> Path | None:
        """The folder whose checkpoint holds the trial's best epoch."""
        return self._best_of(self._lineages(name))

    def leader(self) -> str | None:
        """The best of the trials that have ended without a fault."""
        sound = [entry.name for entry in self.entries.values() if entry.ended and not entry.error]
        scores = {name: score for name in sound if (score := self.summary(name).metric) is not None}
        return self.objective.best(scores, scores.__getitem__)

    def summary(self, name: str) -> Trial:
        entry, epochs = self.entries[name], self.history(name).epochs
        trial = Trial(
            name=name,
            params=entry.params,
            status=self._status(entry, len(epochs)),
            epochs=len(epochs),
            started=entry.started,
            seconds=sum(epoch.seconds for epoch in epochs),
            error=entry.error,
        )
        folder = self.best_folder(name)
        best = folder and self._history(folder).best(self.objective)
        if not best or entry.error:
            return trial
        value = best.metrics[self.objective.name]
        return replace(trial, params=best.params, metric=value, metrics=best.metrics, best_epoch=best.number)

    def _status(self, entry: TrialEntry, epochs: int) -> str:
        if not entry.ended:
            return "running" if entry.started else "waiting"
        if entry.error:
            return "failed"
        return "finished" if epochs >= self.epochs else "stopped"

    def _lineages(self, name: str) -> list[Path]:
        """The trial's folder, and that of the weights which it gave up under population-based training."""
        return [self.home / name, self.home / f"{name}-earlier"]

    def _best_of(self, folders: list[Path]) -> Path | None:
        bests = {folder: best for folder in folders if (best := self._history(folder).best(self.objective))}
        return self.objective.best(bests, lambda folder: bests[folder].metrics[self.objective.name])

    def _history(self, folder: Path) -> TrialHistory:
        if folder not in self._histories:
            self._histories[folder] = TrialHistory.of(folder)
        return self._histories[folder]

    def _update(self, name: str, **changes: Any) -> None:
        self.entries[name] = replace(self.entries[name], **changes)
        self._save()

    def _save(self) -> None:
        stored = replace(self._opened, seconds=self.seconds, entries=list(self.entries.values()))
        stored.save(self.folder / STATE_FILE)


def _move_trial(source: Path, target: Path) -> None:
    """A folder without a history counts as empty, so that goes first and comes last."""
    remove(target / HISTORY_FILE)
    remove_own(target, TRIAL)
    for path in sorted(own_files(source, TRIAL), key=lambda path: path.name == HISTORY_FILE):
        moved = target / path.relative_to(source)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)


def _claim_name(root: Path, wanted: str) -> str:
    """Folds and recurring runs share a `logging_dir`, and may start at the same moment."""
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        name = wanted if number == 1 else f"{wanted}-{number}"
        with suppress(FileExistsError):
            (root / name).mkdir()
            break
    return name
