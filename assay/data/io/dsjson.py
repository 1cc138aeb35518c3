"""Vowpal Wabbit's decision-service JSON, which Azure Personalizer also wrote, as a table in the roles' own names.

A line is an event. `c` holds its context and, in `_multi`, its candidates. A single decision has `_label_cost`, and
the chosen candidate and its chance lead `a` and `p`. One of several slots has those in an entry of `_outcomes`.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.core.errors import DataError
from assay.data.io.files import FORMATS, FileOptions, plain_suffix, read_lines
from assay.data.io.frames import check_names

CANDIDATES, ITEM_ID = "candidates", "item"
"""The column that lists each event's candidates as structs, and the entry that holds a candidate's id."""
_ROLES = {
    "decision_id": pa.string(),
    "slate_id": pa.string(),
    "position": pa.int64(),
    "timestamp": pa.timestamp("us", "UTC"),
    "action": pa.string(),
    "action_probability": pa.float64(),
    "reward": pa.float64(),
    "sample_weight": pa.float64(),
    "possible_actions": pa.list_(pa.string()),
}
_NEVER_SHOWN = "that the decision service marked _skipLearn"
_NO_DECISION = "of the decision service's log that hold only a reward or a checkpoint"
_CANDIDATES_AT_ONCE, _MOST_FEATURES, _LINES_TO_TELL = 50_000, 5000, 100

Cells = dict[str, Any]


@dataclass
class _EventRows:
    """Rows are turned into columns a piece at a time, since Python's objects take many times the memory."""

    left_out: Counter[str] = field(default_factory=Counter)
    _rows: list[Cells] = field(default_factory=list)
    _offers: list[Cells] = field(default_factory=list)
    _pieces: list[tuple[pa.Table, pa.Table]] = field(default_factory=list)

    def add(self, event: Cells, number: str) -> None:
        if "c" not in event and not event.keys() & {"a", "_label_cost", "_outcomes"}:
            self.left_out[_NO_DECISION] += 1
        elif event.get("_skipLearn"):
            self.left_out[_NEVER_SHOWN] += 1
        else:
            for row, offers in _decisions(event, number):
                self._rows.append(row)
                self._offers += offers
        if len(self._offers) >= _CANDIDATES_AT_ONCE:
            self._flush()

    def table(self) -> pa.Table:
        self._flush()
        if not self._pieces:
            raise DataError("The decision service's log holds no decision that was carried out.")
        rows, offers = map(_stacked, zip(*self._pieces, strict=True))
        offsets = np.r_[0, np.cumsum(pc.list_value_length(rows["possible_actions"]))]
        lists = pa.ListArray.from_arrays(offsets.astype(np.int32), offers.to_struct_array().combine_chunks())
        absent = [name for name in _ROLES if rows[name].null_count == len(rows) and name != "reward"]
        is_whole = pc.all(pc.equal(rows["sample_weight"], 1)).as_py()
        return rows.drop_columns(absent + ["sample_weight"] * is_whole).append_column(CANDIDATES, lists)

    def _flush(self) -> None:
        if self._rows:
            self._pieces.append((_columns(self._rows, _ROLES), _columns(self._offers, {ITEM_ID: pa.string()})))
        self._rows, self._offers = [], []


def is_dsjson(files: Sequence[Path], options: FileOptions) -> bool:
    """By the first lines of the first file. `format: json` reads them as any other JSON."""
    if options.format or FORMATS.get(plain_suffix(files[0])) != "json":
        return False
    with suppress(DataError, ValueError, RecursionError), closing(read_lines(files[0], options.encoding)) as lines:
        for event in map(json.loads, filter(str.strip, islice(lines, _LINES_TO_TELL))):
            if isinstance(event, dict) and isinstance(context := event.get("c"), dict) and "_multi" in context:
                return bool(event.keys() & {"a", "_label_cost", "_outcomes"})
    return False


def read_dsjson(files: Sequence[Path], options: FileOptions) -> tuple[pa.Table, dict[str, int]]:
    """A row for each decision or slot, and by reason the number of lines that were none."""
    for key, value in vars(options).items():
        if key != "encoding" and value != getattr(FileOptions, key):
            raise DataError(f"file_options.{key} has no effect on decision-service JSON. Remove it.")
    events = _EventRows()
    for place, file in enumerate(files):
        with closing(read_lines(file, options.encoding)) as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        events.add(json.loads(line), f"{place}:{number}")
                except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                    cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                    raise DataError(
                        f"Line {number} of {file} is no event of the decision service: {cause}. Mend or remove it."
                    ) from None
    return events.table(), dict(events.left_out)


def _decisions(event: Cells, number: str) -> Iterator[tuple[Cells, list[Cells]]]:
    """Each row, with its candidates. A slot's are those of all the event's slots, and `number` stands in for an id."""
    context, offers = event["c"], _offers(event["c"]["_multi"])
    if not 0 <= (dropped := event.get("pdrop") or 0) < 1:
        raise ValueError(f"pdrop is {dropped}, and the share of events that were not logged is at least 0 and below 1")
    shared = {f"c.{name}" if name.lower() in (*_ROLES, CANDIDATES) else name: v for name, v in _features(context)}
    shared |= {"timestamp": _time(event.get("Timestamp")), "sample_weight": 1 / (1 - dropped)}
    name = None if event.get("EventId") is None else str(event["EventId"])
    if "_outcomes" in event:
        rows = list(_slots(event, name or number))
    else:
        rows = [_single(event, len(offers)) | {"decision_id": name}]
    offered = sorted({place for row in rows for place in (row["action"], *row["possible_actions"])})
    if offered and not 0 <= offered[0] <= offered[-1] < len(offers):
        raise ValueError(f"it names a candidate that is not among the {len(offers)} in _multi")
    ids = [offers[place][ITEM_ID] for place in offered]
    for row in rows:
        named = {"action": offers[row["action"]][ITEM_ID], "possible_actions": ids}
        yield shared | row | named, [offers[place] for place in offered]


