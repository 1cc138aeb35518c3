"""Ray's schedulers, set up to count epochs."""

import copy
import functools
import inspect
import math
from typing import Any

from ray.tune import schedulers
from ray.tune.error import TuneError
from ray.tune.schedulers import TrialScheduler

from assay.core.config.base import dump
from assay.core.errors import ConfigError, suggest
from assay.tuning.objective import EPOCH, Objective
from assay.tuning.options import TuningOptions
from assay.tuning.runtime.ray_internals import scheduler_mode
from assay.tuning.search.domains import Dimension
from assay.tuning.search.space import SearchSpace
from assay.tuning.search.tunables import Params
from assay.tuning.trials.trial import trial_name

SET_BY_THE_SWEEP = ("metric", "mode", "time_attr", "max_t", "hyperparam_mutations", "custom_explore_fn")


class _AshaSparingTheFirst(schedulers.ASHAScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        return TrialScheduler.CONTINUE if str(trial) == trial_name(1) else decision


class _MedianSparingTheFirst(schedulers.MedianStoppingRule):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if str(trial) != trial_name(1):
            return super().on_trial_result(tune_controller, trial, result)
        self.on_trial_complete(tune_controller, trial, result)  # this counts the result, and judges nothing
        return TrialScheduler.CONTINUE


def build_scheduler(options: TuningOptions, space: SearchSpace, objective: Objective, epochs: int) -> TrialScheduler:
    if isinstance(options.scheduler, str):
        scheduler = _from_name(options, space, epochs)
    elif options.scheduler_kwargs:
        raise ConfigError("tuning.scheduler_kwargs is for a scheduler that is named. Pass them to its constructor.")
    else:
        scheduler = copy.deepcopy(options.scheduler)  # the caller's stays fit for another sweep
    # A trial is worth its best epoch, but what another trial can take over is its latest.
    key = objective.name if options.uses_pbt else objective.best_key
    scheduler.set_search_properties(key, None)
    scheduler.set_search_properties(None, objective.mode)
    mode = scheduler_mode(scheduler) or objective.mode
    if scheduler.metric not in (objective.name, objective.best_key) or mode != objective.mode:
        raise ConfigError(
            f"tuning.scheduler seeks the {mode} of '{scheduler.metric}', and the sweep the {objective.mode} of "
            f"'{objective.name}'. Make the scheduler without a metric and a mode."
        )
    return scheduler


def check_keywords(key: str, given: dict[str, Any], allowed: list[str]) -> None:
    for name in given:
        if name in SET_BY_THE_SWEEP:
            raise ConfigError(f"tuning.{key}.{name} follows from num_epochs, the metric and the space. Remove it.")
        if name not in allowed:
            choices = [choice for choice in allowed if choice not in SET_BY_THE_SWEEP]
            raise ConfigError(f"tuning.{key}.{name}: unknown key. {suggest(name, choices)}")


def _from_name(options: TuningOptions, space: SearchSpace, epochs: int) -> TrialScheduler:
    kind, defaults = _class_and_defaults(options, space, epochs)
    check_keywords("scheduler_kwargs", options.scheduler_kwargs, list(inspect.signature(kind).parameters))
    try:
        return kind(**defaults | options.scheduler_kwargs)
    except (AssertionError, TypeError, ValueError, TuneError) as error:
        raise ConfigError(
            f"tuning.scheduler_kwargs don't suit {options.scheduler} over {epochs} epochs: {error}"
        ) from None


def _class_and_defaults(options: TuningOptions, space: SearchSpace, epochs: int) -> tuple[type, dict[str, Any]]:
    # The config's own trial is the first, and trains to the end, so that a sweep never ends with less.
    spare = options.points_to_evaluate is None
    quarter = math.ceil(epochs / 4)
    match options.scheduler:
        case "asha":
            kind = _AshaSparingTheFirst if spare else schedulers.ASHAScheduler
            # With a factor of 2 the second rung falls halfway, and stops trials whose caution has yet to fade.
            return kind, {"time_attr": EPOCH, "max_t": epochs, "grace_period": quarter, "reduction_factor": 3}
        case "median":
            kind = _MedianSparingTheFirst if spare else schedulers.MedianStoppingRule
            return kind, {"time_attr": EPOCH, "grace_period": quarter, "min_time_slice": math.inf}
        case "hyperband":
            # Ray rounds its rungs down, and would stop a bracket's survivors short of the last epoch.
            return schedulers.HyperBandScheduler, {"time_attr": EPOCH, "max_t": epochs, "stop_last_trials": False}
        case "pbt":
            return schedulers.PopulationBasedTraining, {
                "time_attr": EPOCH,
                "perturbation_interval": quarter,
                "hyperparam_mutations": {path: _mutations(each) for path, each in space.dimensions.items()},
                "custom_explore_fn": functools.partial(_keep_in_range, space),
            }
        case _:
            return schedulers.FIFOScheduler, {}


def _mutations(dimension: Dimension) -> Any:
    """Ray moves to a neighbour in a list, and multiplies a value from a domain."""
    return dump(dimension.choices) if dimension.choices else dimension.domain


def _keep_in_range(space: SearchSpace, config: Params) -> Params:
    numeric = {path: dimension for path, dimension in space.dimensions.items() if not dimension.choices}
    return config | {path: dimension.nearest(config[path]) for path, dimension in numeric.items()}
