"""The column that says how many decisions a row stands for. A bare `weight` may as well be a parcel's."""

from collections.abc import Sequence

from assay.commands.init import names
from assay.commands.init.profile import Profile, SampledColumn

_MOST_RATES = 10
_MOST_MERGED_ROWS = 1_000_000


def find_weight(
    profile: Profile, free: Sequence[SampledColumn], action: SampledColumn, reward: SampledColumn
) -> SampledColumn | None:
    for column in names.WEIGHT.matches(free):
        if names.WEIGHT.is_sure(column):
            return column
        is_sound = column.is_number and column.is_given.all() and column.distinct > 1 and column.present.min() >= 0
        if is_sound and (_undoes_sampling(column, action, reward) or holds_counts(profile, column, reward)):
            return column
    return None


def holds_counts(profile: Profile, weight: SampledColumn, reward: SampledColumn) -> bool:
    """As after GROUP BY: no row repeats another, though many differ from another in nothing but their reward."""
    if not weight.is_whole or profile.rows > _MOST_MERGED_ROWS or reward.distinct > profile.rows / 2:
        return False
    cell = [column for column in profile.columns if column not in (weight, reward)]
    return profile.distinct(*cell, reward) == profile.rows and profile.distinct(*cell) <= 0.75 * profile.rows


def _undoes_sampling(column: SampledColumn, action: SampledColumn, reward: SampledColumn) -> bool:
    """It is 1 on the rows of some rewards, or of some actions, and more on the others."""
    if not names.has_word(column.name, ("weight", "weights", "wt", "w")):
        return False
    by_reward = reward.distinct < 0.9 * len(reward.values) and reward.settles(column)
    return column.distinct <= _MOST_RATES and column.present.min() == 1 and (by_reward or action.settles(column))
