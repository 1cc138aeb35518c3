"""Training a finished sweep's winner again, as its trial did, without the others and without starting Ray."""

import itertools
from contextlib import suppress
from functools import partial
from pathlib import Path

from assay.core.results.tuning import TuningResult
from assay.evaluation.selection import Selector
from assay.training.checkpoint import Row
from assay.training.fit import fit
from assay.training.plan import TrainingPlan
from assay.tuning.options import TuningOptions
from assay.tuning.search.space import SearchSpace
from assay.tuning.trials.resources import TrialResources


class _Reached(Exception):
    """The epoch after which the trial was stopped, or was given other settings."""


def replay_winner(
    result: TuningResult,
    plan: TrainingPlan,
    options: TuningOptions,
    space: SearchSpace,
    folder: Path,
    selector: Selector,
) -> None:
    plan = TrialResources.of_machine(plan, options, len(result.trials)).confine(plan)
    epochs = next(trial.epochs for trial in result.trials if trial.name == result.best_trial)
    last = 0
    for params, alike in itertools.groupby(result.params_by_epoch or [result.best_params] * epochs):
        last += len(list(alike))
        with suppress(_Reached):
            fit(space.config(params).put_into(plan), folder, selector, partial(_stop_at, last), metric=result.metric)


def _stop_at(last: int, epoch: int, _: Row) -> None:
    if epoch >= last:
        raise _Reached
