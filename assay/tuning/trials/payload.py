"""All that a worker needs to run trials, and its way there through Ray's object store."""

import functools
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle

from assay.core.files.layout import own_files
from assay.core.files.run_files import BEST_WEIGHTS_FILE, SETUP_FILE
from assay.data.batches.module import TrainingData
from assay.data.problem import Horizon
from assay.evaluation.selection import Selector
from assay.training.loading import load_data
from assay.training.plan import TrainingPlan
from assay.tuning.layout import TRIAL
from assay.tuning.objective import Objective
from assay.tuning.search.space import SearchSpace
from assay.tuning.trials.history import TrialHistory

WARM_START_FILES = (SETUP_FILE, BEST_WEIGHTS_FILE)

FileRefs = dict[str, Any]
"""A folder in the object store: a reference to each file's bytes, by its relative path."""


@dataclass(frozen=True, kw_only=True)
class EarlierAttempt:
    """What an earlier attempt at the sweep did of one trial."""

    history: TrialHistory
    ended: bool
    error: str | None
    files: FileRefs
    """The trial's folder, where it is to go on."""


@dataclass(frozen=True, kw_only=True)
class TrialSpec:
    plan: TrainingPlan
    space: SearchSpace
    selector: Selector
    objective: Objective
    replays: bool
    """Whether the scheduler is to hear the earlier attempt's epochs again."""


@dataclass(frozen=True)
class TrialPayload:
    """Equal for every trial of a sweep, so that a worker unpacks it once."""

    job: bytes
    """Serialized, since Ray would hand out the job's arrays read-only, and anew for each trial."""
    parcels: dict[str, FileRefs] = field(compare=False)
    """By their paths on the driver, the folders that a worker may be unable to read."""
    past: dict[str, EarlierAttempt] = field(compare=False)


class WorkerContext:
    """A worker's own copy of the job, with the data that its trials share."""

    def __init__(self, shipment: TrialPayload) -> None:
        self.job: TrialSpec = cloudpickle.loads(shipment.job)
        self._scratch = tempfile.TemporaryDirectory(dir=Path.cwd())  # Ray's folder for the trial, in its session's
        self._data: dict[Horizon, TrainingData] = {}
        local = {
            remote: str(unpack(parcel, Path(self._scratch.name, str(number))))
            for number, (remote, parcel) in enumerate(shipment.parcels.items())
        }
        plan = self.job.plan
        self.plan = replace(
            plan,
            setup=replace(plan.setup, log=plan.setup.log.relocated(lambda location: local.get(location, location))),
            warm_start=plan.warm_start and Path(local.get(str(plan.warm_start), plan.warm_start)),
        )

    def data_for(self, plan: TrainingPlan) -> TrainingData:
        horizon = plan.manager.horizon
        if horizon not in self._data:
            self._data = {horizon: load_data(plan)}  # only one at a time fits the trial's memory
        return self._data[horizon]


open_workshop = functools.lru_cache(maxsize=1)(WorkerContext)


def put_inputs(plan: TrainingPlan) -> dict[str, FileRefs]:
    """The prepared splits and the warm start, unless they are at a URI."""
    log = plan.setup.log
    locations = {split.location for split in (log.train, log.eval, *log.further_eval.values()) if split}
    parcels = {
        location: _put(Path(location), Path(location).glob("*.parquet"))
        for location in locations
        if "://" not in location
    }
    if plan.warm_start:
        files = {str(name): ray.put((plan.warm_start / name).read_bytes()) for name in WARM_START_FILES}
        parcels[str(plan.warm_start)] = files
    return parcels


def put_trial(folder: Path) -> FileRefs:
    return _put(folder, (path for path in own_files(folder, TRIAL) if path.is_file()))


def _put(folder: Path, files: Iterable[Path]) -> FileRefs:
    return {str(path.relative_to(folder)): ray.put(path.read_bytes()) for path in files}


def unpack(parcel: FileRefs, folder: Path) -> Path:
    for name, reference in parcel.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(ray.get(reference))
    return folder
