"""A validator."""

from dataclasses import dataclass

from assay import PolicyOutput
from assay.validators import Check, ValidationContext, Validator


@dataclass(frozen=True, kw_only=True)
class EnoughEpisodes(Validator):
    """Passes where the test split is large enough for the team's own rules."""

    at_least: int = 100
    """Episodes in the test split."""

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        count = context.episodes.count
        found = f"The test split has {count:,} episodes"
        if count >= self.at_least:
            return Check(self.tag, True, f"{found}.")
        return Check(self.tag, False, f"{found}, fewer than {self.at_least:,}. Log more.")
