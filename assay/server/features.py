"""A request's features: as they are logged, and from that as a version takes them."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from assay.core.arrays import Floats
from assay.data.columns.features import MOST_FEATURES
from assay.data.io.segments import TEXT_OR_NUMBER, ColumnType
from assay.server.columns import LogColumns
from assay.server.messages import BadRequest
from assay.server.values import LARGEST, conform, is_numeral, shows_a_number, type_of
from assay.serving.description import Description

_NUMBERS = (float, int)


class FeatureValues(NamedTuple):
    """Of one request, in the order of the version's names."""

    numbers: list[Any]
    vectors: list[list[float | None]]
    texts: list[str]


class FeatureReader:
    def __init__(self, columns: LogColumns, text_columns: Sequence[str], description: Description | None) -> None:
        self._columns, self._required = columns, set(columns.features)
        own = description or Description(kind="discrete", numeric=[], categorical=[], actions=[])
        self._vectors = own.vector_sizes
        # The version learned nothing of a feature that was always empty, not even its type, so it stays empty for it.
        ignored = {*own.ignored, *(name for name, baseline in own.baselines.items() if baseline.missing == 1)}
        self._numbers = [name for name in own.numeric if name not in self._vectors and name not in ignored]
        self._texts = [name for name in own.categorical if name not in ignored]
        self._idle_numbers = [name for name in own.numeric if name in ignored and name not in self._vectors]
        self._idle_texts = [name for name in own.categorical if name in ignored]
        self._expected: dict[str, ColumnType] = dict.fromkeys([*text_columns, *self._texts], "text")
        self._expected |= {name: ["number", size] for name, size in self._vectors.items()}
        self.unlisted = {*self._numbers, *self._texts, *self._vectors} - self._required
        """The version's features that a request need not have: a new version must not make requests fail."""

    def logged(
        self, features: Mapping[str, Any], types: Mapping[str, ColumnType], new: dict[str, ColumnType]
    ) -> dict[str, Any]:
        """The cells. `new` gets the types that these values are the first to show."""
        if not features.keys() >= self._required:
            absent = min(self._required - features.keys())
            raise BadRequest(f"features.{absent}", "is required. Send null where its value is missing.")
        if taken := self._columns.reserved.intersection(map(str.lower, features)):
            raise BadRequest(f"features.{min(taken)}", "is a column that the log has another use for. Rename it.")
        cells = {}
        for name, value in features.items():
            kind, own = types.get(name), type(value)
            if (kind == "number" and own in _NUMBERS and -LARGEST <= value <= LARGEST) or (
                kind == "text" and own is str and value and "." not in value
            ):
                cells[name] = value  # most are, and a call for each would be a quarter of a decision's time
                continue
            field = f"features.{name}"
            if kind is None and (kind := self._first_type(name, value, field)) is not None:
                _check_name(name, {**types, **new})
                new[name] = kind
            if kind == "text" and name not in self._expected and shows_a_number(value):
                new[name] = TEXT_OR_NUMBER
            cells[name] = None if kind is None else conform(value, kind, field)
        return cells

    def values(self, cells: Mapping[str, Any], types: Mapping[str, ColumnType]) -> FeatureValues:
        return FeatureValues(
            [c if type(c := cells.get(name)) in _NUMBERS else _as_number(c, name, types) for name in self._numbers],
            [conform(cells.get(n), self._expected[n], f"features.{n}") or [None] * k for n, k in self._vectors.items()],
            [_as_text(cells.get(name), name) for name in self._texts],
        )

    def arrays(self, rows: Sequence[FeatureValues]) -> tuple[dict[str, Floats], dict[str, Any]]:
        """The numeric and the categorical features of `States`."""
        numbers, vectors, texts = zip(*rows, strict=True)
        numeric = dict(zip(self._numbers, np.array(numbers, float).T.copy(), strict=True))
        numeric |= {name: np.array([each[i] for each in vectors], float) for i, name in enumerate(self._vectors)}
        numeric |= {name: np.full(len(rows), np.nan) for name in self._idle_numbers}
        categorical = dict(zip(self._texts, np.array(texts, object).T.copy(), strict=True))
        return numeric, categorical | {name: np.full(len(rows), "", object) for name in self._idle_texts}

    def _first_type(self, name: str, value: Any, field: str) -> ColumnType:
        kind = type_of(value, field)
        if kind is not None and name in self._numbers and kind not in ("boolean", "time"):
            return "number"
        return kind and self._expected.get(name, kind)


def _check_name(name: str, columns: Mapping[str, ColumnType]) -> None:
    if name in columns:
        return
    field = f"features.{name[:200]}"
    if not 0 < len(name) <= 200 or name != name.strip() or not name.isprintable() or name.lower().startswith("assay_"):
        raise BadRequest(field, "a name has 1 to 200 printable characters, no spaces around it, and no prefix assay_.")
    if other := next((each for each in columns if each.lower() == name.lower()), None):
        raise BadRequest(field, f"the log has '{other}', and its reader ignores case. Use that spelling.")
    if len(columns) >= MOST_FEATURES:
        raise BadRequest(field, f"the log has {MOST_FEATURES:,} columns already. Send fewer features.")


def _as_number(cell: Any, name: str, types: Mapping[str, ColumnType]) -> float:
    """Beside text files, which are typed by their content, a version may have learned the server's text as numbers."""
    if cell is None or (types.get(name) == TEXT_OR_NUMBER and not is_numeral(cell)):  # as a tick reads it
        return math.nan
    with suppress(ValueError, TypeError):
        return cell.timestamp() if isinstance(cell, datetime) else float(cell)
    raise BadRequest(f"features.{name}", f"the live version takes a number, not {reprlib.repr(cell)}.")


def _as_text(cell: Any, name: str) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    raise BadRequest(f"features.{name}", f"the live version takes a text, not {reprlib.repr(cell)}.")
