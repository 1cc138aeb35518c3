"""`assay models`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.common import AsJson, ConfigFile, Settings, report, text_or_json
from assay.core.console import warn
from assay.core.errors import AssayError

if TYPE_CHECKING:
    from assay.publishers.base import Publisher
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

    with _looking_at(config, settings) as registry:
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

    with _looking_at(config, settings) as registry:
        number = (registry.live_number() or registry.newest()) if version is None else version
        text_or_json(lambda: version_text(registry, number), lambda: version_document(registry, number), as_json)


@app.command()
def diff(
    config: ConfigFile,
    a: Annotated[int, typer.Argument(metavar="A", help="A version's number.")],
    b: Annotated[int, typer.Argument(metavar="B", help="Another. The difference in value is B's less A's.")],
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions and, on the config's table, in their decisions and their value."""
    from assay.commands.compare import versions

    with _looking_at(config, settings) as registry:
        found = versions.diff(registry.version(a), registry.version(b), config, settings or [])
        text_or_json(lambda: found.text, found.to_document, as_json)


@app.command()
def promote(
    config: ConfigFile,
    version: Annotated[int | None, typer.Argument(help="The default is the newest, if it has never been live.")] = None,
    reason: Reason = "",
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Make a version live."""
    from assay.publishers import switching

    _report(switching.promote(_publishers(config, settings), version, reason), as_json)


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
    from assay.publishers import switching

    _report(switching.roll_back(_publishers(config, settings), version, reason), as_json)


@app.command()
def retire(config: ConfigFile, reason: Reason = "", settings: Settings = None, as_json: AsJson = False) -> None:
    """Withdraw the live version, and leave none live. It doesn't come back unless a person promotes it."""
    from assay.publishers import switching

    _report(switching.retire(_publishers(config, settings), reason), as_json)


@app.command()
def retrain(
    config: ConfigFile,
    version: Annotated[int | None, typer.Argument(help="The default is the live one, or else the newest.")] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. The default is a new one under runs/.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Train a version again from its lineage, and say whether the weights are the same. Nothing is published."""
    from assay.commands.retrain import command

    with _looking_at(config, settings) as registry:
        number = (registry.live_number() or registry.newest()) if version is None else version
    result = command.retrain(registry, number, config, settings or (), out)
    report(result.text, result, as_json, is_error=not result.same_weights)
    raise typer.Exit(0 if result.same_weights else 1)


@app.command()
def log(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Show who changed what, and when."""
    from assay.reporting.versions import log_text

    with _looking_at(config, settings) as registry:
        journal = registry.journal()
        text_or_json(lambda: log_text(journal), journal.to_document, as_json)


def _publishers(config: Path, settings: list[str] | None) -> tuple["Publisher", ...]:
    from assay.publishers.union import publishers_of_config

    return publishers_of_config(config, settings or ())


@contextmanager
def _looking_at(config: Path, settings: list[str] | None) -> Iterator["Registry"]:
    """A publisher that is behind catches up afterwards, so that nobody waits for a dead server to see the registry."""
    from assay.publishers import switching
    from assay.publishers.file_system import registries

    publishers = _publishers(config, settings)
    unreached = switching.restore(publishers)
    yield registries(publishers)[0]
    if unreached:
        warn(unreached)
    elif switching.is_behind(publishers):
        for warning in switching.catch_up(publishers):
            warn(warning)


def _report(switch: "Switch", as_json: bool) -> None:
    from assay.reporting.switches import switch_text
    from assay.reporting.versions import list_document

    text_or_json(lambda: switch_text(switch), lambda: list_document(switch.leader), as_json)
    if switch.missed:
        causes = [f"{place} is unchanged: {cause}" for place, cause in switch.missed.items()]
        remedy = "Once that is mended, the next tick, run or `assay models list` has it follow."
        raise AssayError("\n".join([*causes, remedy]))
