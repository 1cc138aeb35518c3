"""A ReAgent model manager as ours. Some of its settings belong elsewhere in our config."""

from dataclasses import dataclass, field
from typing import Any, get_args

from assay.commands.convert.carrying import Notes, carry, checked, mapping_at, tagged_at
from assay.core.config.fields import Name, Number, Positive
from assay.core.errors import ConfigError
from assay.features.spec import FeatureType
from assay.model_managers.union import BUILT_IN

_ACTOR_CRITICS = ("SAC", "TD3")
_SHARED_TAGS = ("DiscreteDQN", "DiscreteQRDQN", "DiscreteC51DQN", "DiscreteCRR", "ParametricDQN", *_ACTOR_CRITICS)
_REAGENT_TEMPERATURE = 0.01


@dataclass
class ConvertedModel:
    model: dict[str, Any] = field(default_factory=dict)
    state_features: list[str] = field(default_factory=list)
    reward_boost: dict[str, float] = field(default_factory=dict)
    serving_options: dict[str, Any] = field(default_factory=dict)


def convert_model(given: object, epochs: int | None, notes: Notes) -> ConvertedModel:
    tag, settings = tagged_at(given, "model")
    if tag not in _SHARED_TAGS:
        raise ConfigError(f"model: there is nothing here like {tag}. These convert: {', '.join(_SHARED_TAGS)}.")
    path, converted = f"model.{tag}", ConvertedModel()
    trainer = settings["trainer_param"] = mapping_at(settings.get("trainer_param"), f"{path}.trainer_param")
    trainer["rl"] = mapping_at(trainer.get("rl"), f"{path}.trainer_param.rl")
    default = next(manager for manager in BUILT_IN if manager.__name__ == tag)()
    if tag in _ACTOR_CRITICS:
        _take_from_actor_critic(settings, path, notes)
    _take_from_rl(trainer["rl"], converted, f"{path}.trainer_param.rl", notes)

    key = "state_preprocessing_options" if "state_preprocessing_options" in settings else "preprocessing_options"
    options = mapping_at(settings.pop(key, None), f"{path}.{key}")
    allowed = checked(
        options.pop("allowedlist_features", None), list[Name], f"{path}.{key}.allowedlist_features", notes
    )
    listed = _listed_features(settings, path, notes)
    converted.state_features = listed or allowed or []
    if listed and allowed:
        notes.dropped[f"{path}.{key}.allowedlist_features"] = "the feature config lists the features, as in ReAgent"
    options["feature_overrides"] = _known_types(options.get("feature_overrides"), f"{path}.{key}", notes)

    carried = carry(settings, default, path, notes)
    if preprocessing := carry(options, default.preprocessing_options, f"{path}.{key}", notes):
        carried["preprocessing_options"] = preprocessing
    if tag == "SAC" and trainer.get("alpha_optimizer", {}) is None:  # null fixes the temperature
        carried.setdefault("trainer_param", {})["alpha_optimizer"] = None
    _drop_slow_target(carried.get("trainer_param", {}).get("rl", {}), default, epochs, path, notes)
    converted.model = {tag: carried}
    return converted


def _take_from_actor_critic(settings: dict[str, Any], path: str, notes: Notes) -> None:
    trainer, where = settings["trainer_param"], f"{path}.trainer_param"
    for key in ("softmax_policy", "temperature"):
        if trainer["rl"].pop(key, None):
            notes.dropped[f"{where}.rl.{key}"] = "continuous actions have no scores to draw from, in ReAgent either"
    entropy, numbers = trainer.get("target_entropy"), settings.get("action_float_features")
    if entropy is not None and trainer.get("alpha_optimizer", {}) is None:
        del trainer["target_entropy"]
        notes.dropped[f"{where}.target_entropy"] = "`alpha_optimizer: null` fixes the temperature"
    elif isinstance(entropy, int | float) and isinstance(numbers, list) and len(numbers) > 1:
        trainer["target_entropy"] = entropy / len(numbers)
        notes.changed[f"{where}.target_entropy"] = "it is for each of an action's numbers here, so it was divided"


def _take_from_rl(rl: dict[str, Any], converted: ConvertedModel, path: str, notes: Notes) -> None:
    if rl.pop("softmax_policy", False):
        given = rl.pop("temperature", _REAGENT_TEMPERATURE)
        if temperature := checked(given, Positive, f"{path}.temperature", notes):
            converted.serving_options["temperature"] = temperature
            notes.changed[f"{path}.softmax_policy"] = "with its temperature, it is serving_options.temperature"
    if boost := checked(rl.pop("reward_boost", None), dict[Name, Number], f"{path}.reward_boost", notes):
        converted.reward_boost = boost
        notes.changed[f"{path}.reward_boost"] = "it is a part of reward_options.custom_reward_expression"
    if rl.get("gamma") == 1:
        rl["gamma"] = 0.999
        notes.changed[f"{path}.gamma"] = "it is 0.999, since value is summed over an unbounded horizon"


def _drop_slow_target(rl: dict[str, Any], default: Any, epochs: int | None, path: str, notes: Notes) -> None:
    """Value travels back about one step in 1 / rate updates, and their number grows only with a large table here."""
    own = default.trainer_param.rl
    rate, gamma = rl.get("target_update_rate", 1.0), rl.get("gamma", own.gamma)
    updates = (epochs or default.default_epochs) * default.default_updates_per_epoch
    if gamma and rate < own.target_update_rate and rate * updates < 1 / (1 - gamma):
        del rl["target_update_rate"]
        notes.dropped[f"{path}.trainer_param.rl.target_update_rate"] = (
            f"in {updates:,} updates it would carry value back fewer steps than gamma looks ahead"
        )


def _listed_features(settings: dict[str, Any], path: str, notes: Notes) -> list[str]:
    """Discrete managers and actor-critics list them under a provider, and the parametric one as (id, name) pairs."""
    where = f"{path}.state_feature_config_provider"
    provider = settings.pop("state_feature_config_provider", None)
    raw = tagged_at(provider, where)[1] if provider else {}
    infos = raw.pop("float_feature_infos", None) or settings.pop("state_float_features", None) or []
    notes.dropped |= {f"{where}.raw.{key}": "there are no sparse features here" for key, value in raw.items() if value}
    try:
        return [str(info["feature_id"] if isinstance(info, dict) else info[0]) for info in infos]
    except (TypeError, LookupError):
        raise ConfigError(f"{path} should list each state feature with its feature_id, as in ReAgent.") from None


def _known_types(overrides: object, path: str, notes: Notes) -> dict[str, Any]:
    given, known = mapping_at(overrides, f"{path}.feature_overrides"), get_args(FeatureType)
    for name in (name for name, kind in given.items() if kind not in known):
        notes.dropped[f"{path}.feature_overrides.{name}"] = f"the types here are {', '.join(known)}"
    return {name: kind for name, kind in given.items() if kind in known}
