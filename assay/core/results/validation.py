"""The verdict."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from assay.core.records import Record
from assay.core.results.evaluation import Interval
from assay.core.wording import counted

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Check(Record):
    """One validator's answer."""

    name: str
    """The validator's tag."""
    passed: bool
    """False also where it could not judge."""
    reason: str
    """Plain sentences: what was found and, after a no, what to do."""
    figures: dict[str, Interval] = field(default_factory=dict)
    """The estimates behind the reason, by name."""


@dataclass(frozen=True)
class ValidationResult(Record):
    """The verdict."""

    should_publish: bool
    """Every check passed."""
    checks: list[Check]
    """One for each validator."""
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

    def __repr__(self) -> str:
        return f"<ValidationResult: {self.in_short}>"

    @property
    def in_short(self) -> str:
        if not self.should_publish:
            return f"refused by {', '.join(check.name for check in self.checks if not check.passed)}"
        count = sum(check.name != "NoValidation" for check in self.checks)
        return f"passed {counted(count, 'check')}" if count else "not validated"

    def to_frame(self) -> "pandas.DataFrame":
        """One row a check, with whether it `passed` and its `reason`."""
        import pandas

        return pandas.DataFrame(map(vars, self.checks), columns=["name", "passed", "reason"]).set_index("name")
