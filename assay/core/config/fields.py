"""Types for config fields. They are strict, since a lax number would accept `true`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo


def as_name(value: object) -> object:
    """`7`, `7.0` and `"7"` are one name, and YAML reads the first two as numbers."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


def resolve_location(value: object, info: ValidationInfo) -> object:
    """Make a path absolute, starting at the config file's folder. A URI stays one, also as in `dbfs:/mnt`."""
    if isinstance(value, str):
        value = re.sub(r"^([a-z][a-z0-9]+):/(?!/)", r"\1:///", value)
    if not isinstance(value, str | os.PathLike) or "://" in str(value):
        return value
    folder = (info.context or {}).get("folder") or Path.cwd()
    return os.path.abspath(Path(folder) / os.path.expanduser(value))


Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, Field(strict=True, ge=1)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[float, Field(strict=True, gt=0)]
NonNegative = Annotated[float, Field(strict=True, ge=0)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1)]
Name = Annotated[str, BeforeValidator(as_name)]
Location = Annotated[str, BeforeValidator(resolve_location)]


@dataclass(frozen=True)
class Tunable:
    """Marks a field that a sweep may set: `Annotated[Positive, Tunable(loguniform=(1e-4, 1e-2))]`.

    With a range, the field is part of its manager's default search space.
    """

    choice: tuple[Any, ...] | None = None
    uniform: tuple[float, float] | None = None
    loguniform: tuple[float, float] | None = None
    randint: tuple[int, int] | None = None
    shapes_network: bool = False
    """Weights can't be carried from one value to another, so population-based training leaves it alone."""
