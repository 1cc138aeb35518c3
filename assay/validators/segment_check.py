"""A lift on the whole must not hide harm to a group."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from assay.core.arrays import Flags
from assay.core.config.fields import Name, NonNegative
from assay.core.errors import ConfigError
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import figure, with_interval
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.data.spec import Names
from assay.features.personal import identifies_people
from assay.features.spec import present_values
from assay.validators.base import ROWS_TO_CHECK, Confidence, LogContext, ValidationContext, Validator, column_of
from assay.validators.segments import segment_by_condition, segments_by_value

MOST_LISTED = 6


@dataclass(frozen=True, kw_only=True)
class SegmentCheck(Validator):
    """Refuses where the log shows that the policy harms a segment. An episode counts by its first row.

    Harm is measured against the action or rule that `PolicyImprovement.baseline` names, or else the logging policy.
    """

    columns: Names = ()
    """Each value of these columns is a segment. A column of many numbers is cut into quarters."""
    segments: dict[Name, str] = field(default_factory=dict)
    """Further segments by name, each a SQL condition over a row's columns."""
    margin: NonNegative = 0.0
    """A loss of up to this much, in the value's units, is no harm."""
    confidence: Confidence = 0.95
    """For all segments together: each interval is widened for their number, by Bonferroni's rule."""

    def check(self) -> None:
        if not self.columns and not self.segments:
            raise ValueError("names no segment. Give columns, as in [country], or segments, as in {big: basket > 50}.")
        self.required_columns()  # refuses a condition that is no SQL

    def required_columns(self) -> tuple[str, ...]:
        from assay.data.columns.expressions import columns_in  # a config without SQL needs no parser

        used = (column for name, sql in self.segments.items() for column in columns_in(sql, _key(name)))
        return tuple(sorted({*self.columns, *used}))

    def check_fits(self, log: PreparedLog) -> None:
        episodes = log.whole.load(ROWS_TO_CHECK)
        self.members(episodes)
        for name in sorted({*self.required_columns()} & {*(episodes.places.columns if episodes.places else ())}):
            raise ConfigError(f"SegmentCheck: '{name}' differs within slates, which are judged whole. Name another.")
        for name in self.columns:
            if identifies_people(name, present_values(column_of(episodes, name))):
                raise ConfigError(
                    f"SegmentCheck.columns: '{name}' seems to identify people, and a segment's name is published. "
                    "Give the groups that you mean as conditions, under segments."
                )

    def members(self, episodes: Episodes) -> dict[str, Flags]:
        """By segment, the episodes [E] that start in it."""
        columns = {name: column_of(episodes, name)[episodes.first_row] for name in self.required_columns()}
        members: dict[str, Flags] = {}
        for name in self.columns:
            by_value = segments_by_value(name, columns[name])
            members |= {segment: among for segment, among in by_value.items() if np.any(among & episodes.is_start)}
        for name, condition in self.segments.items():
            members[name] = segment_by_condition(condition, columns, _key(name))
        return members

    def sure_refusal(self, context: LogContext) -> str | None:
        members = self.members(context.episodes)
        return _empty_segments(members, context.episodes, context.setup.log.schema.noun) if context.holds_all else None

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        members = self.members(context.episodes)
        if reason := _empty_segments(members, context.episodes, context.setup.log.schema.noun):
            return Check(self.tag, False, reason)

        confidence = 1 - (1 - self.confidence) / len(members)
        compare = partial(context.evaluator.compare, context.policy, context.baseline.policy)
        comparisons = {name: compare(among=among) for name, among in members.items()}
        lifts = {name: found.lift(confidence) for name, found in comparisons.items()}
        harmed = [name for name, lift in lifts.items() if lift.upper < -self.margin]
        found = f"Against {context.baseline.name}, the log" if context.baseline.policy else "The log"
        found += f" shows harm of more than {figure(self.margin)}" if self.margin else " shows harm"
        if harmed:
            harms = "; ".join(f"in '{name}' the lift is {with_interval(lifts[name], confidence)}" for name in harmed)
            return Check(self.tag, False, f"{found} to {len(harmed)} of {len(lifts)} segments: {harms}.", lifts)
        unsure = [name for name, lift in lifts.items() if comparisons[name].doubts or lift.lower < -self.margin]
        caveat = f" It cannot rule harm out for {_listed(unsure)}." if unsure else ""
        return Check(self.tag, True, f"{found} to none of {len(lifts)} segments.{caveat}", lifts)


def _empty_segments(members: dict[str, Flags], episodes: Episodes, noun: str) -> str | None:
    empty = [name for name, among in members.items() if not np.any(among & episodes.is_start)]
    return f"No judged {noun} falls in {_listed(empty)}. Correct the condition, or log more {noun}s." if empty else None


def _key(segment: str) -> str:
    return f"SegmentCheck.segments.{segment}"


def _listed(names: list[str]) -> str:
    rest = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(f"'{name}'" for name in names[:MOST_LISTED]) + rest
