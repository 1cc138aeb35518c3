"""Writes docs/config.md from the configs' fields: `python -m scripts.config_reference`."""

import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from assay.core.config.base import Config, Member, default_of, dump
from assay.core.config.json_schema import json_schema
from assay.workflow.config import RunConfig

PAGE = Path(__file__).parent.parent / "docs" / "config.md"
INTRODUCTION = """\
# Config reference

<!-- Generated from the fields by `python -m scripts.config_reference`. -->

A config is YAML 1.2 or JSON. Relative paths start at the file's folder, and an unknown key is an error.
Where a key takes one of several kinds, write `{Tag: {fields}}`, or a bare `Tag` for its defaults.
`--set dotted.key=YAML` replaces the whole value at a key. `assay schema` prints the JSON Schema, with every bound.
"""
_TYPE_NAMES = {"string": "text", "boolean": "true or false", "integer": "whole number", "object": "mapping"}


def reference() -> str:
    schema = json_schema(RunConfig)
    definitions = {"RunConfig": schema, **schema["$defs"]}
    classes = {kind.__name__: kind for kind in _subclasses(Config) if kind.__module__.startswith("assay.")}
    names, sections = ["RunConfig"], []
    for name in names:  # grows as the sections link to further ones
        sections.append(_section(classes[name], definitions[name]))
        names += [link for link in dict.fromkeys(re.findall(r"\[(\w+)\]\(#", sections[-1])) if link not in names]
    return "\n".join([INTRODUCTION, *sections])


def _subclasses(base: type) -> Iterator[type]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)


def _section(kind: type, definition: dict[str, Any]) -> str:
    lines = [f"## {kind.__name__}", "", _summary(kind), ""]
    if fields := dataclasses.fields(kind):
        lines += ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        for field in fields:
            entry = definition["properties"][field.name]
            takes, meaning = _type(entry), _one_line(entry["description"])
            lines.append(f"| `{field.name}` | {takes} | {_default(field)} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def _summary(kind: type) -> str:
    text = kind.__doc__ or ""
    if text.startswith(f"{kind.__name__}("):  # a dataclass without a docstring is given its signature for one
        raise ValueError(f"{kind.__name__} needs a docstring.")
    return _one_line(text.split("\n\n")[0])


def _type(entry: dict[str, Any]) -> str:
    if "$ref" in entry:
        name = entry["$ref"].rsplit("/", 1)[1]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in entry:
        tagged = [option for each in entry["anyOf"] for option in each.get("properties", {}).values()]
        options = tagged or [option for option in entry["anyOf"] if option.get("type") != "null"]
        return ", ".join(dict.fromkeys(_type(option) for option in options))
    if "enum" in entry or "const" in entry:
        return ", ".join(f"`{value}`" for value in entry.get("enum") or [entry["const"]])
    if entry.get("type") == "array":
        return f"list of: {_type(entry['items'])}" if entry.get("items") else "list"
    if isinstance(values := entry.get("additionalProperties"), dict) and "$ref" in values:
        return f"mapping to: {_type(values)}"
    return _TYPE_NAMES.get(entry.get("type", ""), entry.get("type", "any"))


def _default(field: dataclasses.Field[Any]) -> str:
    value = default_of(field)
    if value is dataclasses.MISSING:
        return "required"
    shown = _changed_part(value)
    return "" if shown in (None, {}, []) else f"`{json.dumps(shown).replace(chr(34), '')}`"


def _changed_part(value: object) -> Any:
    """A nested config shows only where it differs from its own defaults."""
    if isinstance(value, tuple):
        return [_changed_part(item) for item in value]
    if not isinstance(value, Config):
        return dump(value)
    plain = type(value)()
    changed = {name: _changed_part(item) for name, item in vars(value).items() if item != getattr(plain, name)}
    if isinstance(value, Member):
        return {value.tag: changed} if changed else value.tag
    return changed


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
