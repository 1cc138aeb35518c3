"""The refusal of a sweep that can't work, before any data is read or Ray is started."""

from collections.abc import Iterable
from typing import Any

from assay.core.config.base import dump, dump_redacted
from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, suggest
from assay.core.redaction import redact
from assay.core.system.support import refuse_on_windows
from assay.evaluation.metrics import METRICS
from assay.model_managers.base import ModelManager
from assay.training.hardware import check_hardware, choose_hardware
from assay.tuning.objective import Objective
from assay.tuning.options import Range, TuningOptions
from assay.tuning.search.space import SearchSpace, build_space
from assay.tuning.search.tunables import TrialConfig, lies_under
from assay.tuning.trials.resources import TrialResources

FOUND_BY = {"lr": "find_learning_rate", "minibatch_size": "find_batch_size"}


def check_sweep(
    options: TuningOptions,
    base: TrialConfig,
    resource_options: ResourceOptions,
    num_epochs: int | None,
    use_gpu: bool | None,
    warm_start: bool,
) -> SearchSpace:
    """Returns the space that the sweep will search."""
    refuse_on_windows("A sweep (`tuning`)")
    _check_run(options, base)
    if options.gpu_per_trial == 0 and (use_gpu or resource_options.gpu or base.trainer_options.accelerator == "gpu"):
        raise ConfigError("The config asks for a GPU, and tuning.gpu_per_trial is 0. Remove one of the two.")
    _refuse_gamma(options)
    space = build_space(options, base, keep_shapes=options.uses_pbt or warm_start)
    _check_paths(options, space)
    _check_values(options, space)
    if options.uses_pbt:
        _check_pbt(options, space)
    if warm_start:
        _check_warm_start(space)
    if options.is_embedded:
        hardware = use_gpu, resource_options, base.trainer_options
        check_hardware(*hardware)
        gpus = int(choose_hardware(*hardware).on_gpu) if options.gpu_per_trial else 0
        TrialResources.divide(options, resource_options.threads, gpus, trials=1)
    elif options.pauses and options.max_concurrent_trials:
        raise ConfigError(
            "tuning.max_concurrent_trials can't limit a scheduler that pauses trials, on a Ray that Assay didn't "
            "start. Remove it; the cluster's cores and tuning.cpu_per_trial set the limit."
        )
    if space.grids and options.searcher != "random":
        raise ConfigError(f"tuning.search_space.{next(iter(space.grids))}: a grid needs searcher random. Use choice.")
    _check_rays_arguments(options, space, num_epochs or base.model.default_epochs)
    return space


def _check_rays_arguments(options: TuningOptions, space: SearchSpace, epochs: int) -> None:
    """Only Ray can judge its own objects and arguments. A config without any is checked without importing it."""
    are_names = all(isinstance(each, str) for each in (options.scheduler, options.searcher))
    are_ranges = all(isinstance(each, Range) for each in options.search_space.values())
    if options.scheduler_kwargs or options.searcher_kwargs or not (are_names and are_ranges):
        from assay.tuning.search.schedulers import build_scheduler
        from assay.tuning.search.searchers import build_searcher

        objective = Objective(options.metric)
        build_scheduler(options, space, objective, epochs)
        build_searcher(options, space, objective, seed=0)


def _check_run(options: TuningOptions, base: TrialConfig) -> None:
    for key, names in (("metric", [options.metric]), ("further_metrics", options.further_metrics)):
        for name in names:
            if name not in METRICS:
                raise ConfigError(f"tuning.{key}: unknown metric '{name}'. {suggest(name, METRICS)}")
    if not base.model.eval_parameters.calc_cpe_in_training:
        raise ConfigError("Trials compete on the estimates that `calc_cpe_in_training: false` turns off. Remove it.")
    trainer = base.trainer_options
    if (trainer.devices or 1) * trainer.num_nodes > 1 or trainer.strategy == "ddp":
        raise ConfigError(
            "A trial trains in one process, and trials run side by side. "
            "Remove devices, num_nodes and strategy from trainer_options, or remove tuning."
        )
    if trainer.profiler:
        raise ConfigError("trainer_options.profiler is for one training. Remove it, or remove tuning.")


def _refuse_gamma(options: TuningOptions) -> None:
    for path in options.search_space:
        if path.rpartition(".")[2] == "gamma":
            raise ConfigError(f"tuning.search_space.{path}: gamma can't be swept, since it changes what value means.")


