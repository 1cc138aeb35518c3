"""The base of every config, and the way from plain values to a checked config and back."""

import dataclasses
import functools
import os
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ConfigDict, GetCoreSchemaHandler, TypeAdapter, ValidationError
from pydantic_core import CoreSchema, ErrorDetails, InitErrorDetails, PydanticCustomError, core_schema

from assay.core.errors import ConfigError, suggest
from assay.core.redaction import HIDDEN, redact_setting

Fields = tuple[dataclasses.Field[Any], ...]


@dataclasses.dataclass(frozen=True)
class Config:
    """A frozen dataclass that users write. A docstring under a field is that field's help text.

    A constructor checks nothing and takes mappings for nested configs; `parse` checks and converts.
    """

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        revalidate_instances="always",
        validate_default=True,
        arbitrary_types_allowed=True,
    )

    def check(self) -> None:
        """Raise `ValueError` where fields that are each valid contradict one another."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(cls._validate, handler(source))

    @classmethod
    def _validate(cls, value: object, validate_fields: core_schema.ValidatorFunctionWrapHandler) -> "Config":
        try:
            # `key:` with nothing under it reads as null, and means the defaults.
            config: Config = validate_fields({} if value is None else value)
        except ValidationError as error:
            reworded = [_reword(mistake, dataclasses.fields(cls)) for mistake in error.errors()]
            raise ValidationError.from_exception_data(cls.__name__, reworded) from None
        dump_redacted(config)  # from here on, messages hide its secrets
        config.check()
        return config


@dataclasses.dataclass(frozen=True)
class Member(Config):
    """A config that is written under its class's name, as one member of a tagged union."""

    @property
    def tag(self) -> str:
        return type(self).__name__


def parse(kind: Any, value: object, *, key: str = "", folder: Path | None = None) -> Any:
    """Check `value` against the type `kind`, and report every mistake at once.

    `key` is where the value stands in the whole config; relative paths start at `folder`.
    """
    try:
        return adapter(kind).validate_python(value, context={"folder": folder})
    except ValidationError as error:
        lines = [f"  {_path(key, mistake)}: {_message(mistake, ())}" for mistake in error.errors()]
        count = "a mistake" if len(lines) == 1 else f"{len(lines)} mistakes"
        raise ConfigError("\n".join([f"The config has {count}:", *lines])) from None


def dump(value: object, *, redacted: bool = False) -> Any:
    """The plain values that `parse` turns back into `value`. A live object stands as its class's name."""
    if isinstance(value, Config):
        fields = {}
        for field in dataclasses.fields(value):
            plain = dump(getattr(value, field.name), redacted=redacted)
            fields[field.name] = redact_field(value, field, plain) if redacted else plain
        return {value.tag: fields} if isinstance(value, Member) else fields
    if isinstance(value, Mapping):
        return {str(key): dump(item, redacted=redacted) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [dump(item, redacted=redacted) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if value is None or isinstance(value, str | int | float) else f"<{type(value).__name__}>"


dump_redacted = functools.partial(dump, redacted=True)
"""Without secrets, for whatever is stored, shown or sent."""


def redact_field(config: Config, field: dataclasses.Field[Any], plain: Any) -> Any:
    """A field is a secret by its name, or by being declared with `repr=False`."""
    if isinstance(getattr(config, field.name), Config):
        return plain  # it has rules of its own
    # Assay's own mappings, but for Spark's `conf`, are keyed by columns, which may have any name.
    by_keys = field.name == "conf" or not type(config).__module__.startswith("assay.")
    return redact_setting(plain, field.name if field.repr else "secret", by_keys=by_keys)


def hidden_keys(plain: object, path: str = "") -> Iterator[str]:
    """The dotted keys at which a redacted config lacks a secret."""
    if isinstance(plain, dict | list):
        for key, item in plain.items() if isinstance(plain, dict) else enumerate(plain):
            yield from hidden_keys(item, f"{path}.{key}" if path else str(key))
    elif isinstance(plain, str) and HIDDEN in plain:
        yield path


def quoted(value: object, name: str = "") -> str:
    """A setting's value in short, for a message. Secrets go first, since half of one would not be recognised."""
    return reprlib.repr(redact_setting(value, name, by_keys=True, remember=False))


def default_of(field: dataclasses.Field[Any]) -> object:
    """`dataclasses.MISSING` where the key is required."""
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


@functools.cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _reword(mistake: ErrorDetails, fields: Fields) -> InitErrorDetails:
    reworded = PydanticCustomError("reworded", "{message}", {"message": _message(mistake, fields)})
    return InitErrorDetails(type=reworded, loc=mistake["loc"], input=mistake["input"])


def _message(mistake: ErrorDetails, fields: Fields) -> str:
    value, keys = mistake["input"], [field.name for field in fields]
    last_key = next((part for part in reversed(mistake["loc"]) if isinstance(part, str)), "")
    found = f"a {type(value).__name__}" if hasattr(value, "columns") else quoted(value, last_key)
    match mistake["type"]:
        case "reworded":
            return mistake["msg"]
        case "value_error":
            return str(mistake["ctx"]["error"])
        case "unexpected_keyword_argument" | "invalid_key":
            key = mistake["loc"][-1]
            defaults = {field.name: _outline(field) for field in fields}
            if places := [path for path in _paths(defaults) if path.endswith(f".{key}")]:
                return f"unknown key. It belongs deeper, at {' or '.join(places)}."
            return f"unknown key. {suggest(key, keys)}"
        case "missing":
            return "this key is required. Add it."
        case "dataclass_type" | "dict_type":
            examples = f" Among its keys are {', '.join(keys[:3])}." if keys and not mistake["loc"] else ""
            return f"should be a mapping of keys to values, not {found}.{examples}"
        case "tuple_type" | "list_type":
            return f"should be a list, such as [a, b], not {found}."
        case _:
            return f"{mistake['msg'].removeprefix('Input ')}, not {found}."


def _outline(field: dataclasses.Field[Any]) -> object:
    """Its default. A required section has none, so its own keys stand for it."""
    if default_of(field) is dataclasses.MISSING and dataclasses.is_dataclass(field.type):
        return dict.fromkeys(each.name for each in dataclasses.fields(field.type))
    return dump(default_of(field))


def _paths(values: object) -> Iterator[str]:
    for key, value in values.items() if isinstance(values, dict) else ():
        yield key
        yield from (f"{key}.{path}" for path in _paths(value))


def _path(key: str, mistake: ErrorDetails) -> str:
    return ".".join(str(part) for part in (key, *mistake["loc"]) if part != "") or "top level"
