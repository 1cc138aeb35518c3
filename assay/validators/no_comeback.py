"""Retraining must not undo a rollback.

The rows that made a rolled-back version look good are still in the log, so the next candidate is likely to be the same
policy under a new number.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import DataError
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.registry.version import Version
from assay.serving.load import load_policy
from assay.validators.base import ValidationContext, Validator

NEAR = 0.25
"""A candidate repeats a version if it is within this share of that version's distance from the live one."""


@dataclass(frozen=True, kw_only=True)
class NoComeback(Validator):
    """Added after a rollback, and never named in a config."""

    live: Version
    withdrawn: Mapping[int, Path]
    """The policy file of each version that was rolled back."""
    withdrawn_damaged: frozenset[int]
    """Those that were damaged when they were rolled back, which may have been the reason."""

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        states, schema = context.episodes.representative_states(), context.setup.log.schema
        candidate, live = context.policy(states), load_policy(self.live.policy_path).for_log(schema)(states)
        distance = schema.action_space.distance
        for number, path in self.withdrawn.items():
            try:
                policy = load_policy(path)
            except DataError:
                if number in self.withdrawn_damaged:
                    continue
                reason = (
                    f"Version {number} was rolled back and has been damaged since, so this may be the same policy. "
                    f"Restore {path} from a copy, or remove its folder to forget that version."
                )
                return Check(self.tag, False, reason)
            try:
                withdrawn = policy.for_log(schema)(states)
            except DataError:
                continue  # it doesn't run on today's features and actions, so the candidate is another policy
            if distance(candidate, withdrawn).sum() < NEAR * distance(live, withdrawn).sum():
                reason = (
                    f"The policy decides almost as version {number} does, which was rolled back. "
                    f"Fix what was wrong with it or, if nothing was: assay models promote CONFIG {number}"
                )
                return Check(self.tag, False, reason)
        return Check(self.tag, True, "The policy repeats no version that was rolled back.")
