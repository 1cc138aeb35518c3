"""The columns that a policy may see."""

import fnmatch
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from assay.core.errors import ConfigError, DataError
from assay.data.columns.row_rules import OR_FILTER, RowRule
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Kind, Value, Values
from assay.data.engines import sql
from assay.data.io.names import UNNAMED_INDEX
from assay.data.io.stored_rows import stored_names

KEY = "input_table_spec.columns.state_features"
MOST_FEATURES = 5_000
MOST_VECTOR_SIZE = 16_384


@dataclass(frozen=True)
class Features:
    """Each by its name, in the order of `LogSchema`."""

    numeric: dict[str, Value]
    categorical: dict[str, Value]
    vector_sizes: dict[str, int]

    @property
    def values(self) -> dict[str, Value]:
        return self.numeric | self.categorical

    @property
    def paths(self) -> dict[str, list[str]]:
        """Of those that are not named after a column."""
        return {name: list(value.column.path) for name, value in self.values.items() if value.column.path != (name,)}

    def of_kind(self, kind: Kind) -> list[str]:
        return [name for name, value in self.values.items() if value.kind == kind]

    def in_order_of(self, table: Table) -> list[str]:
        places, values = {column.name: place for place, column in enumerate(table.columns)}, self.values
        return sorted(values, key=lambda name: places.get(values[name].column.path[0], len(places)))

    def stored(self, prefix: str = "") -> dict[str, str]:
        """Their SQL, under the names that `to_states` reads."""
        names = stored_names("numeric", list(self.numeric)) | stored_names("categorical", list(self.categorical))
        return {
            prefix + names[name]: value.number_or_nan if value.is_number else value.sql
            for name, value in self.values.items()
        }

    def any_given(self) -> str:
        return sql.combine("OR", [f"{value.sql} IS NOT NULL" for value in self.values.values()])

    def rules(self) -> Iterator[RowRule]:
        remedy = f"Leave such values empty{OR_FILTER}."
        for name, value in self.numeric.items():
            if value.kind == "number":
                yield RowRule(value.column, f"isinf({value.number_or_nan})", "is infinite", remedy)
            if value.kind == "vector":
                yield RowRule(value.column, sql.any_item(value.sql, "part", "isinf(part)"), "is infinite", remedy)
                yield self.size_rule(name)

    def size_rule(self, name: str) -> RowRule:
        value, size = self.numeric[name], self.vector_sizes[name]
        broken = f"array_length({value.sql}) NOT IN (0, {size})"
        remedy = "A feature vector has one length throughout. Pad it, or leave it out of state_features."
        return RowRule(value.column, broken, f"does not have {size} numbers", remedy)

    def checksum(self, names: Collection[str], more_numbers: Sequence[str] = (), prefix: str = "") -> str:
        """The stored numbers as one weighted sum: the engines print doubles differently, but add them alike."""
        numbers = list(more_numbers)
        for name, stored in stored_names("numeric", list(self.numeric)).items():
            if name in names:
                numbers += sql.items(prefix + stored, min(self.vector_sizes.get(name, 0), 8)) or [prefix + stored]
        terms = [f"{_bounded(number)} * {sql.number(math.sqrt(i + math.pi))}" for i, number in enumerate(numbers)]
        return sql.combine("+", terms or [sql.number(0)])

    def signature(self, names: Collection[str], checksum: str, prefix: str = "") -> str:
        """A text that is the same for the same stored values on both engines, and seldom for others."""
        digits = f"CAST(CAST(floor({checksum} % 1e6 * 1e9) AS BIGINT) AS VARCHAR)"
        stored = stored_names("categorical", list(self.categorical))
        texts = [f"coalesce({prefix}{stored[name]}, '')" for name in stored if name in names]
        return f"concat_ws('|', {', '.join([digits, *texts])})"


