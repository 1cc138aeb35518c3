"""Which estimate of a ranking's value the verdict rests on, and what that assumes of how people read a page."""

from collections.abc import Collection

from assay.data.schema import SlateSchema
from assay.evaluation.primary import Primary
from assay.evaluation.slates.estimators import CASCADE, CORRECTED, INDEPENDENT, PSEUDO_INVERSE

LEAST_REWARDED = 100
"""Slates in effect, at every place, from which the cascade estimate is precise enough to count."""

_ASSUMPTIONS = {
    INDEPENDENT: "an item earns the same at its place whatever else the page shows",
    CORRECTED: "people read from the top down, and that items change what those below earn only by what they earn",
    CASCADE: "people read from the top down, so that no item changes what those above it earn",
    PSEUDO_INVERSE: "a slate's reward is a sum of what each item adds at its place, whatever else the page shows",
}


def one_by_one(offered: Collection[str]) -> str:
    """The estimator that weighs each place by itself. `CORRECTED` is offered only where the log calls for it."""
    return CORRECTED if CORRECTED in offered else INDEPENDENT


def choose_estimator(
    offered: Collection[str], *, has_slate_ids: bool, cascade_is_precise: bool, cascade_disagrees: bool
) -> Primary:
    """The one that assumes least, unless the log is too thin for it. The rule never reads which is higher."""
    simpler = one_by_one(offered)
    shown = ", and it shows that rewards higher up change those below" * (simpler == CORRECTED)
    if PSEUDO_INVERSE in offered:
        name, why = PSEUDO_INVERSE, "Each slate has one reward"
    elif not has_slate_ids:
        name, why = simpler, "The log has no slate ids, so it is judged place by place, and values are per item"
    elif CASCADE not in offered:
        name, why = simpler, f"The log lacks each item's chance given those above it{shown}"
    elif INDEPENDENT not in offered:
        name, why = CASCADE, "The log has each item's chance only given those above it"
    elif cascade_disagrees:
        return Primary(CASCADE, "propensities", "The log contradicts the estimate that weighs each place by itself.")
    elif cascade_is_precise:
        name, why = CASCADE, "Enough logged slates agree with the policy from the top down"
    else:
        name, why = simpler, f"The log has too few slates that agree with the policy from the top down{shown}"
    return Primary(name, "propensities", f"{why}.", tuple({simpler, CASCADE}.intersection(offered) - {name}))


def assumptions(slates: SlateSchema) -> dict[str, str]:
    """By estimator, as the verdict says it."""
    length = ", and that a slate's length was settled before its items were" * slates.lengths_vary
    texts = {name: f"This assumes that {text}{length}." for name, text in _ASSUMPTIONS.items()}
    for name in (INDEPENDENT, PSEUDO_INVERSE) if slates.has_ids and slates.size > 1 else ():
        texts[name] += " The interval allows for readers who stop at their first reward."
    return texts
