"""One feature against its baseline. Seasons move features a long way, so these heuristics find only gross changes."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.data.columns import day_numbers
from assay.data.io.files import MISSING_WORDS
from assay.features.look_alikes import spelled_out
from assay.features.spec import present_values
from assay.serving.skew.baseline import Baseline, magnitudes_of

FEWEST_ROWS = 20
_GROSS_SHARE = 1 / 3
_GROSS_ODDS_RATIO = 50
_STANDARD_ERRORS = 4.5
_SPARSE = 0.6
"""A feature that training lacked more often than this may be absent for a season."""
_FAR = 8
_OTHER_UNIT = 30
_ALIKE = 3
"""A change of unit moves all deciles by one factor, give or take this. A season doesn't."""
_MANY_VALUES = 10
_YEAR = 365.25 * 86_400
_DATES = {
    "day numbers, such as 45717": (10_000, 73_051),
    "months without a separator, such as 202503": (190_001, 209_912),
    "dates without separators, such as 20250301": (19_000_101, 20_991_231),
}
_FINER_TIMES = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_AS_LOGGED = "Give it as the log did."


def of_numbers(values: Floats, baseline: Baseline) -> Iterator[str]:
    """Each finding follows the feature's name. The first is the likeliest cause."""
    yield from _of_absence(np.isnan(values), baseline)
    present = present_values(values)
    if _is_gross(infinite := np.isinf(present), 0):
        yield f"is infinite in {_share(infinite)}, and never was in training. Look for a division by 0."
    if not (baseline.magnitudes and len(present)):
        return
    least, _, median, _, most = baseline.magnitudes
    yield from _of_times(present, baseline.magnitudes)
    yield from _of_unit(present, baseline)
    if _is_gross(far := np.abs(present) > _FAR * most, 0.01):
        yield (
            f"is beyond {_FAR * most:.2g} in {_share(far)}, and seldom passed {most:g} in training. "
            f"Is it in another unit, or does a number stand for missing? {_AS_LOGGED}"
        )
    is_flag = baseline.distinct == 2 and baseline.zero > 0 and least == most == 1
    if is_flag and _is_gross(other := ~np.isin(present, (0, 1)), 0):
        yield f"is neither 0 nor 1 in {_share(other)}, and was a flag in training. {_AS_LOGGED}"
    shuns_zero = not baseline.zero and baseline.distinct > 3 * _MANY_VALUES and least > median / 10
    if shuns_zero and _is_gross(zero := present == 0, 0):
        yield f"is 0 in {_share(zero)}, and was never near 0 in training. Was it filled in? {_AS_LOGGED}"


def of_texts(values: NDArray[np.object_], baseline: Baseline, categories: Sequence[str]) -> Iterator[str]:
    """One new value in every row is no finding: a month or a campaign is that when it begins."""
    counts = Counter(values.tolist())
    unknown = counts.keys() - {"", *categories}
    blank = {"", *(text for text in unknown if text.lower() in map(str.lower, MISSING_WORDS))}
    yield from _of_absence(np.array([text in blank for text in values]), baseline)
    present = [text for text in values if text not in blank]
    new = {text: counts[text] / len(present) for text in sorted(unknown - blank, key=lambda text: -counts[text])}
    gone = [text for text in baseline.common if not counts[text]]
    if not new or baseline.unknown > _SPARSE:
        return
    example, is_new = next(iter(new)), np.array([text in new for text in present])
    if len(new) >= min(max(len(categories), 2), 3) and is_new.mean() > 0.9 and _is_gross(is_new, baseline.unknown):
        yield f"has values that training never saw in {_share(is_new)}, such as {example[:60]!a}. {_AS_LOGGED}"
    elif len(gone) == 1 and counts[example] >= FEWEST_ROWS and 2 / 3 < new[example] / baseline.common[gone[0]] < 3 / 2:
        yield (
            f"seems to have renamed a value. Of {spelled_out([example, gone[0]])}, the policy knows only the second, "
            f"and the table has only the first, about as often. {_AS_LOGGED}"
        )


def _of_absence(missing: Flags, baseline: Baseline) -> Iterator[str]:
    if baseline.missing <= _SPARSE and _is_gross(missing, baseline.missing):
        before = f"in {baseline.missing:.1%} of training's" if baseline.missing else "never was in training"
        yield f"is empty in {_share(missing)}, and {before}. Look at the join or the export that fills it."


def _of_times(present: Floats, magnitudes: list[float]) -> Iterator[str]:
    """Where training held recent times, a date in another form is no matter of chance, even in a single row."""
    least, _, median, _, most = magnitudes
    if median < 3 * _YEAR or most > 130 * _YEAR:
        return
    forms = {form: (first <= present) & (present <= last) for form, (first, last) in _DATES.items()}
    for form, factor in _FINER_TIMES.items():
        forms[form] = (present / factor > max(least - 10 * _YEAR, _YEAR)) & (present / factor < most + 10 * _YEAR)
    for form, fits in forms.items():
        if fits.mean() >= _GROSS_SHARE if least > 10 * _YEAR else _is_gross(fits, 0.1):
            yield f"looks like {form}, and like times in training. {day_numbers.REMEDY}"


def _of_unit(present: Floats, baseline: Baseline) -> Iterator[str]:
    """A feature that all of a day's rows share, such as the temperature, shows nothing of its unit."""
    sizes, before = np.abs(present[present != 0]), baseline.magnitudes
    if not (now := magnitudes_of(sizes)) or len(np.unique(sizes)) < min(_MANY_VALUES, (baseline.distinct + 1) // 2):
        return
    factors = np.log(now[1:-1]) - np.log(before[1:-1])  # of the first, fifth and ninth decile
    is_outside = not before[0] <= now[2] <= before[-1]
    if np.ptp(factors) <= np.log(_ALIKE) and np.abs(factors).min() >= np.log(_FAR if is_outside else _OTHER_UNIT):
        yield f"is typically {now[2]:.3g}, and was {before[2]:g} in training. Is it in another unit? {_AS_LOGGED}"


def _is_gross(marked: Flags, usual: float) -> bool:
    """Whether the marked rows are too many for a season, by the score test of a proportion (Wilson, 1927)."""
    odds = _GROSS_ODDS_RATIO * usual / (1 - usual)
    gross, rows = max(_GROSS_SHARE, odds / (1 + odds)), len(marked)
    return rows >= FEWEST_ROWS and bool(marked.mean() >= gross + _STANDARD_ERRORS * np.sqrt(gross * (1 - gross) / rows))


def _share(marked: Flags) -> str:
    return f"{marked.mean():.0%} of rows"
