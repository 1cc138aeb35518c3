"""Whether a table's rewards are each item's or each slate's, which only their pattern shows."""

from dataclasses import dataclass
from typing import Self

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.parts import SOURCE
from assay.data.columns.table import Table
from assay.data.columns.values import Value
from assay.data.engines import sql

_LEAST_SLATES = 20
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class RewardForm:
    is_repeated: bool = False
    """A slate's reward stands on each of its rows."""
    is_once: bool = False
    """It stands on one row, and the others are empty."""
    is_at_one_position: bool = False
    """The others are 0. If that is rather the only place that ever earns, a sum over the places is still right."""

    @property
    def is_of_slates(self) -> bool:
        return self.is_repeated or self.is_once or self.is_at_one_position

    @classmethod
    def of(cls, table: Table, reward: Value, slate: Value, position: Value, among: str) -> Self:
        number, earning = reward.number, f"CASE WHEN {reward.number} <> 0 THEN {position.number} END"
        of_slate = {
            "places": f"count(DISTINCT {position.number})",
            "given": f"count(DISTINCT CASE WHEN {number} IS NOT NULL THEN {position.number} END)",
            "is_even": f"min({number}) = max({number})",
            "highest": f"min({earning})",
            "lowest": f"max({earning})",
        }
        slates = f"SELECT {sql.select(of_slate)} FROM {table.view} WHERE {among} GROUP BY {SOURCE}, {slate.sql}"
        figures = {
            "slates": "count(*)",
            "once": sql.count_where("given = 1"),
            "rewarded": "count(highest)",
            "even": sql.count_where("highest IS NOT NULL AND is_even"),
            "has_one_position": "min(highest) = max(lowest)",
        }
        found = table.session.fetch_one(f"SELECT {sql.select(figures)} FROM ({slates}) AS s WHERE places > 1")
        if found["slates"] and found["once"] == found["slates"]:
            return cls(is_once=True)
        rewarded, uneven = found["rewarded"], found["rewarded"] - found["even"]
        if rewarded >= _LEAST_SLATES and 0 < uneven <= (1 - _NEARLY_ALL) * rewarded:
            raise DataError(
                f"'{reward.column.name}' is the same on all the rows of nearly every rewarded slate, as one reward for "
                f"a slate is, but differs within {counted(uneven, 'slate')}. Mend those, or give each item its own."
            )
        is_at_one_position = rewarded >= _LEAST_SLATES and bool(found["has_one_position"])
        return cls(is_repeated=bool(rewarded and not uneven), is_at_one_position=is_at_one_position)
