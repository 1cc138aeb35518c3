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
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from assay.core.errors import DataError
from assay.data.files import FileOptions

if TYPE_CHECKING:
    import pyarrow as pa

ROW = "assay_row"
"""The column that numbers a table's rows from 1. It is null where rows have no order."""

_numbers = itertools.count()


@dataclass(frozen=True)
class Source:
    """A table as the engine read it."""

    view: str
    """The table's columns, and then `ROW`."""
    names: list[str]
    is_text: bool
    """From CSV or JSON, whose text may stand for numbers, booleans or times."""


class Session(ABC):
    is_local = True
    """Whether all the engine's workers see this machine's disk."""

    @abstractmethod
    def read(self, table: object, options: FileOptions) -> Source:
        """Open a path, a catalog's table or a table in memory."""

    @abstractmethod
    def fetch(self, query: str) -> list[dict[str, Any]]:
        """The rows of a small result."""

    @abstractmethod
    def define(self, query: str, *, store: bool = False) -> str:
        """The name of a new view. With `store` it is computed once, rather than at each use."""

    @abstractmethod
    def schema(self, view: str) -> "pa.Schema": ...

    @abstractmethod
    def digest(self, query: str) -> str:
        """A text that changes with any value of the result, and not with the order of its rows."""

    @abstractmethod
    def write(self, query: str, location: str) -> None:
        """Write a new folder of Parquet files which, taken by name, hold the result in its order."""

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

    def fetch_one(self, query: str) -> dict[str, Any]:
        return self.fetch(query)[0]


def new_view_name() -> str:
    return f"assay_view_{next(_numbers)}"
