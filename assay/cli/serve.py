"""`assay serve`"""

from importlib.util import find_spec
from typing import Annotated

import typer

from assay.cli.common import ConfigFile, Settings
from assay.core.errors import ConfigError, Interrupted, needs_extra
from assay.core.system.support import refuse_on_windows


def serve(
    config: ConfigFile,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token in ASSAY_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="With 0 the system picks one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes, each with files of its own.")] = 1,
    settings: Settings = None,
) -> None:
    """Decide over HTTP by the live version, and log each decision and outcome."""
    refuse_on_windows("assay serve")
    if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
        raise ConfigError(needs_extra("assay serve", "serve"))
    from assay.server import workers as processes

    try:
        processes.serve(config, settings or (), host, port, workers)
    except Interrupted:
        typer.echo("Stopped.", err=True)
