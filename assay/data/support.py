"""Where the logger didn't try an action. A learned policy keeps out of these gaps, and estimates allow for them."""

from dataclasses import dataclass

from assay.core.records import Record

CERTAIN = 0.999
"""A propensity above this proves that the other actions had next to no chance in that row."""


@dataclass(frozen=True)
class Condition(Record):
    input: int
    """A position in the preprocessed state."""
    threshold: float
    above: bool
    """Otherwise the input is at most the threshold."""


@dataclass(frozen=True)
class SupportGap(Record):
    conditions: list[Condition]
    """All of them hold in the gap. With none, it takes in every state."""
    actions: list[str]
