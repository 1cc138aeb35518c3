"""What programs may rely on, a fact to a line. `python -m scripts.public_surface` adds new ones to the pinned list."""

import dataclasses
import importlib
import inspect
import pkgutil
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import assay
from assay.cli.main import app
from assay.commands.evaluate import Judgement
from assay.core.config.base import adapter
from assay.core.results.check import CheckResult
from assay.registry.history import PeriodRecord
from assay.registry.journal import Journal
from assay.registry.version import Version
from assay.serving.description import Description
from assay.tuning.overview import Info
from assay.workflow.config import RunConfig

PINNED = Path(__file__).parent.parent / "tests" / "release" / "surface.txt"
DOCUMENTS = {
    "result": assay.RLTrainingOutput,
    "check": CheckResult,
    "evaluate": Judgement,
    "info": Info,
    "period": PeriodRecord,
    "version": Version,
    "log": Journal,
    "policy": Description,
}


def surface() -> set[str]:
    schema = adapter(RunConfig).json_schema()
    return {
        *_python_names(),
        *(line for name, entry in {"RunConfig": schema, **schema["$defs"]}.items() for line in _config(name, entry)),
        *_commands("assay", typer.main.get_command(app)),
        *(line for name, record in DOCUMENTS.items() for line in _json_fields(name, record)),
    }


def _python_names() -> Iterator[str]:
    for name in ("assay", *(found.name for found in pkgutil.iter_modules(assay.__path__, "assay.") if found.ispkg)):
        package = importlib.import_module(name)
        for member in getattr(package, "__all__", ()):
            yield f"python {name}.{member}"
            value = getattr(package, member)
            if inspect.isfunction(value) or _takes_positions(value):
                yield from _parameters(f"python {name}.{member}", value)
            for method, function in vars(value).items() if inspect.isclass(value) else ():
                if inspect.isfunction(function) and method.startswith(("do_", "build_")):  # what subclasses write
                    yield from _parameters(f"python {name}.{member}.{method}", function)


def _takes_positions(value: Any) -> bool:
    """Other dataclasses are pinned by their config keys or JSON fields."""
    return dataclasses.is_dataclass(value) and not all(field.kw_only for field in dataclasses.fields(value))


def _parameters(owner: str, function: Any) -> Iterator[str]:
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = position if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "keyword"
        yield f"{owner}({place}: {parameter.name}{'' if parameter.default is parameter.empty else ', optional'})"


def _config(name: str, entry: dict[str, Any]) -> Iterator[str]:
    yield f"config {name}"
    for key, field in entry.get("properties", {}).items():
        yield f"config {name}.{key}{'' if key in entry.get('required', ()) else ', optional'}"
        yield from (f"config {name}.{key} = {choice}" for choice in _choices(field))


def _choices(entry: dict[str, Any]) -> Iterator[object]:
    yield from entry.get("enum", ())
    for part in (*entry.get("anyOf", ()), *filter(None, [entry.get("items")])):
        yield from _choices(part)


def _commands(path: str, command: Any) -> Iterator[str]:
    yield f"command {path}"
    yield from (f"command {path} {flag}" for parameter in command.params for flag in parameter.opts)
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", below)


def _json_fields(path: str, kind: Any) -> Iterator[str]:
    for inner in typing.get_args(kind):
        yield from _json_fields(path, inner)
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if "exclude" not in field.metadata.get("dataclasses_json", {}):
            yield f"json {path}.{field.name}"
            yield from _json_fields(f"{path}.{field.name}", field.type)


if __name__ == "__main__":
    lines = surface() | set(PINNED.read_text().splitlines())
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
