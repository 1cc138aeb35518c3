"""A limit on how much changes at once."""

from dataclasses import dataclass

from assay.core.arrays import Floats, Rows
from assay.core.config.fields import Fraction
from assay.core.errors import ConfigError
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import percent
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.validators.base import ValidationContext, Validator

DEFAULT_TOLERANCE = 0.1


@dataclass(frozen=True, kw_only=True)
class ActionShift(Validator):
    """Passes where the policy would change no more than a share of the logged decisions."""

    max_share: Fraction = 0.5
    """The largest share of decisions that may change."""
    tolerance: Fraction = DEFAULT_TOLERANCE
    """A continuous action has changed where it moves by more than this share of its logged range."""

    def check_fits(self, log: PreparedLog) -> None:
        if self.tolerance != DEFAULT_TOLERANCE and log.schema.kind != "continuous":
            raise ConfigError(
                f"ActionShift.tolerance is for continuous actions, not {log.schema.kind} ones. Remove it."
            )

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        episodes = context.episodes
        share = episodes.mean(changed_decisions(context.policy, episodes, context.setup.log.schema, self.tolerance))
        found = f"The policy changes {percent(share)} of {len(episodes):,} logged decisions"
        if share <= self.max_share:
            return Check(self.tag, True, f"{found}, within the limit of {percent(self.max_share)}.")
        remedy = "Train with more caution, or raise max_share."
        return Check(self.tag, False, f"{found}, more than the limit of {percent(self.max_share)}. {remedy}")


def changed_decisions(
    policy: Policy, episodes: Episodes, schema: LogSchema, tolerance: float = DEFAULT_TOLERANCE
) -> Floats:
    """[N]: the chance that each logged decision has to change."""

    def changed(rows: Rows, states: States) -> Floats:
        propensity = None if episodes.propensity is None else episodes.propensity[rows]
        return schema.action_space.changed(policy(states), episodes.action[rows], propensity, tolerance)

    return by_block(changed, episodes.states.take(slice(len(episodes))))
