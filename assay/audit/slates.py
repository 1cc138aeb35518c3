"""The checks of a log of slates below its top place. Every other check sees a slate as the choice of its top item.

If the propensities are right, `1{item at the place} / propensity - 1` has mean 0 at each place: for any candidate with
its chance at that place, and for any that is still left with its chance given the items above.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from assay.audit.log import FALSE_ALARM, TRIFLE, AuditedLog, Fault
from assay.audit.residuals import Scan
from assay.core.arrays import Flags, Floats, Integers
from assay.core.wording import percent
from assay.data.slates.places import Places
from assay.data.support import CERTAIN
from assay.policy.blocks import by_block
from assay.policy.items import item_states
from assay.policy.states import States

_ITEMS_TESTED = 8
_LAST_DIGIT = 0.01
_MEANINGS = {
    "position_probability": "the chance of that item at that place, whatever lies above it",
    "action_probability": "the chance of that item given those above it",
}
_LEAST_ENDINGS = 20
_SELDOM = 1 / 3


def by_top_item(log: AuditedLog) -> AuditedLog:
    """A log of slates as one of single items, each with its slate's reward. Any other log stays as it is."""
    if (places := log.episodes.places) is None:
        return log
    top = np.arange(len(log)), places.filled.argmax(1)
    episodes = replace(log.episodes, action=places.action[top], propensity=places.propensity[top])
    return replace(log, episodes=episodes, schema=replace(log.schema, kind="items"))


def check_places(log: AuditedLog, unit: Integers) -> Iterator[Fault]:
    """Of a log `by_top_item`. At most one finding that isn't accepted. `unit` [N] clusters the errors."""
    if (places := log.episodes.places) is None:
        return
    chances = {"position_probability": places.at_place, "action_probability": places.given_above}
    found = (_mismatch(log, places, role, own, unit) for role, own in chances.items() if own is not None)
    for fault in filter(None, found):
        yield fault
        if fault.name not in log.accepted:
            return


def check_lengths(log: AuditedLog) -> Iterator[Fault]:
    """A log of what was seen, rather than of what was chosen, stops where the reader did."""
    places, slates = log.episodes.places, log.schema.slates
    if places is None or places.reward is None or not (slates and slates.lengths_vary):
        return
    could_go_on = places.filled[:, :-1] & (np.arange(1, slates.size) < log.episodes.states.option_counts[:, None])
    rewarded, goes_on = could_go_on & (places.reward[:, :-1] != 0), places.filled[:, 1:]
    usual = (goes_on & ~rewarded).sum(0) / (could_go_on & ~rewarded).sum(0).clip(min=1)
    due, seen = float(rewarded.sum(0) @ usual), int((rewarded & goes_on).sum())
    if due >= _LEAST_ENDINGS and seen < _SELDOM * due:
        yield Fault(
            kind="slate_ends_at_reward",
            message=(
                f"Slates end where they are rewarded{log.examples((rewarded & ~goes_on).any(1))}: {seen:,} go on below "
                f"a reward, where about {due:,.0f} would by chance. So the log holds only what was seen, or a slate's "
                "one reward stands on its last row. Log every place that was filled, with 0 where nothing was earned; "
                "write a slate's reward on all its rows."
            ),
        )


def _mismatch(log: AuditedLog, places: Places, role: str, chance: Floats, unit: Integers) -> Fault | None:
    is_given_above = role == "action_probability"
    states, size = item_states(log.episodes.states), chance.shape[1]
    shown = np.where(places.filled, states.candidates_at(places.action.clip(min=0)), -1)
    items = np.argsort(-np.bincount(shown[places.filled]), kind="stable")[:_ITEMS_TESTED]
    offered: Flags = by_block(lambda _, some: _offers(some, items), states)  # [N, T]
    least_score, worst = -ndtri(FALSE_ALARM / (2 * size * (1 + len(items)))), None
    for place in range(size):
        left = (states.option_counts - place * is_given_above).clip(min=1)
        relative = chance[:, place] * left
        drawn = places.filled[:, place] & (relative >= 1 - CERTAIN) & (chance[:, place] <= CERTAIN)
        if not drawn.any():
            continue
        could = offered & ~(is_given_above & (shown[:, :place, None] == items).any(1))
        single = (shown[:, place, None] == items) / chance[:, place, None] - could * (1 + _LAST_DIGIT)
        pooled = 1 / relative - 1
        counted = (drawn * log.weight)[:, None]
        excess = Scan(np.c_[pooled - _LAST_DIGIT, single / left[:, None]] * counted, unit)
        scores = np.r_[
            Scan(-excess.values, unit).deficits(), Scan((pooled[:, None] + _LAST_DIGIT) * counted, unit).deficits()
        ]
        if scores.max() > least_score and (worst is None or scores.max() > worst[0]):
            total, error = excess.totals(drawn)
            column = int(scores.argmax()) % (1 + len(items))  # a deficit is the first column's
            share = (abs(total[column]) + 2 * error[column]) / counted.sum()
            due = counted[:, 0] @ (could[:, column - 1] / left) if column else counted.sum()
            item = str(states.catalogue.ids[items[column - 1]]) if column else None
            worst = scores.max(), place, item, float(total[column] / due), float(share)
    return worst and _fault(log, places, role, *worst[1:])


def _offers(states: States, items: Integers) -> Flags:
    return np.asarray(((item_states(states).item_rows[:, :, None] == items) & states.allowed[:, :, None]).any(1))


def _fault(log: AuditedLog, places: Places, role: str, place: int, item: str | None, gap: float, share: float) -> Fault:
    assert log.schema.slates is not None
    subject = f"{item[:80]!r} was" if item else "the logged items were"
    finding = (
        f"The propensities don't match what happened: at position {log.schema.slates.positions[place]}, {subject} "
        f"shown {percent(round(abs(gap), 3))} {'more' if gap > 0 else 'less'} often than {role} implies. "
        f"It must be {_MEANINGS[role]}."
    )
    both = places.at_place is not None and places.given_above is not None
    if both and np.allclose(np.asarray(places.at_place), np.asarray(places.given_above)):
        cause = "Both roles hold the same chances. Name a column only in the role that it has."
    elif gap < 0:
        cause = "Either it holds another chance, or some candidates had none there: list only those that had."
        return Fault(kind="missing_actions", column=role, message=f"{finding} {cause}", blocks=False)
    else:
        cause = "Either it holds another chance, or a rule pinned or moved items after the draw. Log the final chances."
    return Fault(
        kind="place_mismatch", column=role, message=f"{finding} {cause}", blocks=share > TRIFLE, share=min(share, 1.0)
    )
