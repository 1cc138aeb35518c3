"""Episodes in a table that flags their ends and has no ids. They exist only while its rows are in their order."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from assay.audit.log import FALSE_ALARM
from assay.commands.init.profile import SampledColumn
from assay.core.arrays import Flags, Floats, Integers

_MOST_COLUMNS = 50


def shows_order(ends: Flags, columns: Sequence[SampledColumn]) -> bool:
    """Whether the table's first rows could not have been shuffled, or sorted by something else. `ends` is [N]."""
    if not ends[:-1].any() or ends.all():
        return False
    # In a shuffled table any row is as likely to be an end, so some episodes would be very short.
    lengths = np.diff(np.flatnonzero(ends), prepend=-1)
    if (1 - ends.mean()) ** ((lengths.min() - 1) * len(lengths)) < FALSE_ALARM:
        return True
    tested = columns[:_MOST_COLUMNS]
    return any(_carries_on(column, ends[:-1], -ndtri(FALSE_ALARM / len(tested))) for column in tested)


def _carries_on(column: SampledColumn, ends: Flags, least_score: float) -> bool:
    """A row is nearer to the next of its episode than to a random one, and than an end is to the row after it."""
    rank = np.searchsorted(np.sort(column.values), column.values) if column.is_number else column.codes

    def distance(one: Integers, other: Integers) -> Floats:
        return np.asarray(np.abs(one - other) if column.is_number else one != other, float)

    step, at_random = distance(rank[1:], rank[:-1]), distance(rank, np.random.default_rng(0).permutation(rank))
    within = step[~ends]
    return all(
        farther.mean() - within.mean() > least_score * at_random.std() * np.sqrt(1 / len(farther) + 1 / len(within))
        for farther in (at_random, step[ends])
    )
