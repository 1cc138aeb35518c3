"""Open tagged unions: `{Tag: {fields}}` or a bare `Tag`, from built-in members and entry points."""

import copy
import functools
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BeforeValidator, GetCoreSchemaHandler, GetJsonSchemaHandler, ValidationInfo
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from assay.core.config.base import Member, adapter
from assay.core.errors import ConfigError, suggest


def _as_many(value: Any) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value  # such as a data frame's columns
    return value if isinstance(value, list | tuple) else (value,)


ONE_OR_MANY = BeforeValidator(_as_many)
"""Lets a field that holds a tuple be written as its only item."""


@dataclass(frozen=True)
class OpenUnion:
    """Annotates a field's base class: `Annotated[Optimizer, OpenUnion(Optimizer, (Adam, SGD), "assay.optimizers")]`."""

    base: type[Member]
    built_in: tuple[type[Member], ...]
    entry_point_group: str | None = None
    """None where plug-ins have no public base class to build on."""

    @functools.cached_property
    def members(self) -> dict[str, Any]:
        """Every member's class by its tag."""
        return self._with_plug_ins(self._entries)

    @functools.cached_property
    def _entries(self) -> Iterable[EntryPoint]:
        return _entry_points(tuple(sys.path)).select(group=self.entry_point_group) if self.entry_point_group else ()

    def _find(self, tag: object) -> Any:
        """The member of that name, or None. A plug-in may import torch, so first only its namesakes are loaded."""
        namesakes = (entry for entry in self._entries if tag in (entry.name, entry.attr))
        return self._with_plug_ins(namesakes).get(str(tag)) or self.members.get(str(tag))

    def _with_plug_ins(self, entries: Iterable[EntryPoint]) -> dict[str, Any]:
        members = {member.__name__: member for member in self.built_in}
        for entry in entries:
            where = f"The plug-in '{entry.value}' in the entry points of '{self.entry_point_group}'"
            try:
                member = entry.load()
            except Exception as error:
                raise ConfigError(f"{where} can't be imported ({error}). Repair or uninstall it.") from error
            if not (isinstance(member, type) and issubclass(member, self.base)):
                raise ConfigError(f"{where} must be a subclass of {self.base.__name__}.")
            if members.setdefault(member.__name__, member) is not member:
                raise ConfigError(f"{where} repeats the tag '{member.__name__}'. Rename its class.")
        return members

    def _validate(self, value: object, info: ValidationInfo) -> object:
        if isinstance(value, self.base):
            if type(value) is not self._find(value.tag):
                return _own_subclass(value, info)
            tag, given = value.tag, value
        elif isinstance(value, str):
            tag, given = value, None
        elif isinstance(value, Mapping) and len(value) == 1:
            [(tag, given)] = value.items()
        else:
            raise ValueError(f"should be one tag, as `Tag` or `{{Tag: {{fields}}}}`. {suggest('', self.members)}")
        if (member := self._find(tag)) is None:
            raise ValueError(f"unknown tag '{tag}'. {suggest(tag, self.members)}")
        return _checked(member, tag, given, info)

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        """A member's own schema is built when a config names it. Building them all takes most of a second."""
        return core_schema.with_info_plain_validator_function(self._validate)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        spellings: list[Any] = [core_schema.literal_schema(list(self.members))]
        for tag, member in self.members.items():
            keys = core_schema.typed_dict_field(core_schema.nullable_schema(adapter(member).core_schema))
            spellings.append(core_schema.typed_dict_schema({tag: keys}, extra_behavior="forbid"))
        return handler(core_schema.union_schema(spellings))


def _checked(member: Any, tag: str, given: object, info: ValidationInfo) -> Any:
    """Going through a mapping puts the tag into the path of each mistake."""
    return adapter(dict[str, member]).validate_python({tag: given}, context=info.context)[tag]


def _own_subclass(value: Member, info: ValidationInfo) -> Member:
    """The fields that it inherits are checked and converted as its parent's are. Its own may hold live objects."""
    parent = next(each for each in type(value).__mro__ if each.__module__.startswith("assay."))
    declared = {field.name: field.type for field in fields(parent)}
    inherited = [field.name for field in fields(value) if declared.get(field.name) == field.type]
    given = {name: getattr(value, name) for name in inherited}
    checked = _checked(parent, value.tag, given, info) if given else value  # an abstract parent can't be made
    if any(getattr(checked, name) != given[name] for name in given):
        value = copy.copy(value)
        vars(value).update({name: getattr(checked, name) for name in given})
    value.check()
    return value


@functools.cache
def _entry_points(search_path: tuple[str, ...]) -> Any:
    """Of all groups, since each search reads every installed package. It is made anew if `sys.path` changes."""
    return entry_points()
