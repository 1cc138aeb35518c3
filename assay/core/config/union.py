"""Open tagged unions: `{Tag: {fields}}` or a bare `Tag`, from built-in members and entry points."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from pydantic import BeforeValidator, GetCoreSchemaHandler, ValidationInfo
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
        members = {member.__name__: member for member in self.built_in}
        for entry in entry_points(group=self.entry_point_group) if self.entry_point_group else ():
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
            if type(value) not in self.members.values():
                return value  # a user's own subclass works from Python as it is
            tag, fields = value.tag, value
        elif isinstance(value, str):
            tag, fields = value, None
        elif isinstance(value, Mapping) and len(value) == 1:
            [(tag, fields)] = value.items()
        else:
            raise ValueError(f"should be one tag, as `Tag` or `{{Tag: {{fields}}}}`. {suggest('', self.members)}")
        if tag not in self.members:
            raise ValueError(f"unknown tag '{tag}'. {suggest(tag, self.members)}")
        # Going through a mapping puts the tag into the path of each mistake.
        tagged = adapter(dict[str, self.members[tag]])  # type: ignore[name-defined]
        return tagged.validate_python({tag: fields}, context=info.context)[tag]

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        spellings: list[Any] = [core_schema.literal_schema(list(self.members))]
        for tag, member in self.members.items():
            fields = core_schema.typed_dict_field(core_schema.nullable_schema(handler.generate_schema(member)))
            spellings.append(core_schema.typed_dict_schema({tag: fields}, extra_behavior="forbid"))
        return core_schema.with_info_plain_validator_function(
            self._validate, json_schema_input_schema=core_schema.union_schema(spellings)
        )
