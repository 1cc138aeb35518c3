"""Objects for another process, with the classes that a running script or a notebook defines."""

import dataclasses
import inspect
import io
from contextlib import suppress
from typing import Any, get_type_hints

import cloudpickle


def pickled(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """cloudpickle copies such a class, and a dataclass's copy would be unfit to read the fields of."""

    def reducer_override(self, value: object) -> Any:
        if value is dataclasses.MISSING:  # a copy of it would pass for a default
            return getattr, (dataclasses, "MISSING")
        if isinstance(value, type) and value.__module__ == "__main__" and dataclasses.is_dataclass(value):
            _resolve_annotations(value)
        return super().reducer_override(value)


def _resolve_annotations(kind: Any) -> None:
    """Postponed ones are names in the script, which the other process doesn't have."""
    with suppress(NameError):  # it could not be checked in this process either
        hints, own = get_type_hints(kind, include_extras=True), inspect.get_annotations(kind)
        kind.__annotations__ = {name: hints[name] for name in own}
        for name in own.keys() & kind.__dataclass_fields__.keys():
            kind.__dataclass_fields__[name].type = hints[name]
