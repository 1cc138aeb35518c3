"""What `assay serve` decides by, beside the live version."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, PlainValidator, ValidationError

from assay.core.config.base import Config, adapter
from assay.core.config.fields import Name, Number
from assay.data.traffic_split import Shares, as_split

Ranges = dict[str, tuple[float, float]]
Fallback = Shares | Ranges | Literal["uniform"]


def _as_fallback(value: object) -> object:
    if not (isinstance(value, Mapping) and any(isinstance(each, list | tuple) for each in value.values())):
        return as_split(value)
    try:
        ranges: Ranges = adapter(dict[Name, tuple[Number, Number]]).validate_python(value)
    except ValidationError:
        raise ValueError("should give each number of a continuous action a range, as in {price: [5, 15]}.") from None
    for name, (low, high) in ranges.items():
        if not 0 < high - low < float("inf"):
            raise ValueError(f"the range of '{name}' must rise from one finite number to another, so as to explore.")
    return ranges


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Config):
    """How `assay serve` and `assay.Decider` decide."""

    fallback: Annotated[Fallback, PlainValidator(_as_fallback, json_schema_input_type=Fallback)] | None = None
    """Decides while no version is live: each action's share; `uniform`, over a request's `allowed` or `candidates`;
    or for a continuous action the range of a uniform draw, as in `{price: [5, 15]}`."""
    holdback: Annotated[float, Field(strict=True, ge=0, lt=1)] = 0.0
    """The share of decisions that stays on `fallback` while a version is live. For episodes, of units."""
    max_request_bytes: Annotated[int, Field(strict=True, ge=1024)] = 2**20
    """A larger body gets status 413."""

    def check(self) -> None:
        if self.holdback and self.fallback is None:
            raise ValueError("holdback keeps a share of the traffic on fallback, so give that too.")
