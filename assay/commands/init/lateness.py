"""Signs that a column came after the decision: that it is a post-treatment variable.

That a column goes with the action shows no direction: the logger may have gone by it, and then leaving it out would
hide the confounding. So a column is left out only on a further sign, from the reward, its name or its place.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc

from assay.audit.log import FALSE_ALARM, codes
from assay.audit.residuals import bins_of
from assay.commands.init import names
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.roles import ProposedRoles
from assay.core.arrays import Flags, Floats, Integers

_BINS = 8


class Lateness:
    def __init__(self, profile: Profile, roles: ProposedRoles) -> None:
        self._roles, self._columns = roles, profile.columns
        self._labels, self._reward = roles.commands.action_labels(roles.action_codes), roles.single["reward"]
        place, taken = self._columns.index(roles.action[0]), set(roles.taken)
        self._before = [column for column in self._columns[:place] if column not in taken]
        after = [column for column in self._columns[place:] if column not in taken]
        # A place counts only in a table that goes from what was known, over what was done, to what came of it.
        unnamed = sum(not names.is_outcome(column.name) for column in after)
        in_order = self._columns.index(self._reward) > place and unnamed <= len(self._before)
        self._standing_late = set(after) if in_order else set()
        # Keeping rows for their reward links the action to all that predicts the reward. Thinning by weight undoes it.
        weight = roles.single.get("sample_weight")
        chance = np.nan_to_num(weight.values) if weight else np.ones(len(self._reward.values))
        self._fair = np.random.default_rng(0).random(len(chance)) * chance.max() <= chance

    def evident(self, columns: Sequence[SampledColumn]) -> Iterator[tuple[SampledColumn, str]]:
        """Those that need no audit, or can have none since the log lacks propensities; each with its sign."""
        if self._labels is None or self._roles.episode_length > 1:
            return
        is_audited = "action_probability" in self._roles.single
        earlier = [column for column in self._before if column in columns]
        looks_drawn = not is_audited and not any(map(self._goes_with_action, earlier))
        for column in columns:
            if column.kind == "vector" or names.has_word(column.name, names.TRAITS):
                continue
            stands_late = column in self._standing_late
            is_moved = not is_audited and self._goes_with_action(column)
            if (stands_late or is_moved) and self._leads_to_reward(column):
                yield column, "no reward comes without it"
            elif is_moved and self.follows_reward(column):
                yield column, "it goes with the action only through the reward"
            elif is_moved and stands_late and looks_drawn:
                yield column, "it goes with the action, unlike the columns that stand before the action"

    def is_likely(self, column: SampledColumn) -> bool:
        """Of a column that is known to go with the action."""
        if names.has_word(column.name, names.TRAITS):
            return False
        is_activity = names.has_word(column.name, names.ACTIVITY) or names.is_outcome(column.name)
        return is_activity or column in self._standing_late

    def follows_reward(self, column: SampledColumn) -> bool:
        """Whether its link to the action is gone among rows of one reward, as where it counts the purchase itself."""
        if self._labels is None:
            return False
        strata = bins_of(self._reward.values, 4 * _BINS)
        commonest = strata == np.bincount(strata).argmax()
        # Where most rows earned nothing, those alone count: among the others a used offer may add to the column.
        within = [commonest] if commonest.mean() >= 0.5 else [strata == each for each in np.unique(strata)]
        (overall, _), (rest, chance) = self._link(column), self._link(column, within)
        return rest < overall / 4 and chance > FALSE_ALARM

    def _leads_to_reward(self, column: SampledColumn) -> bool:
        """As a visit leads to a purchase: it is set in every rewarded row, and far too often unset in the others."""
        if not self._reward.is_number:
            return False
        rewarded = np.nan_to_num(self._reward.values) != 0
        is_set = np.nan_to_num(column.values) != 0 if column.is_number else column.is_given
        if not rewarded.any() or not is_set[rewarded].all():
            return False
        return bool(is_set.mean() ** rewarded.sum() < FALSE_ALARM / len(self._columns))

    def _goes_with_action(self, column: SampledColumn) -> bool:
        return self._link(column)[1] < FALSE_ALARM / len(self._columns)

    def _link(self, column: SampledColumn, strata: Sequence[Flags] = ()) -> tuple[float, float]:
        """Pearson's chi-squared with the action, summed over strata: its excess for each row, and its p-value."""
        bins, action = bins_of(column.values, _BINS), bins_of(np.asarray(self._labels, object), _BINS)
        strata = [rows & self._fair for rows in strata if self._fair[rows].any()] or [self._fair]
        statistic, freedom = np.sum([_chi_squared(bins[rows], action[rows]) for rows in strata], axis=0)
        excess = (statistic - freedom) / sum(rows.sum() for rows in strata)
        return float(excess), float(chdtrc(freedom, statistic)) if freedom else 1.0


def contingency(first: Integers, second: Integers) -> tuple[Floats, Floats]:
    """The counts of each pair of codes, and those that independence would give. `scipy.stats` is slow to import."""
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return counts, np.outer(counts.sum(1), counts.sum(0)) / len(first)


def _chi_squared(first: Integers, second: Integers) -> tuple[float, int]:
    counts, expected = contingency(codes(first), codes(second))
    return float(((counts - expected) ** 2 / expected).sum()), (counts.shape[0] - 1) * (counts.shape[1] - 1)
