"""A bound on the mean cost of a decision: as a config states it, and as it applies to a log."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import PlainValidator

from assay.core.arrays import Floats, Integers
from assay.core.config.base import Config, adapter, quoted
from assay.core.config.fields import Fraction, Name, Number
from assay.core.errors import DataError
from assay.core.records import Record
from assay.core.wording import figure
from assay.data.episodes import Episodes

CONFIDENCE = 0.95
"""Of the interval by which the verdict checks a spend."""
_QUANTILE, _POWER_QUANTILE = 1.96, 1.645
"""Of the normal distribution: for that interval, and for passing the check 19 times in 20."""

_ByAction = dict[Name, Number]


def _as_costs(value: object) -> object:
    if isinstance(value, str) and value:
        return value
    if isinstance(value, Mapping) and value:
        return adapter(_ByAction).validate_python(value)
    raise ValueError(f"should be each action's cost, as in {{offer: 1}}, or a column's name, not {quoted(value)}.")


@dataclass(frozen=True, kw_only=True)
class Budget(Config):
    """A bound on the mean cost of a decision, exploration included."""

    costs: Annotated[_ByAction | str, PlainValidator(_as_costs, json_schema_input_type=dict[str, float] | str)]
    """Each action's cost, where one that is left out costs 0. Or the column that holds what each decision cost."""
    at_most: Number
    """The bound. With costs of 1, it is the share of decisions that may get those actions."""
    tolerance: Fraction = 0.1
    """The verdict must rule out a spend this far over, as a share of what the bound allows beyond the lowest cost.
    The policy aims under the bound, and the less is tolerated the further."""

    def check(self) -> None:
        if isinstance(self.costs, dict) and not any(self.costs.values()):
            raise ValueError("every cost is 0, so there is nothing to bound. Give an action a cost.")

    @property
    def column(self) -> str | None:
        return self.costs if isinstance(self.costs, str) else None


@dataclass(frozen=True, kw_only=True)
class LogBudget(Record):
    at_most: float
    tolerated: float
    """The spend that the verdict must rule out."""
    by_action: list[float]
    """In the schema's order. For a `column`, each action's mean in the train split."""
    column: str | None = None
    exploration: float
    least_spend: float
    """No policy that explores so, and keeps to the masks, spends less."""
    checked_rows: float
    """How many independent rows the verdict's estimate of a spend is worth."""

    def out_of_reach(self, least: float) -> str:
        exploring = f", with an exploration of {figure(self.exploration)}" if self.exploration else ""
        return (
            f"budget.at_most: no policy can keep {figure(self.at_most)}, since the cheapest actions that the log "
            f"allows and has tried cost {figure(least, least - self.at_most)} a decision{exploring}. "
            f"Raise it{', or lower serving_options.exploration' if self.exploration else ''}."
        )

    def logged(self, episodes: Episodes) -> Floats:
        """[N]: what each logged decision cost."""
        return logged_costs(episodes, self.column) if self.column else np.take(self.by_action, episodes.action)

    def unbiased(self, episodes: Episodes, predicted: Floats, rows: slice = slice(None)) -> Floats:
        """[n, A]: doubly robust costs, under which a policy's mean spend is right though the `predicted` are not."""
        if not self.column:
            return predicted
        taken, costs = (np.arange(len(predicted)), episodes.action[rows]), predicted.copy()
        costs[taken] += (self.logged(episodes)[rows] - predicted[taken]) / _chances(episodes)[rows]
        return costs

    def aim(self, spent: Floats, weight: Floats, unit: Integers | None = None) -> float:
        """What to spend on these rows, for a policy that costs about `spent` [N] in each.

        Their mean is off by chance, and so is the verdict's. So the aim is a standard error under the bound, or as far
        as the verdict needs to be sure, but never more than half of the way down to `least_spend`.
        """
        errors = weight * (spent - np.average(spent, weights=weight)) / weight.sum()
        own = float(np.linalg.norm(errors if unit is None else np.bincount(unit, errors)))
        checked = own * math.sqrt(len(spent) / self.checked_rows)
        passing = self.tolerated - _QUANTILE * checked - _POWER_QUANTILE * math.hypot(own, checked)
        return max(min(self.at_most - own, passing), (self.at_most + self.least_spend) / 2)


def logged_costs(episodes: Episodes, column: str) -> Floats:
    if (values := episodes.columns.get(column)) is None:
        raise DataError(f"budget.costs: the prepared rows lack the column '{column}'. Prepare the table again.")
    if values.dtype.kind not in "biuf":
        raise DataError(f"budget.costs: '{column}' holds no numbers. Name the column of what each decision cost.")
    if not np.isfinite(values).all():
        raise DataError(
            f"budget.costs: '{column}' is empty or infinite in {np.sum(~np.isfinite(values)):,} of the "
            f"{len(values):,} rows that were read. Give every row a value: 0 where nothing was spent."
        )
    return values.astype(float)


def action_means(episodes: Episodes, values: Floats, otherwise: Floats) -> Floats:
    """[A], of `values` [N]: weighted, so that they don't depend on whom the logger gave each action."""
    weight = episodes.row_weight / _chances(episodes)
    totals, counts = (np.bincount(episodes.action, each, len(otherwise)) for each in (weight * values, weight))
    return np.asarray(np.divide(totals, counts, out=otherwise.copy(), where=counts > 0))


def _chances(episodes: Episodes) -> Floats:
    """[N]: the propensities or, where none were logged, each logged action's share of the rows."""
    if episodes.propensity is not None:
        return episodes.propensity
    return np.bincount(episodes.action, episodes.row_weight)[episodes.action] / len(episodes)