def find_features(listed: Sequence[str] | None, values: Values, roles: Collection[Column], key: str = KEY) -> Features:
    """A pattern never matches a column that has a role, so `*` can't take in the reward."""
    table = values.table
    if listed is None and table.own("state_features"):
        listed = ["state_features"]
    if listed is None:
        raise ConfigError(
            f"{KEY} must list the columns that a policy may see, or be [] for none. `assay init TABLE` proposes them."
        )
    columns: dict[Column, str] = {}
    for name in listed:
        for column in _matching(name, table, roles, key):
            if column.has_entries:
                columns |= {entry: entry.name for entry in table.leaves(column)}
            else:
                columns.setdefault(column, name if table.own(name) else column.name)
    if listed and not 0 < len(columns) <= MOST_FEATURES:
        raise ConfigError(f"{key} gives {len(columns):,} features. List from 1 to {MOST_FEATURES:,}.")
    if table.is_text:
        values.survey(list(columns))
    typed = dict(sorted(((name, values.feature(column)) for column, name in columns.items()), key=lambda pair: pair[0]))
    if len(typed) < len(columns):
        raise ConfigError(f"{key} takes in a column and a map's key of one name. Rename the column.")
    for name, value in typed.items():
        if value.kind in ("list", "map", "other"):
            raise DataError(
                f"'{name}' holds {value.column.type}, and a feature is a number, a boolean, a time, a text or a list "
                f"of numbers. Convert it, or leave it out of {key}."
            )
    return Features(
        numeric={name: value for name, value in typed.items() if value.kind != "text"},
        categorical={name: value for name, value in typed.items() if value.kind == "text"},
        vector_sizes={name: vector_size(value, table) for name, value in typed.items() if value.kind == "vector"},
    )


def find_next_features(pattern: str, features: Features, values: Values) -> Features:
    """The columns that hold each feature's next value."""
    key = "input_table_spec.columns.next_state_features"
    if not features.values:
        raise ConfigError(f'{key}: with no features there is no next state. Set it to "".')
    if pattern.count("*") != 1 and len({value.column.path[0] for value in features.values.values()}) > 1:
        raise ConfigError(f"{key} needs one star, which stands for each feature's column, as in 'next_*'.")

    def following(value: Value) -> Column:
        own, *keys = value.column.path
        column = values.table.get(pattern.replace("*", own), key)
        if bool(keys) != column.has_entries:
            raise DataError(
                f"'{column.name}' holds {column.type}, unlike '{own}'. Give the table of single steps: "
                "the manager's multi_steps looks further ahead."
            )
        return reduce(Column.entry, keys, column)

    numeric, categorical = (
        {name: following(value) for name, value in group.items()} for group in (features.numeric, features.categorical)
    )
    return settled_features(numeric, categorical, features.vector_sizes, values)


def settled_features(
    numeric: dict[str, Column], categorical: dict[str, Column], vector_sizes: dict[str, int], values: Values
) -> Features:
    """Columns as features whose kinds are settled already."""
    values.survey(list(numeric.values()))
    return Features(
        numeric={
            name: values.vector(column) if name in vector_sizes else values.numeric(column, "a numeric feature")
            for name, column in numeric.items()
        },
        categorical={name: values.category(column) for name, column in categorical.items()},
        vector_sizes=vector_sizes,
    )


def vector_size(value: Value, table: Table) -> int:
    """The commonest length of a column's lists."""
    lengths = f"SELECT array_length({value.sql}) AS size FROM {table.view}"
    found = table.session.fetch(
        f"SELECT size FROM ({lengths}) AS l WHERE size > 0 GROUP BY size ORDER BY count(*) DESC, size LIMIT 1"
    )
    size = int(found[0]["size"]) if found else 1
    if size > MOST_VECTOR_SIZE:
        raise DataError(f"'{value.column.name}' holds {size:,} numbers, and the most is {MOST_VECTOR_SIZE:,}.")
    return size


def _bounded(number: str) -> str:
    """A large term would swallow the others' digits. On both engines NaN is larger than any number."""
    return (
        f"CASE WHEN abs({number}) < 1e6 THEN {number} WHEN abs({number}) < 1e308 THEN {number} % 999983 "
        f"ELSE {sql.number(-math.e)} END"
    )


def _matching(name: str, table: Table, roles: Collection[Column], key: str) -> list[Column]:
    if table.own(name) or not any(wildcard in name for wildcard in "*?"):
        return [table.get(name, key)]

    def fitting(columns: Iterable[Column]) -> list[Column]:
        free = [column for column in columns if column not in roles and not column.name.startswith(UNNAMED_INDEX)]
        return [column for column in free if fnmatch.fnmatchcase(column.name.lower(), name.lower())]

    nested = (column for column in table.columns if name.lower().startswith(f"{column.name.lower()}."))
    matches = fitting(table.columns) or fitting(leaf for column in nested for leaf in table.leaves(column))
    for flaw in filter(None, map(table.flaw, matches)):
        raise DataError(flaw)
    if not matches:
        raise ConfigError(f"{key}: no column without a role matches '{name}'. {table.advice(name)}")
    return matches
