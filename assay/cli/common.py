"""The arguments and the output that commands share."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.core.errors import ConfigError, DataError

if TYPE_CHECKING:
    from assay.core.records import Record
    from assay.data.io.files import FileOptions

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The config, in YAML or JSON.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=YAML", help="Replace the value at a dotted key. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
TableName = Annotated[
    str, typer.Argument(metavar="TABLE", help="A file, folder, glob or Delta table, on a disk or in an object store.")
]
FileSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--file-option",
        metavar="KEY=VALUE",
        help="One of a config's file_options, as in decimal_mark=, or skip_rows=2.",
    ),
]


def print_json(document: object) -> None:
    from assay.core.records import to_json

    sys.stdout.write(to_json(document))


def report(text: str, record: "Record", as_json: bool, *, is_error: bool = False) -> None:
    """With --json the text goes to stderr."""
    typer.echo(text, err=as_json or is_error)
    if as_json:
        print_json(record.to_document())


def text_or_json(text: Callable[[], str], document: Callable[[], object], as_json: bool) -> None:
    """Only the one that is shown is made."""
    if as_json:
        print_json(document())
    else:
        typer.echo(text())


@contextmanager
def file_options(settings: list[str] | None, table: str = "", others: Sequence[str] = ()) -> Iterator["FileOptions"]:
    """Within it, advice to set one of a config's `file_options` also says how to here.

    Values are taken as typed, since `,` and `|` are no YAML. A key that takes a list may be repeated.
    The settings of a second `table` start with its key and a dot. Those of the `others` are left to them.
    """
    from assay.core.config.base import parse
    from assay.data.io.files import FileOptions

    values: dict[str, object] = {}
    lists: dict[str, list[str]] = {}
    prefix = table and f"{table}."
    for setting in settings or ():
        if not setting.startswith(prefix) or setting.partition(".")[0] in others:
            continue
        key, equals, text = setting.removeprefix(prefix).partition("=")
        if not equals:
            raise ConfigError(f"--file-option takes KEY=VALUE, as in --file-option encoding=cp1252, not '{setting}'.")
        if key in ("missing_words", "text_columns", "optional_columns"):
            lists.setdefault(key, []).append(text)
        else:
            values[key] = int(text) if key == "skip_rows" and text.isdecimal() else text
    options: FileOptions = parse(FileOptions, values | lists, key="file_options")
    try:
        yield options
    except (ConfigError, DataError) as error:
        if f"{prefix}file_options" not in str(error) or re.search("--file-option|takes no file_options", str(error)):
            raise
        raise type(error)(f"{error}\nThis command takes those as --file-option {prefix}KEY=VALUE.") from None
