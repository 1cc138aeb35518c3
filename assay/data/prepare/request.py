"""What a run asks of a table, beyond what its spec says."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from assay.core.config.resources import ResourceOptions
from assay.data.spec import RewardOptions
from assay.policy.action_spaces.base import ActionKind


@dataclass(frozen=True)
class Window:
    """The rows from `start` up to, and without, `end`. Both have a time zone; None is no limit."""

    start: datetime | None
    end: datetime
    """With `outcomes` it is also the present: no later event counts, and the last decisions before it wait."""


@dataclass(frozen=True)
class Request:
    kind: ActionKind | Callable[[list[ActionKind]], ActionKind]
    """What the manager wants, or its choice among what the table could hold: 6.0 and 8.0 fit two kinds."""
    gamma: float
    reward_options: RewardOptions = field(default_factory=RewardOptions)
    resources: ResourceOptions = field(default_factory=ResourceOptions)
    discount_by_time: bool = False
    """Raise gamma to the time between rows: by `timestamp` where there is one, or else by `sequence_number`."""
    time_unit: float = 1.0
    keep: tuple[str, ...] = ()
    """Further columns for `Episodes.columns`."""
    actions: tuple[str, ...] = ()
    """Names to include although the log may lack them."""
    most_places: int | None = None
    """Of a slate. The rows below are left out."""
    window: Window | None = None
    earlier_split_key: tuple[str, ...] = ()
    """The live version's `SplitRule.key`. Where features stand in for an id, new ones stay out, so the split holds."""
    earlier_actions: tuple[str, ...] = ()
    """Those of the live version and of a warm start. Booleans keep the spelling that servers know."""
