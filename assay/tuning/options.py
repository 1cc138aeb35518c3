"""The `tuning` section of a config. Reading it imports no Ray."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PlainValidator, ValidationInfo

from assay.core.config.base import Config, adapter
from assay.core.config.fields import Count, Flag, Location, Number, Positive
from assay.core.config.union import ONE_OR_MANY
from assay.core.errors import suggest
from assay.core.redaction import redact_setting

DEFAULT_SAMPLES = 8

Integer = Annotated[int, Field(strict=True)]
Values = Annotated[tuple[Any, ...], Field(min_length=1)]
SchedulerName = Literal["asha", "hyperband", "median", "pbt", "fifo"]
SearcherName = Literal["random", "hyperopt", "optuna"]


@dataclass(frozen=True, kw_only=True)
class Range(Config):
    """The values that a sweep may give one setting. Exactly one key is given."""

    choice: Values | None = None
    """One of these values."""
    uniform: tuple[Number, Number] | None = None
    """A number from `[low, high]`."""
    loguniform: tuple[Positive, Positive] | None = None
    """A number from `[low, high]`, with every order of magnitude as likely."""
    randint: tuple[Integer, Integer] | None = None
    """A whole number from `low` up to `high`, which is left out."""
    grid: Values | None = None
    """Each of these values, in every combination with the other grids."""

    def check(self) -> None:
        if sum(values is not None for values in vars(self).values()) != 1:
            raise ValueError(f"should have exactly one of the keys {', '.join(vars(self))}.")
        bounds = self.uniform or self.loguniform or self.randint
        if bounds and bounds[0] >= bounds[1]:
            raise ValueError(f"should be [low, high] with low below high, not {list(bounds)}.")

    @property
    def kind(self) -> str:
        return next(kind for kind, values in vars(self).items() if values is not None)


def _range_or_domain(value: object, info: ValidationInfo) -> object:
    if hasattr(value, "sample"):  # one of Ray's domains
        return value
    if isinstance(value, Mapping) and list(value) == ["grid_search"]:  # what `tune.grid_search` returns
        value = {"grid": value["grid_search"]}
    if not isinstance(value, Mapping | Range):
        raise ValueError(f"should be a range, such as {{choice: [a, b]}} or {{uniform: [0, 1]}}, not {value!r}.")
    return adapter(Range).validate_python(value, context=info.context)


def _name_or_object(names: Any, method: str) -> PlainValidator:
    """Accept one of `names`, or an object of Ray's, which is known by having `method`."""

    def validate(value: object) -> object:
        if hasattr(value, method) or value in get_args(names):
            return value
        raise ValueError(f"unknown name {value!r}. {suggest(value, get_args(names))}")

    return PlainValidator(validate, json_schema_input_type=names)


AnyRange = Annotated[Any, PlainValidator(_range_or_domain, json_schema_input_type=Range)]
Names = Annotated[tuple[str, ...], ONE_OR_MANY]


@dataclass(frozen=True, kw_only=True)
class TuningOptions(Config):
    """A sweep over the manager's settings. Trials compete on an off-policy estimate from the eval split."""

    num_samples: Count | None = None
    """Trials in all, the first points too. The default is 8, or for a grid as many as cover it."""
    search_space: dict[str, AnyRange] = field(default_factory=dict)
    """Ranges by path, such as `trainer_param.optimizer.lr`. `assay info MODEL` lists the paths."""
    use_defaults: Flag | None = None
    """Merge `search_space` over the manager's default space. The default is to use that only without a space."""
    exclude: Names = ()
    """Paths to take out of the space, with all that lies under them."""
    points_to_evaluate: tuple[dict[str, Any], ...] | None = None
    """Values by path, to run first. What a point leaves out is mid-range. The default is the config's own values."""
    scheduler: Annotated[Any, _name_or_object(SchedulerName, "choose_trial_to_run")] = "asha"
    """Decides which trials go on: `asha`, `hyperband`, `median`, `pbt`, `fifo`, or from Python one of Ray's."""
    scheduler_kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments of Ray's scheduler, such as `grace_period`. Times count epochs."""
    searcher: Annotated[Any, _name_or_object(SearcherName, "set_search_properties")] = "random"
    """Proposes trials: `random`, `hyperopt`, `optuna`, or from Python one of Ray's."""
    searcher_kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments of Ray's `HyperOptSearch` or of Optuna's `TPESampler`."""
    metric: str = "cautious_value"
    """What trials and epochs compete on. `assay info` lists the metrics."""
    further_metrics: Names = ()
    """Metrics to show beside it."""
    time_budget_s: Positive | None = None
    """Seconds after which the sweep stops and takes the best so far. It waits for at least one epoch."""
    max_concurrent_trials: Count | None = None
    """Trials at a time. The default is as many as the cores hold. With 1, a sweep repeats exactly."""
    cpu_per_trial: Count = 1
    """Cores, and so threads, of one trial."""
    gpu_per_trial: Annotated[float, Field(strict=True, ge=0, le=1)] | None = None
    """One trial's share of a GPU. By default the trials that run at a time share the run's GPUs evenly."""
    address: str | None = None
    """`host:port` of a Ray cluster, or `auto`. The default is the caller's Ray session, or else an embedded one."""
    storage_path: Location | None = None
    """A folder or URI that every node can write to. A cluster needs it."""
    experiment_name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")] = "experiment"
    """Names the folder of the trials' logs. Where that name is taken, a number is added."""
    logging_dir: Location | None = None
    """Where that folder goes. The default is `sweep/` in the run folder."""
    show_trials: Flag = True
    """Show a live table of the trials."""

    def check(self) -> None:
        if self.address and not self.storage_path:
            raise ValueError("`address` needs `storage_path`: a folder or URI that every node can write to.")
        if self.address and "://" in self.address:
            raise ValueError("`address` should be host:port or auto. Run Assay on one of the cluster's nodes.")
        is_remote = self.storage_path and not self.storage_path.startswith("file:")
        if is_remote and redact_setting(self.storage_path) != self.storage_path:
            raise ValueError(
                "`storage_path` holds a secret, which Ray would copy into its files. Take it out, and give every node "
                "the store's keys in its environment, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        if self.logging_dir and "://" in self.logging_dir:
            raise ValueError("`logging_dir` should be a local folder. A URI goes in `storage_path`.")
        if self.num_samples and len(self.points_to_evaluate or ()) > self.num_samples:
            raise ValueError("`points_to_evaluate` has more points than `num_samples`, which counts them. Raise it.")

    @property
    def uses_pbt(self) -> bool:
        """Population-based training (Jaderberg et al., 2017), in which trials take over one another's weights."""
        return self._has_scheduler("pbt", "PopulationBasedTraining")

    @property
    def pauses(self) -> bool:
        """Whether many trials must be under way at once, taking turns on the workers."""
        return self.uses_pbt or self._has_scheduler("hyperband", "HyperBandScheduler")

    @property
    def is_embedded(self) -> bool:
        """Whether the sweep would start a Ray of its own. A caller who has started one has imported it."""
        return not self.address and not ((ray := sys.modules.get("ray")) and ray.is_initialized())

    def _has_scheduler(self, name: str, class_name: str) -> bool:
        if isinstance(self.scheduler, str):
            return self.scheduler == name
        from ray.tune import schedulers

        return isinstance(self.scheduler, getattr(schedulers, class_name))
