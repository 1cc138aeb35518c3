"""`assay demo`"""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.common import AsJson
from assay.cli.run import finish


def demo(
    out: Annotated[Path | None, typer.Option(help="Where to write. The default is a new folder under runs/.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a sample log and run the whole workflow on it, sweep included."""
    from assay.commands.demo import run_demo

    output, truth = run_demo(out)
    finish(output, as_json, f"\n\n{truth}")
