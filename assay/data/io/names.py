"""Columns' names as SQL can tell them apart: it ignores case, so `Spend` and `spend` would be one column."""

from collections import Counter
from collections.abc import Sequence

UNNAMED_INDEX = "__index_level_"
"""How Arrow's name for a pandas index without one starts."""


def column_key(name: str) -> str:
    return name.strip().lower()


def distinct_names(names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """A name for each column, and by `column_key` why those that shared one can't be used."""
    counts, seen = Counter(map(column_key, names)), Counter[str]()
    distinct, flaws = [], {}
    for place, name in enumerate(names):
        key = column_key(name)
        seen[key] += 1
        own = (name if seen[key] == 1 else f"{name} (column {place + 1})") if key else f"column{place}"
        distinct.append(own)
        if key and counts[key] > 1:
            flaws[column_key(own)] = (
                f"The table has {counts[key]} columns named '{key}', in upper or lower case. Rename all but one."
            )
    return distinct, flaws
