"""What a comparison of two policies found."""

from dataclasses import dataclass
from typing import Literal

from assay.core.records import Record
from assay.core.results.audit import Finding
from assay.core.results.evaluation import Interval
from assay.core.results.explanation import Group
from assay.core.wording import counted, percent, with_interval

OTHER_CHOICE = "another choice"
"""The one kind of change, where actions have no names."""


@dataclass(frozen=True, kw_only=True)
class DecisionChanges(Record):
    """How the second policy decides otherwise than the first."""

    share: float
    """Of the decisions. For continuous actions, of those that move by more than a twentieth of the logged range."""
    kinds: dict[str, float]
    """The share of each kind of change, as in `email -> call`, largest first."""
    groups: list[Group]
    """Whose decisions change: the leaves of a shallow tree, so approximately."""

    @property
    def text(self) -> str:
        if not self.share:
            return "No decision changes."
        lines = [f"{percent(self.share)} of the decisions change" + _listed(self.kinds)]
        for group in self.groups:
            changed = sum(group.actions.values())
            lines.append(
                f"  If {' and '.join(group.conditions)} ({percent(group.share)} of decisions), "
                f"{percent(changed)} change{_listed(group.actions)}"
            )
        return "\n".join(lines)


@dataclass(frozen=True, kw_only=True, repr=False)
class PairedDifference(Record):
    """Two policies on the same rows, which neither learned from."""

    names: list[str]
    """Of `a` and `b`."""
    values: list[Interval]
    """Of `a` and `b`, on those rows."""
    difference: Interval
    """The value of `b` less that of `a`. Noise that both share on a row cancels."""
    confidence: float
    """Of the intervals."""
    better: Literal["a", "b"] | None
    """None where the interval holds 0, or there are `doubts`."""
    episodes: int
    """How many compare them."""
    noun: str
    """What those are: decisions, episodes or slates."""
    decisions: DecisionChanges
    """Whose decisions differ."""
    doubts: list[str]
    """Why the log cannot tell, whatever the interval."""
    warnings: list[str]
    """What the figures assume, or leave out."""
    audit: list[Finding]
    """What the audit of the log found."""

    @property
    def text(self) -> str:
        a, b = self.names
        verdict = {"a": f"{a} is better", "b": f"{b} is better", None: "cannot tell which is better"}[self.better]
        return "\n".join(
            [
                f"On {counted(self.episodes, self.noun)} that neither learned from: {verdict}.",
                *(
                    f"  Value of {name}: {with_interval(value, self.confidence)}"
                    for name, value in zip(self.names, self.values, strict=True)
                ),
                f"  Difference, {b} less {a}: {with_interval(self.difference, self.confidence)}",
                *self.doubts,
                *(f"Warning: {warning}" for warning in self.warnings),
                self.decisions.text,
            ]
        )

    def __repr__(self) -> str:
        return self.text


def _listed(kinds: dict[str, float]) -> str:
    """The three largest, where they tell more than their sum."""
    shown = [(name, share) for name, share in kinds.items() if share >= sum(kinds.values()) / 10][:3]
    if not shown or shown[0][0] == OTHER_CHOICE:
        return "."
    if shown[0][1] > 0.99 * sum(kinds.values()):
        return f": {shown[0][0]}."
    return f": {', '.join(f'{name} ({percent(share)})' for name, share in shown)}."
