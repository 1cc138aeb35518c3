"""Numbers as they stand in sentences for a person."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assay.core.results.evaluation import Interval


def figure(value: float, within: float = 0.0) -> str:
    """Three significant digits, or more where that is too few to show a difference of `within`."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    if not 1e-6 <= abs(value) < 1e12:
        return f"{value:.3g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    if abs(value) * 1e-6 < within < math.inf:
        decimals = max(decimals, -math.floor(math.log10(within)))
    text = f"{value:,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if float(text.replace(",", "")) == value and "." in text else text


def counted(count: int, noun: str) -> str:
    """As in `1 row` and `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """As in `95%` and `12.3%`. A share near 1 keeps the digits that set it apart: `99.98%`."""
    return f"{figure(round(100 * share, 9), within=100 * (1 - share))}%"


def span(interval: "Interval") -> str:
    """As in `0.66 to 1.1`."""
    width = interval.upper - interval.lower
    return f"{figure(interval.lower, width)} to {figure(interval.upper, width)}"


def with_interval(interval: "Interval", confidence: float) -> str:
    """As in `0.88 (95% interval 0.66 to 1.1)`."""
    value = figure(interval.value, interval.upper - interval.lower)
    return f"{value} ({percent(confidence)} interval {span(interval)})"
