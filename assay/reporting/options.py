"""What turns a lift into money a month."""

from dataclasses import dataclass

from assay.core.config.base import Config
from assay.core.config.fields import Name, Positive


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Config):
    """How `report.html` states the lift. It changes no estimate and no verdict."""

    unit: Name | None = None
    """What the reward is counted in, such as `EUR` or `$`."""
    monthly_volume: Positive | None = None
    """Decisions a month or, for a model of episodes, episodes a month."""
    reward_worth: Positive = 1.0
    """What a reward of 1 is worth in `unit`, such as the margin of a sale."""

    def check(self) -> None:
        if self.reward_worth != 1 and not self.unit:
            raise ValueError("reward_worth has no effect without unit. Give that, as in {unit: EUR}, or remove it.")
