"""Small tables, and the shortest way to prepare one."""

import json
from dataclasses import fields

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.spec import RewardOptions, TableSpec


def spec_of(table, features=("x",), columns=None, **spec):
    columns = {"state_features": features, **(columns or {})}
    return parse(TableSpec, {"table_name": table, "columns": columns, **spec})


def prepare_in(folder, table, features=("x",), *, kind="discrete", gamma=0.5, reward=None, **options):
    """Each option goes to the request or to the spec, whichever has it."""
    asked = {field.name: options.pop(field.name) for field in fields(Request) if field.name in options}
    request = Request(kind, gamma, parse(RewardOptions, reward), **{"resources": ResourceOptions(cpu=1), **asked})
    return prepare(spec_of(pa.table(table) if isinstance(table, dict) else table, features, **options), request, folder)


def episode_columns(lengths=(1, 3, 5), **changes):
    """Ended episodes that earn 1 at each step. `x` is ten times the episode's number plus the step."""
    episode = np.repeat(np.arange(len(lengths)), lengths)
    step = np.concatenate([np.arange(length) for length in lengths])
    columns = {
        "mdp_id": episode,
        "sequence_number": step,
        "x": 10.0 * episode + step,
        "action": np.array(["a", "b"])[(episode + step) % 2],
        "action_probability": np.full(len(step), 0.5),
        "reward": np.ones(len(step)),
        "terminal": step == np.array(lengths)[episode] - 1,
    }
    return {
        name: values if isinstance(values, pa.Array) else list(values)
        for name, values in (columns | changes).items()
        if values is not None
    }


def single_rows(count=4, **changes):
    """Decisions with no ids."""
    return episode_columns([1] * count, **{"mdp_id": None, "sequence_number": None, "terminal": None, **changes})


def write(table, path):
    """In the format that the name shows."""
    table = pa.table(table)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, table.to_pylist())))
    else:
        (pq.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv)(table, path)


def shuffled(table, seed=0):
    table = pa.table(table)
    return table.take(np.random.default_rng(seed).permutation(len(table)))


def by_x(episodes, values):
    """Each row's value, in the order of the feature `x`."""
    return np.asarray(values)[np.argsort(episodes.states.numeric["x"][: len(episodes)], kind="stable")].tolist()


def next_x(episodes):
    """By each row's `x`: that of its next state, or why there is none."""
    x = episodes.states.numeric["x"]
    ends = np.where(episodes.terminal, "ended", "cut off")
    return {x[row]: x[following] if following >= 0 else ends[row] for row, following in enumerate(episodes.next_state)}


def as_plain(episodes):
    """All that episodes hold but their row numbers, in a form that `np.testing.assert_equal` compares."""
    plain = {field.name: getattr(episodes, field.name) for field in fields(episodes) if field.name != "row_number"}
    states = {name: getattr(episodes.states, name) for name in ("numeric", "categorical", "allowed", "candidates")}
    return plain | {"states": states}
