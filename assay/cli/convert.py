"""`assay convert`"""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.out_file import Overwrite, refuse_to_replace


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
