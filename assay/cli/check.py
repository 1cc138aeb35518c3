"""`assay check`"""

import typer

from assay.cli.common import AsJson, ConfigFile, Settings, print_json


def check(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Check a config and its table, and show the features, actions and splits. Nothing is trained."""
    from assay.commands import check as checks
    from assay.reporting.check import describe_check
    from assay.workflow.config import load_run_config

    result = checks.check(load_run_config(config, settings or ()))
    typer.echo(describe_check(result), err=as_json)
    if as_json:
        print_json(result.to_document())
