"""A request's values as the log holds them. A column has one type, so that no request can make the log unreadable."""

import math
import re
import reprlib
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from assay.core.config.fields import as_name
from assay.data.columns.features import MOST_VECTOR_SIZE
from assay.data.io.segments import NUMERAL, TEXT_OR_NUMBER, ColumnType
from assay.server.messages import BadRequest

LARGEST = 1e19
"""Its square fits the float32 of a network, and sums of it fit the join of outcomes."""
_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")
is_numeral = re.compile(NUMERAL).fullmatch
_PLAIN = frozenset({bool, int, float, str, list, dict, type(None)})


def plain(value: Any) -> Any:
    """Values as JSON would give them, times aside, and None for each way to say missing."""
    if type(value) not in _PLAIN:
        value = _from_a_library(value)
    is_missing = math.isnan(value) if isinstance(value, float) else isinstance(value, str | list) and not value
    return None if is_missing else value


def _from_a_library(value: Any) -> Any:
    if isinstance(value, np.datetime64):  # in nanoseconds it would become a whole number
        value = value.astype("datetime64[us]")
    if type(value).__name__ in ("NAType", "NaTType"):  # of pandas, which the server needn't import
        return None
    if isinstance(value, Decimal):
        return float(value)
    return value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value


def type_of(value: Any, field: str) -> ColumnType:
    """Of a column's first value. Text that looks like a number is text."""
    match plain(value):
        case None:
            return None
        case bool():
            return "boolean"
        case int() | float():
            return "number"
        case date():
            return "time"
        case str(text):
            return "time" if _TIME.fullmatch(text) else "text"
        case list(items) if len(items) <= MOST_VECTOR_SIZE:
            return ["number", len(items)]
    raise BadRequest(
        field,
        f"should be a number, a boolean, a text or a list of up to {MOST_VECTOR_SIZE:,} numbers, not "
        f"{reprlib.repr(value)}. Give each entry of an object a name of its own.",
    )


def shows_a_number(value: Any) -> bool:
    """Whole numbers in quotes don't, since that is how codes are sent."""
    if type(value) is str:
        return "." in value and is_numeral(value) is not None
    return isinstance(value := plain(value), int | float) and not isinstance(value, bool)


def conform(value: Any, kind: ColumnType, field: str) -> Any:
    """The value to log, or None if it is missing."""
    if value is None or (kind == "number" and type(value) in (float, int) and abs(value) <= LARGEST):  # most are
        return value
    if (value := plain(value)) is None:
        return None
    if isinstance(kind, list):
        if isinstance(value, list) and len(value) == kind[1]:
            return [conform(item, kind[0], field) for item in value]
        expected = f"a list of {kind[1]} numbers"
    elif isinstance(kind, dict):
        if isinstance(value, dict) and value.keys() <= kind.keys():
            return {key: conform(value.get(key), entry, f"{field}.{key}") for key, entry in kind.items()}
        expected = f"an object whose keys are among {reprlib.repr(list(kind))}"
    else:
        read, expected = _SCALARS[kind]
        if (logged := read(value)) is not None:
            return logged
    raise BadRequest(field, f"should be {expected}, not {reprlib.repr(value)}. A column keeps its first type.")


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        return float(value) if is_numeral(value) else None
    return float(value) if isinstance(value, int | float) and abs(value) <= LARGEST else None


def _boolean(value: Any) -> bool | None:
    if isinstance(value, str):
        return {"true": True, "false": False, "1": True, "0": False}.get(value.lower())
    return bool(value) if isinstance(value, int | float) and value in (0, 1) else None


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None if _number(value) is None else str(as_name(value))


def _time(value: Any) -> datetime | None:
    text = value.isoformat() if isinstance(value, date) else value
    if not (isinstance(text, str) and _TIME.fullmatch(text)):
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


_SCALARS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "number": (_number, f"a number within {LARGEST:g} of 0"),
    "boolean": (_boolean, "true or false"),
    "text": (_text, "a text"),
    TEXT_OR_NUMBER: (_text, "a text or a number"),
    "time": (_time, "a time such as 2025-03-01T08:00:00Z"),
}
