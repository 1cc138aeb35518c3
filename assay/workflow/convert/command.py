"""A whole ReAgent config as ours, with every key that could not be carried over named."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlglot

from assay.core.config_file import as_yaml, read_config_file
from assay.core.errors import ConfigError
from assay.core.fields import Count, Flag
from assay.data import sql
from assay.data.expressions import columns_in
from assay.data.module import ReaderOptions
from assay.data.spec import RewardOptions, TableSpec
from assay.workflow.config import make_run_config
from assay.workflow.convert.carrying import Notes, carry, checked, mapping_at, tagged_at, without_empty
from assay.workflow.convert.model import convert_model

_GYM_KEYS = ("env_name", "pkl_path", "num_train_transitions", "max_steps", "num_eval_episodes", "passing_score_bar")
_NOT_CARRIED = {
    "resource_options": "ReAgent ignores it, and here it would be a limit",
    "warmstart_path": "ReAgent's checkpoints can't be read; give the folder of an Assay run",
    **dict.fromkeys((*_GYM_KEYS, "seed", "module_name"), "it is for ReAgent's gym commands"),
}


def convert(path: Path) -> tuple[str, list[str]]:
    """The text of the config, and the remarks that head it."""
    given, notes = mapping_at(read_config_file(path), str(path)), Notes()
    if lacking := [key for key in ("input_table_spec", "model") if not given.get(key)]:
        raise ConfigError(f"{path} has no {lacking[0]}, so it is no config of ReAgent's training from a table.")
    config = _converted(given, notes)
    make_run_config(config)
    remarks = list(_remarks(notes))
    comments = "".join(f"# {line}\n" for remark in remarks for line in remark.splitlines())
    return comments + as_yaml(config), remarks


def _converted(given: dict[str, Any], notes: Notes) -> dict[str, Any]:
    model = convert_model(given.pop("model"), notes)
    config = {"input_table_spec": _table_spec(given.pop("input_table_spec"), notes), "model": model.model}
    if model.state_features:
        config["input_table_spec"]["columns"] = {"state_features": model.state_features}
    for key, kind in (("num_epochs", Count), ("use_gpu", Flag)):
        config[key] = checked(given.pop(key, None), kind, key, notes)
    if config["num_epochs"]:
        notes.changed["num_epochs"] = "an epoch is trainer_options.updates_per_epoch updates, not a pass over the table"
    config |= {
        "reward_options": _reward_options(given.pop("reward_options", None), model.reward_boost, notes),
        "reader_options": carry(given.pop("reader_options", None), ReaderOptions(), "reader_options", notes),
        "serving_options": {"reagent_signature": True, **model.serving_options},
        "validator": _member(given.pop("validator", None), "validator", ("NoValidation",), notes),
        "publisher": _member(given.pop("publisher", None), "publisher", ("NoPublishing", "FileSystemPublisher"), notes),
    }
    if config["validator"]:
        notes.changed["validator"] = "remove it, and a policy is published only where the log shows that it is better"
    for key in (key for key, value in given.items() if value is not None):
        notes.dropped[key] = _NOT_CARRIED.get(key, "there is no such setting here")
    return without_empty(config)


def _table_spec(given: object, notes: Notes) -> dict[str, Any]:
    keys = mapping_at(given, "input_table_spec")
    name = keys.pop("table_name", None)
    spec = {"table_name": name, **carry(keys, TableSpec(""), "input_table_spec", notes)}
    if isinstance(name, str) and not Path(name).exists():
        notes.changed["input_table_spec.table_name"] = "make it the table's path or, for a catalog, add `engine: Spark`"
    held_out = spec.get("eval_table_sample") or 0
    if spec.get("table_sample", 0) + held_out >= 100:
        spec.pop("test_table_sample", None)
        if held_out:
            spec |= dict.fromkeys(["eval_table_sample", "test_table_sample"], (100 - spec.get("table_sample", 0)) / 2)
            notes.changed["input_table_spec.eval_table_sample"] = "half of it is the test split, for the verdict"
        else:
            notes.changed["input_table_spec.table_sample"] = "it leaves no test split, so there will be no verdict"
    return spec


def _reward_options(given: object, boost: dict[str, float], notes: Notes) -> dict[str, Any]:
    key = "reward_options.custom_reward_expression"
    expression = carry(given, RewardOptions(), "reward_options", notes).get("custom_reward_expression")
    if expression is not None:
        try:
            expression = f"coalesce({sqlglot.transpile(expression, read='spark', write='duckdb')[0]}, 0)"
            columns_in(expression, key)
        except (sqlglot.errors.SqlglotError, ConfigError, RecursionError) as error:
            # Dropping it would train on another reward.
            raise ConfigError(f"{key} can't be carried over. Rewrite it, or remove it. {error}") from None
        notes.changed[key] = "it is in DuckDB's dialect, with null counting as 0 as it did"
    if boost:
        cases = " ".join(f"WHEN {sql.text(action)} THEN {amount!r}" for action, amount in boost.items())
        expression = f"{expression or 'reward'} + CASE CAST(action AS VARCHAR) {cases} ELSE 0 END"
    return {} if expression is None else {"custom_reward_expression": expression}


def _member(given: object, key: str, known: tuple[str, ...], notes: Notes) -> dict[str, Any]:
    if not given:
        return {}
    tag, fields = tagged_at(given, key)
    if tag not in known:
        notes.dropped[f"{key}.{tag}"] = f"a {key} of your own must be written again, as a plug-in"
        return {}
    notes.dropped |= {f"{key}.{tag}.{name}": "versions are kept in a folder, under `path`" for name in fields}
    return {tag: {}}


def _remarks(notes: Notes) -> Iterator[str]:
    yield "Converted from ReAgent. Keys that it left out take Assay's defaults, which are more cautious."
    for heading, reasons in (("Not carried over:", notes.dropped), ("To look at:", notes.changed)):
        if reasons:
            yield heading
            yield from (f"  {key}: {reason}." for key, reason in reasons.items())
