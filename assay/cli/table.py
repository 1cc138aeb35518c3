"""The arguments of the commands that take a table without a config."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from assay.core.errors import ConfigError, DataError

if TYPE_CHECKING:
    from assay.data.io.files import FileOptions

TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A Parquet, CSV or JSON lines file, folder or glob.")]
FileSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--file-option",
        metavar="KEY=VALUE",
        help="One of a config's file_options, as in decimal_mark=, or skip_rows=2.",
    ),
]


@contextmanager
def file_options(settings: list[str] | None) -> Iterator["FileOptions"]:
    """Within it, advice to set one of a config's `file_options` also says how to here."""
    options = _parsed(settings)
    try:
        yield options
    except (ConfigError, DataError) as error:
        if "file_options" not in str(error):
            raise
        raise type(error)(f"{error}\nThis command takes those as --file-option KEY=VALUE.") from None


def _parsed(settings: list[str] | None) -> "FileOptions":
    """Values are taken as typed, since `,` and `|` are no YAML. A key that takes a list may be repeated."""
    from assay.core.config.base import parse
    from assay.data.io.files import FileOptions

    values: dict[str, object] = {}
    lists: dict[str, list[str]] = {}
    for setting in settings or ():
        key, equals, text = setting.partition("=")
        if not equals:
            raise ConfigError(f"--file-option takes KEY=VALUE, as in --file-option encoding=cp1252, not '{setting}'.")
        if key in ("missing_words", "text_columns"):
            lists.setdefault(key, []).append(text)
        else:
            values[key] = int(text) if key == "skip_rows" and text.isdecimal() else text
    options: FileOptions = parse(FileOptions, values | lists, key="file_options")
    return options