def _single(event: Cells, count: int) -> Cells:
    """`a` and `_label_Action` count from 1. `a` leaves out the candidates that were excluded."""
    ranked = [int(each) - 1 for each in event.get("a") or ()]
    chosen = int(event["_label_Action"]) - 1 if "_label_Action" in event else event.get("_labelIndex")
    chosen = int(event["a"][0]) - 1 if chosen is None else int(chosen)
    chance = event.get("_label_probability")
    if chance is None and chosen in ranked and event.get("p"):
        chance = event["p"][ranked.index(chosen)]
    return _outcome(chosen, ranked or range(count), chance, event.get("_label_cost"))


def _slots(event: Cells, name: str) -> Iterator[Cells]:
    """`_a` counts from 0, and `_p` is given the slots before."""
    if any("_slot_id" in each for each in event["c"]["_multi"]):
        raise ValueError(
            "each slot has candidates of its own (--slates), where Assay ranks one pool (--ccb_explore_adf)"
        )
    for position, outcome in enumerate(event["_outcomes"], 1):
        ranked, chances = (np.ravel(outcome[key]).tolist() for key in ("_a", "_p"))
        row = _outcome(int(ranked[0]), list(map(int, ranked)), chances[0], outcome.get("_label_cost"))
        yield row | {"slate_id": name, "position": position}


def _outcome(chosen: int, possible: Sequence[int], chance: Any, cost: Any) -> Cells:
    chance, reward = None if chance is None else float(chance), None if cost is None else 0.0 - float(cost)
    return {"action": chosen, "possible_actions": possible, "action_probability": chance, "reward": reward}


def _offers(multi: Sequence[Cells]) -> list[Cells]:
    """A candidate goes by its tag, or by a feature called `id`, or else by its number."""
    offers, seen = [], Counter[str]()
    for number, offer in enumerate(multi, 1):
        features = {f"c.{name}" if name.lower() == ITEM_ID else name: value for name, value in _features(offer)}
        ids = [features.pop(name) for name in ("i.id", "id") if name in features]
        name = next(each for each in (offer.get("_tag"), *ids, number) if each not in (None, ""))
        name = f"{name:.17g}" if isinstance(name, float) else str(name).strip()
        seen[name] += 1
        offers.append({ITEM_ID: name if seen[name] == 1 else f"{name}#{seen[name]}", **features})
    return offers


def _features(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Namespaces nest as objects or as lists of them. A key that starts with an underscore is no feature."""
    if isinstance(value, dict):
        for key, entry in value.items():
            if key == "_text" or not key.startswith("_"):
                yield from _features(entry, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and value and all(isinstance(each, int | float) for each in value):
        yield name, list(map(float, value))
    elif isinstance(value, list):
        for each in value:
            yield from _features(each, name) if isinstance(each, dict | list) else [(f"{name}.{each}", 1.0)]
    elif value is not None:
        yield name, value if isinstance(value, str) else float(value)


def _time(written: str | None) -> datetime | None:
    time = datetime.fromisoformat(written) if written else None
    return time.replace(tzinfo=UTC) if time and not time.tzinfo else time


def _columns(rows: list[Cells], typed: dict[str, pa.DataType]) -> pa.Table:
    names = dict.fromkeys([*typed, *(name for row in rows for name in row)])
    if len(names) > _MOST_FEATURES:
        raise DataError(f"The events hold more than {_MOST_FEATURES:,} different features. Export fewer.")
    columns = {}
    for name in names:
        values = [row.get(name) for row in rows]
        kinds = set(map(type, values)) - {type(None)}
        if name not in typed and len(kinds) > 1:
            _refuse_mixed_vector(name, list in kinds)
            values = [f"{value:.15g}" if isinstance(value, float) else value for value in values]
        columns[name] = pa.array(values, typed.get(name))
    return pa.table(columns)


def _stacked(pieces: Sequence[pa.Table]) -> pa.Table:
    """A feature that is a number here and a text there is a text."""
    kinds: dict[str, set[pa.DataType]] = {}
    for column in (column for piece in pieces for column in piece.schema):
        kinds.setdefault(column.name, set()).add(column.type)
    check_names(list(kinds))
    for name, own in kinds.items():
        _refuse_mixed_vector(name, len(own) > 1 and any(map(pa.types.is_list, own)))
    schemas = ([(c.name, pa.string() if len(kinds[c.name]) > 1 else c.type) for c in piece.schema] for piece in pieces)
    cast = [piece.cast(pa.schema(schema)) for piece, schema in zip(pieces, schemas, strict=True)]
    return pa.concat_tables(cast, promote_options="default")


def _refuse_mixed_vector(name: str, is_mixed: bool) -> None:
    if is_mixed:
        raise DataError(
            f"The feature '{name}' is a list of numbers in some events and not in others. Give it one form."
        )
