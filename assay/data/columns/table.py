"""A log's tables as one view, and its columns by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from assay.core.errors import ConfigError, DataError, suggest
from assay.core.wording import counted
from assay.data.columns.parts import family, holders, to_pieces, union
from assay.data.columns.reading import read_source
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW, Session
from assay.data.io.files import FileOptions
from assay.data.io.listing import skipped_files
from assay.data.io.names import column_key

MOST_COLUMNS = 10_000
_HEADER_CELLS = 3
BARE_KEYS = ("state_features", "metrics")
"""ReAgent's maps, whose entries go by their keys alone. Those of other maps go by `column.key`."""


@dataclass(frozen=True)
class Column:
    """A column of the table, or one entry of a column of maps or structs."""

    name: str
    sql: str
    type: pa.DataType
    path: tuple[str, ...]
    """The table's column, and then any key."""

    @property
    def is_text(self) -> bool:
        return family(self.type) == "text"

    @property
    def is_list(self) -> bool:
        return not self.has_entries and hasattr(self.type, "value_field")

    @property
    def has_entries(self) -> bool:
        return bool(pa.types.is_struct(self.type) or pa.types.is_map(self.type))

    def item(self, variable: str) -> "Column":
        """A list's item, for use in a lambda over `variable`."""
        return Column(self.name, variable, self.type.value_type, self.path)

    def entry(self, key: str) -> "Column":
        """What a map or struct holds under `key`: null where it has none."""
        name, path = key if self.name.lower() in BARE_KEYS else f"{self.name}.{key}", (*self.path, key)
        if pa.types.is_map(self.type):
            lookup = key if pa.types.is_integer(self.type.key_type) and key.lstrip("-").isdecimal() else sql.text(key)
            return Column(name, f"map_extract_value({self.sql}, {lookup})", self.type.item_type, path)
        if key in self.type.names:
            return Column(name, f"struct_extract({self.sql}, {sql.text(key)})", self.type.field(key).type, path)
        return Column(name, "CAST(NULL AS DOUBLE)", pa.float64(), path)


