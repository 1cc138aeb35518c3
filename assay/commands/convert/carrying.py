"""Carries ReAgent's keys into the configs that have keys of the same name, and notes what becomes of the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, get_type_hints

from assay.core.config.base import Config, Member, dump, parse
from assay.core.errors import ConfigError
from assay.nets.networks import Dueling, FullyConnected
from assay.nets.optimizers import Adam, AdamW, Optimizer, RMSprop

_NETWORKS = dict.fromkeys(["Dueling", "DuelingQuantile"], Dueling) | dict.fromkeys(
    ["FullyConnected", "FullyConnectedWithEmbedding", "Quantile", "Categorical", "GaussianFullyConnected"],
    FullyConnected,
)
_OPTIMIZERS = {member.__name__: member for member in (Adam, AdamW, RMSprop)}

_IDLE = "it has no effect on training from a table in ReAgent"
_SCALED = "values are scaled to about 1 here, which shrinks the loss"
_NOT_CARRIED = {
    # Some of these are keys here too, where they would do what they never did there.
    **dict.fromkeys(["epsilon", "time_diff_unit_length", "minibatches_per_step", "metric_reward_values"], _IDLE),
    **dict.fromkeys(["set_missing_value_to_zero", "tensorboard_logging_freq", "tablesample"], _IDLE),
    "trainer_param.minibatch_size": f"{_IDLE}; the batch's size is reader_options.minibatch_size",
    "temperature": "estimates are of the policy as served; for a softmax policy set serving_options.temperature",
    "beta": "advantages are standardised here, so it has another scale",
    "entropy_temperature": "rewards are scaled here, so it has another scale",
    **dict.fromkeys(
        ["Adam.weight_decay", "RMSprop.weight_decay"],
        f"{_SCALED}, so the same L2 penalty can keep a network from learning; AdamW's decay has no such scale",
    ),
    "SGD": f"{_SCALED}, so its rate has another scale; the default optimizer is used",
    "q_network_loss": "the loss is the squared error, since Huber's would learn a median where the mean is due",
    **dict.fromkeys(["value_net_builder", "value_network_optimizer"], "SAC's targets come from its critics here"),
    "use_2_q_functions": "there are always two critics",
    "save_critic_bool": "the critic is always exported",
    "serve_mean_policy": "the mean is served; for noise around it set serving_options.exploration",
    "action_preprocessing_options": "a continuous action is scaled by its logged range, and a candidate as a state is",
    "trainer_param.evaluation": "every run is evaluated on its test split",
    "petastorm_reader_pool_type": "Petastorm is not used",
    "lr_schedulers": "schedules go by the share of training here; see the optimizer's lr_schedulers",
    "use_batch_norm": "there is no batch norm; see use_layer_norm",
    **dict.fromkeys(["cpe_net_builder", "cpe_optimizer"], "the estimators fit models of their own"),
    "action_float_features": "every key of the action's map is used",
}


@dataclass
class Notes:
    """By the key's path in ReAgent's config."""

    dropped: dict[str, str] = field(default_factory=dict)
    changed: dict[str, str] = field(default_factory=dict)
    asked: dict[str, str] = field(default_factory=dict)
    """By our key, what ReAgent's config doesn't tell."""


def mapping_at(value: object, path: str) -> dict[str, Any]:
    """A copy, from which keys can be taken as they are dealt with."""
    if value is not None and not isinstance(value, Mapping):
        raise ConfigError(f"{path} should be a mapping of keys to values, as in ReAgent, not {value!r:.60}.")
    return {str(key): item for key, item in (value or {}).items()}


def tagged_at(value: object, path: str) -> tuple[str, dict[str, Any]]:
    """A union that was dumped from Python has every tag, with null under all but one."""
    tags = mapping_at({value: None} if isinstance(value, str) else value, path)
    tags = {tag: keys for tag, keys in tags.items() if keys is not None} or tags
    if len(tags) != 1:
        raise ConfigError(f"{path} should have one tag, as in {{Tag: {{}}}}, and has {len(tags)}.")
    [(tag, keys)] = tags.items()
    return tag, mapping_at(keys, f"{path}.{tag}")


def carry(given: object, default: Config, path: str, notes: Notes) -> dict[str, Any]:
    """The keys of `given` that the class of `default` takes, with the same meaning."""
    kinds = get_type_hints(type(default), include_extras=True)
    defaults = {field.name: getattr(default, field.name) for field in fields(default)}
    carried: dict[str, Any] = {}
    for key, value in mapping_at(given, path).items():
        where = f"{path}.{key}"
        if value is None:
            continue
        if (reason := _reason_against(where)) or key not in defaults:
            notes.dropped[where] = reason or "there is no such setting here"
        elif isinstance(defaults[key], Member):
            carried[key] = _carry_member(value, defaults[key], kinds[key], where, notes)
        elif isinstance(defaults[key], Config):
            carried[key] = carry(value, defaults[key], where, notes)
        else:
            carried[key] = checked(value, kinds[key], where, notes)
    return without_empty(carried)


def checked(value: object, kind: Any, path: str, notes: Notes) -> Any:
    """The value as a config holds it, or None where that is refused."""
    try:
        return None if value is None else dump(parse(kind, value))
    except ConfigError as error:
        notes.dropped[path] = str(error).splitlines()[1].partition(": ")[2].removesuffix(".")
        return None


def without_empty(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value not in (None, {})}


def _reason_against(path: str) -> str | None:
    return next((text for end, text in _NOT_CARRIED.items() if path.endswith(f".{end}")), None)


def _carry_member(value: object, own: Member, kind: Any, path: str, notes: Notes) -> dict[str, Any] | None:
    tag, settings = tagged_at(value, path)
    members: Mapping[str, type[Member]] = _OPTIMIZERS if isinstance(own, Optimizer) else _NETWORKS
    if tag not in members:
        notes.dropped[f"{path}.{tag}"] = (
            _reason_against(f"{path}.{tag}") or f"there is no {tag} here, so the default, {own.tag}, is used"
        )
        return None
    member = members[tag]()
    if member.tag != tag:
        notes.changed[f"{path}.{tag}"] = f"it is {member.tag} here"
    converted = {member.tag: carry(settings, member, f"{path}.{tag}", notes)}
    return converted if checked(converted, kind, f"{path}.{tag}", notes) else None
