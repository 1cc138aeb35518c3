"""Config files as plain values: reading YAML 1.2 (and so JSON), `--set`, and writing."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from assay.core.errors import ConfigError
from assay.core.files.atomic import write_text

MOST_BYTES = 2**20
MOST_DEPTH = 32
MOST_VALUES = 200_000
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx", ".gz")


def read_config_file(path: Path, settings: Iterable[str] = ()) -> dict[str, Any]:
    """The file's mapping, with each `dotted.key=YAML` of `settings` applied as if written in it."""
    if path.is_dir():
        raise ConfigError(f"{path} is a folder, and this command takes a config file, such as offers.yaml.")
    if not path.is_file():
        raise ConfigError(f"There is no config file at {path}. `assay init TABLE` writes one.")
    if path.suffix.lower() in _TABLE_SUFFIXES:
        raise ConfigError(f"{path} is a table, and this command takes a config. `assay init TABLE` writes one.")
    if path.stat().st_size > MOST_BYTES:
        raise ConfigError(f"{path} is larger than a config may be ({MOST_BYTES:,} bytes). Is it the table?")
    values = _load(path.read_bytes(), str(path))
    if values is None:
        raise ConfigError(f"{path} is empty. `assay init TABLE` writes a config.")
    if not isinstance(values, dict):
        raise ConfigError(f"{path} should be a mapping of keys to values. `assay init TABLE` writes one.")
    for setting in settings:
        _apply(values, setting)
    return values


def write_config_file(path: Path, values: dict[str, Any]) -> None:
    write_text(path, as_yaml(values))


def as_yaml(values: dict[str, Any]) -> str:
    text = io.StringIO()
    writer = YAML()
    writer.width = 120
    writer.dump(values, text)
    return text.getvalue()


def _load(source: bytes | str, name: str) -> Any:
    try:
        values = YAML(typ="safe", pure=True).load(source)
    except RecursionError:
        raise _too_deep(name) from None
    except (YAMLError, ValueError, TypeError) as error:
        rules = "UTF-8, with plain spaces, no tabs or no-break spaces, and comments after # rather than //"
        raise ConfigError(f"{name} is not valid YAML ({rules}):\n{_cause(error)}") from None
    return _expand_aliases(values, name)


def _cause(error: Exception) -> str:
    """The parser's own message quotes the line, which may hold a secret."""
    if not isinstance(error, MarkedYAMLError):
        return re.sub('in "<(byte|unicode) string>", ', "", str(error))
    parts = ((error.context, error.context_mark), (error.problem, error.problem_mark))
    return "\n".join(
        f"  {text.partition(' with value ')[0]}"
        + (f", at line {mark.line + 1}, column {mark.column + 1}" if mark else "")
        for text, mark in parts
        if text
    )


def _expand_aliases(values: Any, name: str) -> Any:
    """Copy what anchors share, so that `--set` changes one place. Aliases can multiply, hence the limits."""
    count = 0

    def copy(value: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if depth > MOST_DEPTH:
            raise _too_deep(name)
        if count > MOST_VALUES:
            raise ConfigError(f"{name} holds more than {MOST_VALUES:,} values. Name features by pattern, as in 'x_*'.")
        if isinstance(value, dict):
            return {key: copy(item, depth + 1) for key, item in value.items()}
        return [copy(item, depth + 1) for item in value] if isinstance(value, list) else value

    return copy(values, 0)


def _too_deep(name: str) -> ConfigError:
    return ConfigError(f"{name} nests more than {MOST_DEPTH} levels deep, which no config needs. Flatten it.")


def _apply(values: dict[str, Any], setting: str) -> None:
    key, equals, text = setting.partition("=")
    *parents, last = parts = key.strip().split(".")
    if not equals or not all(parts):
        raise ConfigError(f"--set takes dotted.key=YAML, as in --set num_epochs=5, not '{setting}'.")
    for parent in parents:
        child = values.get(parent)
        if child is None or isinstance(child, str):
            values[parent] = child = {} if child is None else {child: {}}  # a bare tag gains its fields
        if not isinstance(child, dict):
            raise ConfigError(f"--set {key}: '{parent}' is no mapping. Set the whole of '{parent}' instead.")
        values = child
    values[last] = _load(text, f"The value of --set {key}")
