"""`assay init` and `assay convert`, which write a config."""

import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from assay.cli.common import FileSettings, TableName, file_options
from assay.cli.out_file import Overwrite, refuse_to_replace
from assay.core.own_process import lasting_imports


def init(
    table: TableName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the config.")] = Path("assay.yaml"),
    action: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="What was done. Repeat it for an action of several columns."),
    ] = None,
    reward: Annotated[str | None, typer.Option(metavar="COLUMN", help="What a decision earned.")] = None,
    better: Annotated[
        Literal["higher", "lower"] | None,
        typer.Option(help="Which way the reward's column is better. The default goes by its name."),
    ] = None,
    outcomes: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A second table, of events, that holds the reward.")
    ] = None,
    item_table: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A table that describes the items whose ids are the actions.")
    ] = None,
    file_settings: FileSettings = None,
    overwrite: Overwrite = False,
) -> None:
    """Propose roles, features and a model for a table, audit it under them, and write a commented config."""
    with lasting_imports():
        from assay.commands.init import command

    refuse_to_replace(out, overwrite, table, *filter(None, [outcomes, item_table]))
    others = [key for key, given in {"outcomes": outcomes, "item_table": item_table}.items() if given]
    with ExitStack() as stack:
        options = stack.enter_context(file_options(file_settings, others=others))
        of_others = {key: stack.enter_context(file_options(file_settings, key)) for key in others}
        proposal = command.init(table, out, options, action or (), reward, better, outcomes, item_table, of_others)
    typer.echo("\n".join(command.describe(proposal)))
    typer.echo(f"\nWrote {out}. Read it, then run: assay check {shlex.quote(str(out))}")


def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A config of ReAgent's, in YAML or JSON.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. The default is stdout.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a ReAgent config into one of Assay's, naming each key that can't be carried over."""
    if out:
        refuse_to_replace(out, overwrite, file)

    from assay.commands.convert import command
    from assay.core.files.atomic import write_text

    converted = command.convert(file, out.parent if out else Path())
    if out:
        refuse_to_replace(out, overwrite, converted.table)
        write_text(out, converted.text)
        typer.echo("\n".join([*converted.remarks, f"Wrote {out}."]))
    else:
        typer.echo("\n".join(converted.remarks), err=True)
        typer.echo(converted.text, nl=False)
