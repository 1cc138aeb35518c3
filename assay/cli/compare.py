"""`assay compare`"""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.common import AsJson, report


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="The folder of a run, or of a published version.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another. The difference is B's value less A's.")],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare on this config's table and reward, not on their own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give the paired difference in value of two runs, on rows that neither learned from."""
    from assay.commands.compare import command

    found = command.compare(a, b, config=config)
    report(found.text, found, as_json)
