"""What a method found that is solved from the log's rows: a tree, or the comparison of several models."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from assay.core.records import Record


@dataclass(frozen=True, kw_only=True)
class Split(Record):
    """A test of one raw feature. A missing value fails every test."""

    feature: str
    """An element of the vector `v` is `v[0]`, `v[1]` and so on."""
    kind: Literal["number", "flag", "time", "text"]
    test: Literal["<=", ">", "in", "given"]
    numbers: list[float] = field(default_factory=list)
    """The threshold, or for `in` the values. A time is in seconds since 1970."""
    texts: list[str] = field(default_factory=list)
    saw_missing: bool = False
    """Whether any row that reached it in training lacked the value."""


@dataclass(frozen=True, kw_only=True)
class Tree(Record):
    """A leaf, or with a `split` a node and all below it."""

    action: str
    """The best for all its rows together."""
    scores: list[float]
    """Each action's mean score on those rows."""
    rows: int
    share: float
    """Of all decisions."""
    split: Split | None = None
    branches: list["Tree"] = field(default_factory=list)
    """For the rows that pass the split's test, and for the others."""

    def leaves(self) -> Iterator["Tree"]:
        if not self.branches:
            yield self
        for branch in self.branches:
            yield from branch.leaves()


@dataclass(frozen=True, kw_only=True)
class Candidate(Record):
    """A model of what differs between actions, on training rows that it didn't learn from."""

    name: str
    gain: float
    """The share of the constant's R-loss that it removes."""
    standard_error: float
    """Of its difference from the candidate with the highest gain."""
    weights: dict[str, float]
    """What multiplies each of its models."""
    is_chosen: bool


@dataclass(frozen=True, kw_only=True)
class Solution(Record):
    """What a method found that has no epochs: a tree, a rule or a comparison of models."""

    rows: int
    """That it was learned from."""
    tree: Tree | None = None
    price: float = 0.0
    """Under a budget: the tree's scores are gains less this times the costs."""
    rule: str | None = None
    """A user's own SQL, as it was written."""
    comparison: list[Candidate] = field(default_factory=list)
    """The simplest first."""
    why_no_network: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def chosen(self) -> str | None:
        return next((each.name for each in self.comparison if each.is_chosen), None)
