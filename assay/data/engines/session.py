"""What preparation asks of an engine.

Every query is written once, in DuckDB's dialect. Where the engines differ in more than spelling, a query calls one
of these functions, which each session defines:

    hash60(text)             the first 60 bits of its MD5, as an integer
    seconds(time)            since 1970, as a double
    read_time(text)          an ISO 8601 time, or null
    read_time_as(text, f)    a time in the `strptime` format f, or null
    matches(text, pattern)   whether a regular expression occurs in it
    tokens(text, pattern)    the list of all its matches
    json_list(text)          a JSON array's items as texts, or null
    item_at(list, i)         counted from 1, or null
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay.core.errors import DataError
from assay.data.io.files import FileOptions
from assay.data.io.listing import File

FILE = "assay_file"
"""The column that numbers a table's files from 0."""
ROW = "assay_row"
"""The column that numbers a table's rows from 1. It is null where rows have no order."""

_numbers = itertools.count()


@dataclass(frozen=True)
class Part:
    """Files of a table that follow one another and were read together."""

    view: str
    """Their own columns, with `FILE` and `ROW`."""
    files: range
    names_in: Callable[[str], list[str]] | None = None
    """A file's own columns, by its name, where the files may differ in them."""
    leaves_out_nulls: bool = False
    """As in JSON, a file need not name a column that it has no value of."""
    separator: str | None = None
    flaws: Mapping[str, str] = field(default_factory=dict)
    """By `column_key`, why a column can't be used. It stops only a run that asks for it."""


@dataclass(frozen=True)
class Source:
    """A table as the engine read it."""

    files: list[File]
    parts: list[Part]
    is_text: bool
    """From CSV, JSON or Excel, whose text may stand for numbers, booleans or times."""
    repeats: int = 0
    """Rows of a server's folder that were left out, since they repeat an id."""
    reuses: Sequence[str] = ()
    """Views with the `seconds` of each of those that is no retry, since it has other features or another unit."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Lines that were no decisions, by reason."""
    states_roles: bool = False
    """Its format says what each column is, so that even an id and a weight need not be named."""


class Session(ABC):
    is_local = True
    """Whether all the engine's workers see this machine's disk."""
    reads_stores = False
    """Whether it reads an object store by itself."""

    @abstractmethod
    def read(
        self, table: object, options: FileOptions, in_order: bool = False, files: Sequence[Path | str] = ()
    ) -> Source:
        """Open a path, a catalog's table or a table in memory. `in_order` asks for `ROW` even where that is costly.

        `files` are read in place of all those that the path stands for.
        """

    @abstractmethod
    def new_folder(self) -> Path:
        """On this machine, its owner's alone, until the session ends."""

    @abstractmethod
    def fetch(self, query: str) -> list[dict[str, Any]]:
        """The rows of a small result."""

    @abstractmethod
    def collect(self, query: str) -> pa.Table:
        """A result that fits in memory."""

    @abstractmethod
    def define(self, query: str, *, store: bool = False) -> str:
        """The name of a new view. With `store` it is computed once, rather than at each use."""

    @abstractmethod
    def schema(self, view: str) -> pa.Schema: ...

    @abstractmethod
    def digest(self, query: str) -> str:
        """A text that changes with any value of the result, and not with the order of its rows."""

    @abstractmethod
    def write(self, query: str, location: str) -> None:
        """Write Parquet files to a new or empty folder which, taken by name, hold the result in its order."""

    @abstractmethod
    def unchanged(self, query: str) -> AbstractContextManager[None]:
        """On leaving it, raise if the tables behind `query` changed meanwhile: each use of a view reads them anew."""

    @abstractmethod
    def plain_errors(self) -> AbstractContextManager[None]:
        """Within it, the engine's errors are raised as ours."""

    @contextmanager
    def blaming(self, lead: str, remedy: str) -> Iterator[None]:
        """Put the engine's own words between ours."""
        try:
            with self.plain_errors():
                yield
        except DataError as error:
            raise DataError(f"{lead}. {error}\n{remedy}") from None

    def expression(self, tree: Any, key: str) -> str:
        """The SQL that gives DuckDB's result for a user's expression, which the config has at `key`.

        In sqlglot's `tree` each column is a `Var` of its SQL, with DuckDB's name for its type in `meta["type"]`.
        """
        return str(tree.sql("duckdb", comments=False))

    def fetch_one(self, query: str) -> dict[str, Any]:
        return self.fetch(query)[0]

    def count(self, rows: str) -> int:
        """`rows` is what follows FROM."""
        return int(self.fetch_one(f"SELECT count(*) AS n FROM {rows}")["n"])


def changed_error(name: str) -> DataError:
    return DataError(f"{name} changed while it was being read. Run again once it is written, or on a copy of it.")


def runs_of(keys: Sequence[Hashable]) -> list[range]:
    """The stretches of equal keys."""
    edges = itertools.accumulate((len(list(run)) for _, run in itertools.groupby(keys)), initial=0)
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def new_view_name() -> str:
    return f"assay_view_{next(_numbers)}"