class Table:
    def __init__(
        self, session: Session, tables: Mapping[int, tuple[str, object]], options: FileOptions, in_order: bool = False
    ) -> None:
        """`tables` holds each table's config key and the table, by number. The first says which columns there are."""
        self.session, self.options = session, options
        self.labels = {number: label for number, (label, _) in tables.items()}
        sources = {number: read_source(session, table, options, in_order) for number, (_, table) in tables.items()}
        self.files = [file for source in sources.values() for file in source.files]
        self._skipped = [
            file
            for number, (_, table) in tables.items()
            if isinstance(table, str)
            for file in skipped_files(table, sources[number].files)
        ]
        self.repeats = sum(source.repeats for source in sources.values())
        self.reuses = [view for source in sources.values() for view in source.reuses]
        self.left_out = sum((Counter(source.left_out) for source in sources.values()), Counter[str]())
        self.states_roles = all(source.states_roles for source in sources.values())
        self.pieces = to_pieces(session, sources)
        names = self._names_in(next(iter(sources)))
        if len(names) > MOST_COLUMNS:
            raise DataError(f"The table has {len(names):,} columns, and the most is {MOST_COLUMNS:,}. Export fewer.")
        for number, label in self.labels.items():
            if lacking := names.keys() - self._names_in(number).keys():
                raise DataError(
                    f"{label} lacks these columns of table_name: {', '.join(sorted(lacking)[:10])}. "
                    "Give the tables the same columns."
                )
        self._holders = {key: holders(session, self.pieces, key) for key in names}
        self.view = self._all_rows = session.define(union(self.pieces, names, self._holders))
        self.is_text = any(source.is_text for source in sources.values())
        fields = list(session.schema(self.view))[3:]
        self.columns = [Column(field.name, sql.quote(field.name), field.type, (field.name,)) for field in fields]
        self.by_name = {_plain_name(column.name): column for column in self.columns}
        self.by_name |= {column_key(column.name): column for column in self.columns}
        """By each name, in lower case, under which `own` finds a column."""
        self._flaws = {key: flaw for piece in self.pieces for key, flaw in piece.part.flaws.items()}
        self._keys: dict[str, list[str]] = {}
        if self.is_text:
            self._leave_out_repeated_headers()

    @property
    def warnings(self) -> list[str]:
        if not self._skipped:
            return []
        return [
            f"Left out: {counted(len(self._skipped), 'file')} with a name or a folder that starts with _ or a dot, "
            f"such as {self._skipped[0]}. If those hold rows of the table, rename them."
        ]

    def has_row(self, condition: str) -> bool:
        return bool(self.session.fetch(f"SELECT 1 FROM {self.view} WHERE {condition} LIMIT 1"))

    def leave_out_blank_rows(self) -> None:
        """A spreadsheet saves an empty row as separators alone. Like an empty line, it is no row."""
        filled = sql.combine("OR", [f"{column.sql} IS NOT NULL" for column in self.columns])
        if self.is_text and self.has_row(f"NOT {filled}"):
            self.view = self.session.define(f"SELECT * FROM {self.view} WHERE {filled}")

    def extend(self, view: str, types: Mapping[str, pa.DataType]) -> list[Column]:
        """`view` has the same rows, and further columns that are in none of the files."""
        added = [Column(name, sql.quote(name), kind, (name,)) for name, kind in types.items()]
        self.view, self.columns = view, [*self.columns, *added]
        self.by_name |= {spelled(column.name): column for column in added for spelled in (_plain_name, column_key)}
        return added

    def is_added(self, column: Column) -> bool:
        return column_key(column.path[0]) not in self._holders

    def types(self, column: Column) -> list[tuple[range, pa.DataType]]:
        """The numbers of the files that hold the column, with its type in those."""
        if column.path[1:] or self.is_added(column):
            return [(range(len(self.files)), column.type)]
        key = column_key(column.name)
        return [(piece.files, piece.fields[key].type) for piece in self._holders[key]]

    def place(self, file: int, row: int | None) -> str:
        """A row, by its `FILE` and `ROW`, as a message names it: counted from 1 below its file's header."""
        source = next(piece.source for piece in self.pieces if file in piece.files)
        if sum(len(piece.files) for piece in self.pieces if piece.source == source) == 1:
            return (f"row {row}" if row else "a row") + (f" of {self.labels[source]}" if len(self.labels) > 1 else "")
        if row is None:
            return f"a row of {self.files[file].name}"
        first = self.session.fetch_one(f"SELECT min({ROW}) AS n FROM {self._all_rows} WHERE {FILE} = {file}")["n"]
        return f"row {row - first + 1} of {self.files[file].name}"

    def own(self, name: str) -> Column | None:
        """One of the table's own columns. Like SQL, this ignores case. Failing that, `mdp_id` is `Mdp Id`."""
        column = self.by_name.get(column_key(name)) or self.by_name.get(_plain_name(name))
        if column and (flaw := self.flaw(column)):
            raise DataError(flaw)
        return column

    def flaw(self, column: Column) -> str | None:
        """Why it can't be used, as when two columns have its name."""
        return self._flaws.get(column_key(column.path[0]))

    def leaves(self, column: Column) -> list[Column]:
        """The column itself, or its entries at any depth."""
        if not column.has_entries:
            return [column]
        return [leaf for key in self.keys(column) for leaf in self.leaves(column.entry(key))]

    def find(self, name: str) -> Column | None:
        """A column, or an entry of one."""
        if column := self.own(name):
            return column
        for parent, keys in [*_cuts(name), *((parent, name) for parent in BARE_KEYS)]:
            if (column := self.own(parent)) and (entry := self._below(column, keys)):
                return entry
        return None

    def get(self, name: str, key: str) -> Column:
        """The column that the config names at `key`."""
        if column := self.find(name):
            return column
        raise ConfigError(f"{key}: the table has no column '{name}'. {self.advice(name)}")

    def advice(self, name: str) -> str:
        """What to do about a name that is no column."""
        names = [column.name for column in self.columns]
        named = [name for name in names if not re.fullmatch(r"(column|_c)\d+", name)]  # engines name the unnamed
        if self.is_text and not named:
            return "Its first line is empty. A table needs named columns and a row for each decision."
        if self.is_text and (len(names) == 1 or len(named) <= len(names) / 2):
            return (
                f"Its header reads '{', '.join(named)[:80]}'. If that is a title above the header, set "
                "input_table_spec.file_options.skip_rows; if it is the whole header, set file_options.separator."
            )
        holding = [column for parent, _ in _cuts(name) if (column := self.find(parent)) and column.has_entries]
        return suggest(name, [leaf.name for leaf in self.leaves(holding[-1])] if holding else names)

    def keys(self, column: Column) -> list[str]:
        """The sorted keys of a column of maps or structs, or of lists of them."""
        if column.sql not in self._keys:
            self._keys[column.sql] = sorted(self._find_keys(column))
        return self._keys[column.sql]

    def _below(self, column: Column, dotted_keys: str) -> Column | None:
        """A key may have dots of its own."""
        keys = self.keys(column) if column.has_entries else []
        if dotted_keys in keys:
            return column.entry(dotted_keys)
        found = (self._below(column.entry(key), rest) for key, rest in _cuts(dotted_keys) if key in keys)
        return next(filter(None, found), None)

    def _names_in(self, source: int) -> dict[str, str]:
        names: dict[str, str] = {}
        for piece in self.pieces:
            for key, field in piece.fields.items() if piece.source == source else ():
                names.setdefault(key, field.name)
        return names

    def _leave_out_repeated_headers(self) -> None:
        """Where exports were joined, a row holds the columns' names. In another order, they change what rows mean."""
        texts = [column for column in self.columns if column.is_text and re.search(r"[^\W\d]", column.name)]
        cells = {column_key(column.name): f"lower(trim(replace({column.sql}, '\ufeff', '')))" for column in texts}
        if len(cells) < _HEADER_CELLS:
            return
        names = [column_key(column.name) for column in self.columns]
        first = [f"CAST(coalesce({cell} IN ({sql.texts(names)}), false) AS INTEGER)" for cell in cells.values()]
        suspect = f"{' + '.join(first[:_HEADER_CELLS])} >= {_HEADER_CELLS - 1}"
        listed = sql.select({f"c{i}": cell for i, cell in enumerate(cells.values())})
        query = f"SELECT {FILE}, {ROW}, {listed} FROM {self.view} WHERE {suspect}"
        if not self.has_row(suspect):
            return
        same = sql.combine(
            "AND", [f"coalesce({cell}, {sql.text(key)}) = {sql.text(key)}" for key, cell in cells.items()]
        )
        for row in self.session.fetch(f"{query} AND NOT {same} ORDER BY {FILE}, {ROW} LIMIT 1000"):
            file, number, *held = row.values()
            if len(set(held) & set(names)) > max(len(cells) / 2, _HEADER_CELLS - 1):
                raise DataError(
                    f"There is a second header, with other columns than the first, in {self.place(file, number)}. "
                    "Were two exports joined? Save each as a file of its own in one folder."
                )
        self.view = self.session.define(f"SELECT * FROM {self.view} WHERE NOT ({suspect} AND {same})")

    def _find_keys(self, column: Column) -> list[str]:
        kind = column.type.value_type if column.is_list else column.type
        if pa.types.is_struct(kind):
            return list(kind.names)
        maps = f"SELECT {f'unnest({column.sql})' if column.is_list else column.sql} AS entries FROM {self.view}"
        keys = f"SELECT unnest(map_keys(entries)) AS name FROM ({maps}) AS m"
        found = self.session.fetch(f"SELECT DISTINCT name FROM ({keys}) AS k LIMIT {MOST_COLUMNS + 1}")
        if len(found) > MOST_COLUMNS:
            raise DataError(f"'{column.name}' has more than {MOST_COLUMNS:,} different keys. Export fewer.")
        return [str(row["name"]) for row in found]


def _cuts(name: str) -> list[tuple[str, str]]:
    """What stands before and after each dot."""
    return [(name[:place], name[place + 1 :]) for place, letter in enumerate(name) if letter == "."]


def _plain_name(name: str) -> str:
    return "_".join(unicodedata.normalize("NFC", name).lower().split())
