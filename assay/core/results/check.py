"""What `assay check` found."""

from dataclasses import dataclass, field

from assay.core.records import Record
from assay.core.results.audit import Finding
from assay.core.results.outcomes import OutcomeCounts
from assay.core.results.validation import Check


@dataclass(frozen=True)
class SplitSize(Record):
    rows: int
    episodes: int


@dataclass(frozen=True)
class CheckedFeature(Record):
    feature_type: str
    missing: float
    """The share of the train split's rows."""
    categories: int | None
    """Those of an ENUM that get an input or a slot of their own."""


@dataclass(frozen=True, kw_only=True)
class CheckResult(Record):
    rows: int
    episodes: int
    terminals: int
    """Episodes that ended."""
    decisions: float | None = None
    """How many the rows stand for, where they have sample weights."""
    kind: str
    actions: list[str]
    action_counts: dict[str, int]
    propensity_low: float | None
    propensity_high: float | None
    logged_value: float | None
    splits: dict[str, SplitSize]
    features: dict[str, CheckedFeature]
    smallest_lift: float | None
    """About the least that the test split could show."""
    warnings: list[str]
    audit: list[Finding]
    outcomes: OutcomeCounts | None = None
    cross_fit_folds: int | None = None
    """Where every row judges. `splits` are then the first fold's."""
    refusals: list[Check] = field(default_factory=list)
    """The validators that would say no, whatever a run learned."""
