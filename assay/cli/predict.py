"""`assay predict`"""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.common import FileSettings, TableName, file_options
from assay.cli.out_file import Overwrite, refuse_to_replace
from assay.core.errors import ConfigError


def predict(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="A policy's .torchscript or .onnx file.")],
    table: TableName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write: a .parquet or a .csv file.")],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to copy, or '*' for all. May be repeated.")
    ] = None,
    possible_actions: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="What each row allows. The default is the log's column; '' allows all."),
    ] = None,
    item_table: Annotated[
        str | None, typer.Option(metavar="FILE", help="Today's items. The default is those that it was trained with.")
    ] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Draw each action, and write its probability.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the draws of --sample repeat.")] = None,
    insist: Annotated[
        bool, typer.Option("--insist", help="Decide on the table as it stands, however unlike the log it is.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the three features that most moved each decision. It is far slower.")
    ] = False,
    overwrite: Overwrite = False,
    file_settings: FileSettings = None,
) -> None:
    """Write a policy's decision on each row of a table."""
    refuse_to_replace(out, overwrite, table, policy, *filter(None, [item_table]))

    from assay.commands import predict as predictions
    from assay.data.stores.delta import is_delta
    from assay.data.stores.local_copy import on_disk

    if not keep and is_delta(table):
        raise ConfigError(f"{table} is a Delta table, whose rows have no order. Name their id with --keep COLUMN.")
    with file_options(file_settings) as options, on_disk(table) as files:
        rows = predictions.predict(
            policy,
            files,
            out,
            options,
            possible_actions=possible_actions,
            keep=keep or (),
            sample=sample,
            seed=seed,
            insist=insist,
            item_table=item_table,
            explain=explain,
        )
    typer.echo(f"Wrote {rows:,} {'decision' if rows == 1 else 'decisions'} to {out}.")
