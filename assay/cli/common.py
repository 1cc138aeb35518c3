"""The arguments and the output that commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from assay.core.records import Record

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The config, in YAML or JSON.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=YAML", help="Replace the value at a dotted key. May be repeated."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]

REFUSED = 3
"""The exit status when a validator said no."""


def print_json(document: object) -> None:
    from assay.core.records import to_json

    sys.stdout.write(to_json(document))


def report(text: str, record: "Record", as_json: bool, *, is_error: bool = False) -> None:
    """With --json the text goes to stderr."""
    typer.echo(text, err=as_json or is_error)
    if as_json:
        print_json(record.to_document())


def text_or_json(text: str, document: object, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        typer.echo(text)
