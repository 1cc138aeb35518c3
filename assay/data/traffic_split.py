"""An experiment's traffic split, as a config states it in place of a column of propensities."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import PlainValidator

from assay.core.config.base import adapter
from assay.core.config.fields import Name

KEY = "input_table_spec.traffic_split"
_ROUNDING, _MOST_ROUNDING = 0.005, 0.02
"""Of one share, as in 0.33 for a third, and of all together."""

Shares = dict[str, float]


def as_split(value: object) -> object:
    if value == "uniform":
        return value
    if not isinstance(value, Mapping) or not value:
        raise ValueError("should be `uniform`, or each action's share, as in {control: 0.5, offer: 0.5}.")
    shares = {
        adapter(Name).validate_python("" if name is None else name): _as_share(name, share)
        for name, share in value.items()
    }
    if len(shares) < len(value):
        raise ValueError("names an action twice. Keep one.")
    total, slack = sum(shares.values()), min(_ROUNDING * len(shares), _MOST_ROUNDING) + 1e-9
    if all(abs(total / whole - 1) > slack for whole in (1, 100)):
        raise ValueError(f"the shares add up to {total:g}. List every action, so that they add up to 1 or to 100.")
    return shares


def _as_share(name: object, share: object) -> float:
    if isinstance(share, str) and (written := re.fullmatch(r"(\d+\.?\d*) ?%", share)):
        return float(written[1]) / 100
    if isinstance(share, str) and (written := re.fullmatch(r"(\d+) ?/ ?([1-9]\d*)", share)):
        return int(written[1]) / int(written[2])
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share < math.inf:
        raise ValueError(f"the share of {name!r} should be a number such as 0.25, 25% or 1/4, not {share!r}.")
    return float(share)


TrafficSplit = Annotated[
    Shares | Literal["uniform"], PlainValidator(as_split, json_schema_input_type=Shares | Literal["uniform"])
]
