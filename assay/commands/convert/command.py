"""A whole ReAgent config as ours, with every key that could not be carried over named."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlglot
from sqlglot import exp

from assay.commands.convert.carrying import Notes, carry, checked, mapping_at, tagged_at, without_empty
from assay.commands.convert.model import convert_model
from assay.commands.job_name import job_name
from assay.core.config.fields import Count, Flag
from assay.core.config.yaml_file import as_yaml, read_config_file
from assay.core.errors import ConfigError
from assay.data.batches.options import ReaderOptions
from assay.data.columns.expressions import columns_in
from assay.data.engines import sql
from assay.data.spec import RewardOptions, TableSpec
from assay.workflow.config import make_run_config

_GYM_KEYS = ("env_name", "pkl_path", "num_train_transitions", "max_steps", "num_eval_episodes", "passing_score_bar")
_NOT_CARRIED = {
    "resource_options": "ReAgent ignores it, and here it would be a limit",
    "warmstart_path": "ReAgent's checkpoints can't be read; give the folder of an Assay run",
    "recurring_period": "ReAgent only hands it to the publisher; here `recurring` sets a schedule",
    "model_path": "ReAgent never reads it; the policy is written to the run folder",
    **dict.fromkeys((*_GYM_KEYS, "seed", "module_name"), "it is for ReAgent's gym commands"),
}
_GATE = "a policy is published only where the log shows that it is better"
_PLUG_IN = "one of your own must be written again, as a plug-in"
_EPISODE_END = (
    "`terminal` if episodes ended at their last row, or `cutoff` if only the log stops there. ReAgent took every "
    "last row for an end. Leave it out where the table itself shows the ends; `assay check` asks if it doesn't"
)


@dataclass(frozen=True)
class Conversion:
    text: str
    remarks: list[str]
    """They also head the text."""
    table: Path


def convert(path: Path, folder: Path) -> Conversion:
    """`folder` is where the new config will lie, and its paths start."""
    given, notes = mapping_at(read_config_file(path), str(path)), Notes()
    if lacking := [key for key in ("input_table_spec", "model") if not given.get(key)]:
        raise ConfigError(f"{path} has no {lacking[0]}, so it is no config of ReAgent's training from a table.")
    config = _converted(given, notes)
    gamma, table = make_run_config(config).model.horizon.gamma, config["input_table_spec"]["table_name"]
    if "FileSystemPublisher" in config.get("publisher", {}):
        name = job_name(table, path.resolve(), config)
        config["publisher"] = {"FileSystemPublisher": {"name": name}}
    if not (folder / table).exists():
        notes.changed["input_table_spec.table_name"] = "make it the table's path or, for a catalog, add `engine: Spark`"
    if gamma:
        notes.asked["input_table_spec.episode_end"] = _EPISODE_END
    remarks = list(_remarks(notes))
    comments = "".join(f"# {line}\n" for remark in remarks for line in remark.splitlines())
    return Conversion(comments + as_yaml(config), remarks, folder / table)


def _converted(given: dict[str, Any], notes: Notes) -> dict[str, Any]:
    epochs = checked(given.pop("num_epochs", None), Count, "num_epochs", notes)
    model = convert_model(given.pop("model"), epochs, notes)
    config = {"input_table_spec": _table_spec(given.pop("input_table_spec"), notes), "model": model.model}
    if model.state_features:
        config["input_table_spec"]["columns"] = {"state_features": model.state_features}
    if epochs:
        notes.changed["num_epochs"] = "an epoch is trainer_options.updates_per_epoch updates, not a pass over the table"
    config |= {
        "num_epochs": epochs,
        "use_gpu": checked(given.pop("use_gpu", None), Flag, "use_gpu", notes),
        "reward_options": _reward_options(given.pop("reward_options", None), model.reward_boost, notes),
        "reader_options": carry(given.pop("reader_options", None), ReaderOptions(), "reader_options", notes),
        "serving_options": {"reagent_signature": True, **model.serving_options},
        "publisher": _publisher(given.pop("publisher", None), notes),
    }
    if validator := given.pop("validator", None):
        tag = tagged_at(validator, "validator")[0]
        notes.dropped[f"validator.{tag}"] = _GATE if tag == "NoValidation" else f"{_PLUG_IN}; meanwhile {_GATE}"
    if "recurring_period" in given:
        notes.asked["recurring.reward_delay"] = "how long after a decision its reward is complete"
    for key in (key for key, value in given.items() if value is not None):
        notes.dropped[key] = _NOT_CARRIED.get(key, "there is no such setting here")
    return without_empty(config)


def _table_spec(given: object, notes: Notes) -> dict[str, Any]:
    keys = mapping_at(given, "input_table_spec")
    name = keys.pop("table_name", None)
    spec = {"table_name": name, **carry(keys, TableSpec(""), "input_table_spec", notes)}
    if spec.pop("test_table_sample", None) is not None:
        notes.dropped["input_table_spec.test_table_sample"] = "ReAgent never read it; the test split is what is left"
    trained, held_out = spec.get("table_sample", 0), spec.get("eval_table_sample", 0)
    if trained + held_out >= 100 and held_out:
        spec |= dict.fromkeys(["eval_table_sample", "test_table_sample"], (100 - trained) / 2)
        notes.changed["input_table_spec.eval_table_sample"] = "half of it is the test split, for the verdict"
    elif trained >= 100:
        for key in sorted(spec.keys() & {"table_sample", "eval_table_sample"}):
            del spec[key]
            notes.dropped[f"input_table_spec.{key}"] = "it leaves no test split, and without one nothing is published"
    return spec


def _reward_options(given: object, boost: dict[str, float], notes: Notes) -> dict[str, Any]:
    key = "reward_options.custom_reward_expression"
    expression = carry(given, RewardOptions(), "reward_options", notes).get("custom_reward_expression")
    if expression is not None:
        try:
            expression = f"coalesce({_from_spark(expression)}, 0)"
            columns_in(expression, key)
        except (sqlglot.errors.SqlglotError, ConfigError, RecursionError) as error:
            # Dropping it would train on another reward.
            raise ConfigError(f"{key} can't be carried over. Rewrite it, or remove it. {error}") from None
        notes.changed[key] = "it is in DuckDB's dialect, with null counting as 0 as it did"
    if boost:
        cases = " ".join(f"WHEN {sql.text(action)} THEN {amount!r}" for action, amount in boost.items())
        expression = f"{expression or 'reward'} + CASE CAST(action AS VARCHAR) {cases} ELSE 0 END"
    return {} if expression is None else {"custom_reward_expression": expression}


def _from_spark(expression: str) -> str:
    """sqlglot leaves two differences: Spark's cast cuts a fraction off, and its logarithm of 0 or less is null."""
    tree = sqlglot.parse_one(expression, read="spark")
    for node in list(tree.find_all(exp.Cast, exp.Ln, exp.Log))[::-1]:
        if not isinstance(node, exp.Cast):
            value = node.args.get("expression") or node.this
            value.replace(exp.func("nullif", exp.func("greatest", value.copy(), 0), 0))
        elif node.to.is_type(*exp.DataType.INTEGER_TYPES):
            number = exp.cast(node.this, "DOUBLE")
            node.set("this", exp.func("sign", number) * exp.func("floor", exp.func("abs", number)))
    return tree.sql("duckdb")


def _publisher(given: object, notes: Notes) -> dict[str, Any]:
    if not given:
        return {}
    tag, fields = tagged_at(given, "publisher")
    if tag not in ("NoPublishing", "FileSystemPublisher"):
        notes.dropped[f"publisher.{tag}"] = _PLUG_IN
        return {}
    notes.dropped |= {f"publisher.{tag}.{name}": "versions are kept in a folder, under `path`" for name in fields}
    return {tag: {}}


def _remarks(notes: Notes) -> Iterator[str]:
    yield "Converted from ReAgent. Keys that it left out take Assay's defaults, which are more cautious."
    sections = {"Not carried over:": notes.dropped, "To look at:": notes.changed, "Only you can say:": notes.asked}
    for heading, reasons in sections.items():
        if reasons:
            yield heading
            yield from (f"  {key}: {reason}." for key, reason in reasons.items())
