"""`assay models`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.common import AsJson, ConfigFile, Settings, text_or_json
from assay.core.errors import AssayError

if TYPE_CHECKING:
    from assay.registry.mirrors import Switch
    from assay.registry.registry import Registry

app = typer.Typer(
    help="Look at the registry that a config publishes to, and change what is live.", no_args_is_help=True
)

Reason = Annotated[str, typer.Option(help="Why, for the registry's log.")]


@app.command("list")
def list_versions(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """List the versions, and say which is live."""
    from assay.reporting.versions import list_document, list_text

    registry = _open(config, settings)[0]
    text_or_json(lambda: list_text(registry), lambda: list_document(registry), as_json)


@app.command()
def show(
    config: ConfigFile,
    version: Annotated[int | None, typer.Argument(help="The default is the live one, or else the newest.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Show a version's verdict and lineage, and check its files."""
    from assay.reporting.versions import version_document, version_text

    registry = _open(config, settings)[0]
    number = (registry.live_number() or registry.newest()) if version is None else version
    text_or_json(lambda: version_text(registry, number), lambda: version_document(registry, number), as_json)


@app.command()
def promote(
    config: ConfigFile,
    version: Annotated[int | None, typer.Argument(help="The default is the newest, if it has never been live.")] = None,
    reason: Reason = "",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Make a version live."""
    from assay.registry.mirrors import promote_all

    _report(promote_all(_open(config, settings), version, reason), as_json)


@app.command()
def rollback(
    config: ConfigFile,
    version: Annotated[
        int | None, typer.Argument(help="The version to go back to. The default is the one that was live before.")
    ] = None,
    reason: Reason = "",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Withdraw the live version. It doesn't come back unless a person promotes it."""
    from assay.registry.mirrors import roll_back_all

    _report(roll_back_all(_open(config, settings), version, reason), as_json)


@app.command()
def log(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Show who changed what, and when."""
    from assay.reporting.versions import log_text

    journal = _open(config, settings)[0].journal()
    text_or_json(lambda: log_text(journal), journal.to_document, as_json)


def _open(config: Path, settings: list[str] | None) -> list["Registry"]:
    from assay.publishers.union import registries_of_config

    return registries_of_config(config, settings or ())


def _report(switch: "Switch", as_json: bool) -> None:
    from assay.reporting.versions import list_document, switch_text

    text_or_json(lambda: switch_text(switch), lambda: list_document(switch.leader), as_json)
    if switch.missed:
        causes = [f"{folder} is unchanged: {cause}" for folder, cause in switch.missed.items()]
        raise AssayError("\n".join([*causes, "Mend that and give the same command again. It then changes only these."]))
