"""The verdict."""

from dataclasses import dataclass, field
from typing import Any

from assay.core.records import Record
from assay.core.results.evaluation import Interval


@dataclass(frozen=True)
class Check(Record):
    """One validator's answer."""

    name: str
    passed: bool
    reason: str
    """Plain sentences: what was found and, after a no, what to do."""
    figures: dict[str, Interval] = field(default_factory=dict)
    """The estimates behind the reason, by name."""


@dataclass(frozen=True)
class ValidationResult(Record):
    should_publish: bool
    checks: list[Check]
    rival: str | None = None
    """The `workflow_id` of the version that was live when the verdict was reached."""
    validators: list[dict[str, Any]] = field(default_factory=list)
    """Those that were asked, with their settings, as a config writes them."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each exported file that was judged, by its name in `output_paths`."""
    earlier_refusals: list[Check] = field(default_factory=list)
    """The checks that said no in earlier verdicts on this very policy."""
    is_attempt: bool = True
    """False for a refusal that was sure whatever the policy. That spends none of the error budget."""
    earlier_attempts: int = 0
    """Those that were made with this very policy, under other validators."""
