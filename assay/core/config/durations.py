"""Spans of time, as a config writes them."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator

from assay.core.config.fields import Name

_SECONDS = {"w": 7 * 86_400, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,6}(?:\.\d+)?)\s*([wdhms])\s*"
_LONGEST = timedelta(days=100 * 365)


def duration(text: str) -> timedelta:
    """`28d`, `1d12h` and the like. A day is 24 hours."""
    if not re.fullmatch(f"0|(?:{_AMOUNT})+", text):
        raise ValueError(
            f"should be a number and a unit (w, d, h, m for minutes, s), as in 28d or 1d12h, not '{text}'."
        )
    span = timedelta(seconds=sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_AMOUNT, text)))
    if span > _LONGEST:
        raise ValueError(f"should be at most 100 years, not '{text}'.")
    return span


def _check_duration(text: str) -> str:
    duration(text)
    return text


Duration = Annotated[Name, AfterValidator(_check_duration)]
