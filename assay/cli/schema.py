"""`assay schema`"""

from assay.cli.common import AsJson, print_json


def schema(as_json: AsJson = True) -> None:
    """Print the config's JSON Schema, for editors and other tools."""
    from assay.core.config.base import adapter
    from assay.workflow.config import RunConfig

    print_json(adapter(RunConfig).json_schema())
