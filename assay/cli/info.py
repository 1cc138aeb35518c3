"""`assay info` and `assay schema`"""

from typing import Annotated

import typer

from assay.cli.common import AsJson, print_json


def info(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A manager, such as DiscreteDQN.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a sweep can tune, the metrics that trials can compete on, and this machine's resources."""
    from rich.console import Console

    from assay.tuning import overview

    found = overview.info(model)
    if as_json:
        print_json(found.to_document())
    else:
        Console(markup=False, highlight=False, emoji=False).print(found)


def schema(as_json: AsJson = True) -> None:
    """Print the config's JSON Schema, for editors and other tools."""
    from assay.core.config.json_schema import json_schema
    from assay.workflow.config import RunConfig

    print_json(json_schema(RunConfig))
