"""All that a worker needs to run trials, and its way there through Ray's object store."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray

from assay.core.files.run_files import BEST_WEIGHTS_FILE, SETUP_FILE, STORED_ITEMS
from assay.evaluation.selection import Selector
from assay.training.plan import TrainingPlan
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


@dataclass(frozen=True)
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

    spec: bytes
    """Serialized, since Ray would hand out its arrays read-only, and anew for each trial."""
    inputs: dict[str, FileRefs] = field(compare=False)
    """By their paths on the driver, the folders that a worker may be unable to read."""
    past: dict[str, EarlierAttempt] = field(compare=False)


def put_inputs(plan: TrainingPlan) -> dict[str, FileRefs]:
    """The prepared splits and the warm start, unless they are at a URI."""
    log = plan.setup.log
    locations = {split.location for split in (log.train, log.eval, *log.further_eval.values()) if split}
    inputs = {
        location: put_files(Path(location), [*Path(location).glob("*.parquet"), Path(location, STORED_ITEMS)])
        for location in locations
        if "://" not in location
    }
    if plan.warm_start:
        inputs[str(plan.warm_start)] = put_files(plan.warm_start, (plan.warm_start / name for name in WARM_START_FILES))
    return inputs


def put_files(folder: Path, files: Iterable[Path]) -> FileRefs:
    return {str(path.relative_to(folder)): ray.put(path.read_bytes()) for path in files if path.is_file()}


def get_files(files: FileRefs, folder: Path) -> Path:
    for name, reference in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(ray.get(reference))
    return folder
