"""The names of discrete actions that no one cell spells out: an empty cell, a boolean, and several columns."""

import re
from collections.abc import Callable, Collection, Sequence

EMPTY = "(empty)"
BOOLEANS = ("true", "false")
SEPARATOR = "&"
"""As in `email=1&sms=0`. No list of possible actions is split at it."""

Cell = bool | int | float | str | None


def spelled_as_in(names: Collection[str], name: str) -> str:
    """A name that a config or a flag gives, as `names` have it. Files spell a boolean in any case."""
    if name in names or name.lower() not in BOOLEANS:
        return name or EMPTY
    return next((known for known in names if known.lower() == name.lower()), name)


def joined(columns: Sequence[str], cells: Sequence[str]) -> str:
    return SEPARATOR.join(f"{column}={cell}" for column, cell in zip(columns, cells, strict=True))


def cells_of(columns: Sequence[str], name: str) -> Sequence[str] | None:
    """The inverse of `joined`."""
    found = re.fullmatch(joined(list(map(re.escape, columns)), ["(.*)"] * len(columns)), name, re.DOTALL)
    return found.groups() if found else None


def cells_by_column(columns: Sequence[str], names: Sequence[str]) -> dict[str, list[Cell]]:
    """What each of the `names` holds in each column. A column is of booleans or numbers where all its cells are."""
    rows = [cells_of(columns, name) or [EMPTY] * len(columns) for name in names]
    return {column: _typed([row[i] for row in rows]) for i, column in enumerate(columns)}


def _typed(cells: list[str]) -> list[Cell]:
    whole = r"-?(0|[1-9]\d{0,14})"
    readers: dict[str, Callable[[str], Cell]] = {"true|false": "true".__eq__, whole: int, rf"{whole}(\.\d+)?": float}
    given = [cell for cell in cells if cell != EMPTY]
    read = next((each for form, each in readers.items() if all(re.fullmatch(form, cell) for cell in given)), str)
    return [None if cell == EMPTY else read(cell) for cell in cells]
