"""What a check of the log is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.outcomes import FeedHealth, OutcomeCounts
from assay.core.wording import figure
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.features.normalization import split_vectors

Kind = Literal[
    "copies",
    "assigned_groups",
    "dependent_rows",
    "switchback",
    "chance_of_treatment",
    "rounded_propensities",
    "floored_propensities",
    "moved_split",
    "late_feature",
    "repeated_action",
    "sample_ratio_mismatch",
    "wrong_densities",
    "place_mismatch",
    "slate_ends_at_reward",
    "missing_actions",
    "no_overlap",
    "leak",
    "extreme_reward",
    "heavy_tail",
    "extreme_weight",
    "aggregated_rows",
    "outcome_feed",
    "early_outcomes",
    "reused_ids",
]

FALSE_ALARM = 0.001
"""Of each test on a sound log. Fewer than ten tests can block, so such a log is blocked less than once in 100."""
TRIFLE = 0.05
"""A fault in a smaller share of the rows widens the intervals. A larger one blocks."""

_EXAMPLES = 3


@dataclass(frozen=True, kw_only=True)
class Fault:
    kind: Kind
    message: str
    column: str | None = None
    blocks: bool = True
    share: float = 0.0
    """Of the rows that may be wrong, for the intervals to allow for."""
    weight_error: float = 0.0
    """The most by which any importance weight is wrong, as a share of it."""
    groups: Integers | None = None
    """[N]: rows with one value are not independent."""

    @property
    def name(self) -> str:
        return self.kind if self.column is None else f"{self.kind}:{self.column}"


@dataclass(frozen=True, kw_only=True)
class AuditedLog:
    """N rows of all three splits."""

    episodes: Episodes
    schema: LogSchema
    role_columns: Mapping[str, str]
    unsupported: Flags
    """[N, labels]: named actions that the logger is known not to have tried in such a state."""
    outcome_columns: Mapping[str, str] = field(default_factory=dict)
    """By lower-case name, the columns that the config says come of a decision, each with how it says so."""
    accepted: frozenset[str] = frozenset()
    """The names of findings that the config accepts. A check that meets one looks further."""
    needs_propensities: bool = True
    """False where the config allows a verdict without them."""
    outcomes: OutcomeCounts | None = None
    feed: FeedHealth | None = None
    """Both where the rewards were joined from a table of events."""
    reused_ids: float = 0.0
    """As in `LogSummary`."""

    def __len__(self) -> int:
        return len(self.episodes)

    @cached_property
    def features(self) -> dict[str, NDArray[Any]]:
        return features_of(self.episodes)

    @property
    def propensity(self) -> Floats | None:
        """[N], where they are probabilities."""
        return self.schema.action_space.logged_probability(self.episodes.propensity)

    @property
    def density(self) -> Floats | None:
        """[N], where the propensities are those of a continuous action."""
        return self.episodes.propensity if self.propensity is None else None

    @property
    def weight(self) -> Floats:
        """[N], with a mean of 1."""
        return self.episodes.row_weight

    def among_rows(self, chance: Floats) -> Floats:
        """[N]: the most that a `chance` among decisions can be among rows, since light ones were kept more often."""
        return np.minimum(chance * self.weight.max() / self.weight, 1)

    @property
    def label(self) -> Integers | None:
        """[N]: the logged action, where it means the same in every row, as a candidate's place in its list doesn't."""
        return self.episodes.action if self.schema.action_space.labels else None

    @property
    def time(self) -> NDArray[Any] | None:
        return time_of(self.episodes, self.role_columns)

    @property
    def unit(self) -> Integers:
        """[N]"""
        return self.episodes.unit[self.episodes.episode]

    def examples(self, rows: Flags | Integers) -> str:
        """As in ` (such as rows 3, 17 and 20)`; empty where the table's rows have no order."""
        if self.episodes.row_number is None or not len(numbers := np.sort(self.episodes.row_number[rows])):
            return ""
        *others, last = map(str, numbers[:_EXAMPLES])
        listed = f"rows {', '.join(others)} and {last}" if others else f"row {last}"
        return f" ({'such as ' * (len(numbers) > _EXAMPLES)}{listed})"


def features_of(episodes: Episodes) -> dict[str, NDArray[Any]]:
    """[N] each: floats with NaN for missing, or text with ""."""
    states = episodes.states.take(slice(len(episodes)))
    return split_vectors(states.numeric) | states.categorical


def time_of(episodes: Episodes, role_columns: Mapping[str, str]) -> NDArray[Any] | None:
    return episodes.columns.get(role_columns.get("timestamp", ""), episodes.decision_time)


def written_time(time: Any) -> str:
    """A value of the timestamp's column, as a date where it is one."""
    if not isinstance(time, np.datetime64) and 1e8 < time < 1e10:
        time = np.datetime64(int(time), "s")
    return str(time.astype("datetime64[D]")) if isinstance(time, np.datetime64) else figure(float(time), within=1)


def row_hashes(*columns: NDArray[Any] | None) -> Integers:
    """[N]: equal where all the columns are."""
    frame = pd.DataFrame(dict(enumerate(column for column in columns if column is not None)), copy=False)
    return np.asarray(pd.util.hash_pandas_object(frame, index=False)).view(np.int64)


def codes(values: NDArray[Any]) -> Integers:
    """[N], counted from 0."""
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])