def _check_paths(options: TuningOptions, space: SearchSpace) -> None:
    known, manager = space.settings, space.base.model
    for path in space.dimensions:
        idle = [reason for key, reason in manager.idle_keys().items() if lies_under(path, [key])]
        if path not in known:
            why = f"it has no effect, since {idle[0]}. Remove it." if idle else f"unknown path. {_near(path, known)}"
            raise ConfigError(f"tuning.search_space.{path}: {why}")
        finder = FOUND_BY.get(path.rpartition(".")[2])
        if finder and getattr(space.base.trainer_options, finder):
            raise ConfigError(f"trainer_options.{finder} sets {path}. Remove it, or add the path to tuning.exclude.")
    for path in options.exclude:
        if path not in known and path not in options.search_space:
            raise ConfigError(f"tuning.exclude: unknown path '{path}'. {_near(path, known)}")
    if not space.dimensions:
        defaults_used = not (options.search_space or options.exclude or options.use_defaults is False)
        why = f"{manager.tag} has no default search space here" if defaults_used else "The search space is empty"
        raise ConfigError(f"{why}. Give tuning.search_space a range; `assay info {manager.tag}` lists the paths.")
    for number, point in enumerate(options.points_to_evaluate or ()):
        for path in point:
            if path not in space.dimensions:
                where = f"tuning.points_to_evaluate.{number}.{path}"
                raise ConfigError(f"{where} is not in the search space. {_near(path, space.dimensions)}")


def _check_values(options: TuningOptions, space: SearchSpace) -> None:
    for variant in space.variants():
        for path, dimension in space.dimensions.items():
            for value in dimension.extremes:
                _check_config(f"tuning.search_space.{path}", space.base, variant, {path: value})
    for number, point in enumerate(space.first_points(options.points_to_evaluate)):
        _check_config(f"tuning.points_to_evaluate.{number}", space.base, space.base, space.as_given(point))


def _check_config(where: str, base: TrialConfig, start: TrialConfig, params: dict[str, Any]) -> None:
    try:
        manager = start.with_params(params).model
    except ConfigError as error:
        raise ConfigError(f"{where} gives a value that is not valid. {error}") from None
    if dump_redacted(manager) != dump(manager) and redact(str(dump(params))) != str(dump(params)):
        raise ConfigError(
            f"{where} holds a secret, which would be stored with each trial. Sweep the other fields, and leave that "
            "one under `model`."
        )
    ours, theirs = _shared_by_trials(base.model), _shared_by_trials(manager)
    for key in ours:
        if ours[key] != theirs[key]:
            raise ConfigError(
                f"{where} changes {key}, from {ours[key]} to {theirs[key]}. All trials share one prepared log and "
                "one meaning of value, so give every choice the same as `model` has."
            )
    if not set(manager.action_kinds) & set(base.model.action_kinds):
        raise ConfigError(f"{where}: {manager.tag} is for another kind of action than {base.model.tag}. Remove it.")


def _shared_by_trials(manager: ModelManager) -> dict[str, object]:
    names = ("discount_by_time", "time_unit", "named_actions", "preprocessing_options", "eval_parameters")
    return {"gamma": manager.horizon.gamma} | {name: dump(getattr(manager, name)) for name in names}


def _check_pbt(options: TuningOptions, space: SearchSpace) -> None:
    if options.searcher != "random":
        raise ConfigError("The scheduler pbt makes its own proposals, so it needs tuning.searcher random.")
    settings = space.settings
    for path, dimension in space.dimensions.items():
        if not settings[path].can_change_in_training:
            raise ConfigError(
                f"tuning.search_space.{path}: pbt carries weights from one trial to another, and this setting "
                "can't change under them. Remove it, or use another scheduler."
            )
        if settings[path].value is None and not dimension.choices:
            raise ConfigError(f"tuning.search_space.{path}: pbt perturbs a number. Give the config one there.")


def _check_warm_start(space: SearchSpace) -> None:
    settings = space.settings
    for path in space.dimensions:
        if (tunable := settings[path].tunable) and tunable.shapes_network:
            raise ConfigError(f"tuning.search_space.{path} changes the network that warmstart_path fills. Remove one.")


def _near(path: str, known: Iterable[str]) -> str:
    """People write the last part of a path alone, or with the tags and `model.` that the config file has."""
    same_ending = [other for other in known if other.rpartition(".")[2] == path.rpartition(".")[2]]
    return f"Did you mean '{same_ending[0]}'?" if len(same_ending) == 1 else suggest(path, same_ending or known)
