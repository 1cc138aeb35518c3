"""From whatever stands for a config and a policy in Python to a judgement."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from assay.commands import evaluate as command
from assay.commands.evaluate import GivenPolicy
from assay.commands.own_policy.answers import action_named
from assay.commands.own_policy.function import estimator_policy, function_policy
from assay.core.config.base import parse
from assay.core.config.fields import Name
from assay.core.errors import ConfigError
from assay.core.results.output import Judgement, PolicyOutput
from assay.data.schema import LogSchema
from assay.data.spec import TableSpec
from assay.policy.policy import Policy
from assay.serving.load import LoadedPolicy
from assay.validators.baselines.rules import constant_action, sql_rule
from assay.workflow.stages.evaluate import Split

KEY = "policy"
_FILE_SUFFIXES = (".torchscript", ".onnx", ".pt", ".sql", ".pkl", ".joblib")


def evaluate(config: str | os.PathLike[str] | Mapping[str, Any], policy: Any, *, split: Split = "test") -> Judgement:
    """Estimate a policy's value and run the config's validators, as `assay evaluate` does. Nothing is stored.

    `config` is a config file's path, or a mapping of its keys, whose `table_name` may be a data frame. It needs a
    `model` only for episodes or continuous actions, to give gamma and the kind of action.

    | `policy` | Is judged as |
    |---|---|
    | A path, a loaded policy or a run's result | That policy file. A `.sql` file holds a rule |
    | `"email"`, `1`, `True` | That action for everyone. A list gives an action of several columns, or a page of items |
    | Other text | A SQL rule over the features |
    | An estimator with `predict` | Its predicted labels. It gets the columns of its `feature_names_in_`, if any |
    | A function of a pandas frame | Its answer: an action for each row, or a table of probabilities |

    The frame holds the `state_features` alone, in the order listed, and never the action or an outcome. Columns have
    the types of a table in memory; from a file they are integers, floats, booleans, text and times in UTC. It is a
    batch of rows in no order, so decide each row by its own values.

    Probabilities are a frame or dict with a column for each action that has a chance, or an array whose columns are
    all the actions, sorted as `classes_` would be. Forbidden actions' chances go to the others in proportion. Labels
    match actions by name, where `1`, `1.0` and `True` are one.

    `split="test"` judges on the config's test split or, under `cross_fit`, on every row. `"all"` takes every row.
    **Assay can't know which rows a function or an estimator has seen**, and those make it look better than it is. One
    that shows signs of it is refused by the check `SeenRows`, but a simple model, or a rare reward, leaves none.
    So fit it on other rows, and use `"all"`. Or give the rows that it learned from as `table_name` and the others as
    `test_table`, so that a run of that config can be compared with it too.
    """
    if split not in get_args(Split):
        raise ConfigError(f"split is 'test' or 'all', not {split!r}.")
    run_config, names_model = command.read_config(config)
    given = _given(policy, run_config.input_table_spec)
    return command.evaluate(run_config, given, split, names_model=names_model, explains=True)


def _given(policy: Any, spec: TableSpec) -> GivenPolicy:
    if isinstance(policy, PolicyOutput):
        return policy.given if isinstance(policy, Judgement) else GivenPolicy.from_file(policy.policy_path)
    if isinstance(policy, LoadedPolicy):
        return GivenPolicy.from_file(policy.path)
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and policy.lower().endswith(_FILE_SUFFIXES)):
        return _from_file(Path(policy))
    if isinstance(policy, type):
        raise ConfigError(f"{KEY} is the class {policy.__name__}. Give a fitted instance of it.")
    if hasattr(policy, "predict"):
        return GivenPolicy(partial(estimator_policy, policy, spec), is_opaque=True)
    if callable(policy):
        return GivenPolicy(partial(function_policy, policy, spec), is_opaque=True)
    parts = list(policy) if isinstance(policy, list | tuple) else [policy]
    if parts and all(isinstance(part, str | int | float | np.generic) for part in parts):
        texts = [parse(Name, part.item() if isinstance(part, np.generic) else part, key=KEY) for part in parts]
        return GivenPolicy(partial(_action_or_rule, texts, spec))
    raise ConfigError(
        f"{KEY} is a {type(policy).__name__}. Give a policy file's path, an action, a SQL rule, a fitted estimator or "
        "a function of a data frame. Decisions that are worked out already go in the table, as a feature for a rule."
    )


def _from_file(path: Path) -> GivenPolicy:
    if path.suffix.lower() != ".sql":
        return GivenPolicy.from_file(path)
    try:
        return GivenPolicy(partial(sql_rule, [path.read_text(encoding="utf-8-sig")], key=KEY))
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"{KEY}: {path} can't be read as UTF-8 text ({error}).") from None


def _action_or_rule(texts: list[str], spec: TableSpec, schema: LogSchema) -> Policy:
    """A word that is no feature is taken for an action, so that a misspelt one is called that."""
    texts = [action_named(text, list(schema.action_space.labels), spec.action_aliases) or text for text in texts]
    features = {name.lower() for name in (*schema.numeric, *schema.categorical)}
    is_action = all(text in schema.actions or (text.isidentifier() and text.lower() not in features) for text in texts)
    return constant_action(texts, schema, KEY) if is_action or schema.slates else sql_rule(texts, schema, KEY)
