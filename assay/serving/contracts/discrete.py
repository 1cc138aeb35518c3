"""The contract of named actions."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from assay.core.arrays import Flags, Floats, Integers
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.serving.contracts.finite import FiniteContract
from assay.serving.plain_table import AnyTable
from assay.serving.runtimes.base import Outputs
from assay.serving.skew import masks
from assay.serving.skew.baseline import COMMON


class DiscreteContract(FiniteContract):
    kind = "discrete"

    @staticmethod
    def action_name(written: Any) -> str:
        """As in a log, 7, 7.0 and "7" are one name."""
        return re.sub(r"^(-?\d+)\.0+$", r"\1", str(written))

    def seldom_allowed(self, states: States) -> list[str]:
        shares = zip(self.description.actions, states.allowed.mean(0), strict=True)
        return [name for name, share in shares if share < COMMON]

    def test_cases(self, probe: States) -> dict[str, States]:
        """The log may have other actions than the file."""
        return super().test_cases(replace(probe, allowed=np.ones((len(probe), len(self.description.actions)), bool)))

    def columns(self, outputs: Outputs, allowed: Flags, noise: Floats | None) -> dict[str, Any]:
        probabilities, scores = (outputs[name].astype(float) for name in ("probabilities", "scores"))
        chosen, drawn = self.choose(probabilities, allowed, noise)
        cells = {"action": self.description.actions, **self.description.action_columns}
        columns = {name: pa.array(values).take(chosen) for name, values in cells.items()} | drawn
        for prefix, matrix in (("probability", probabilities), ("score", scores)):
            columns |= {f"{prefix}_{name}": matrix[:, i] for i, name in enumerate(self.description.actions)}
        return columns

    def mask_findings(self, table: AnyTable, mask: str | None, was_named: bool) -> Iterable[str]:
        if mask is not None:
            listed = table.listed_actions(self.table_schema, mask)
            return masks.of_listed_actions(self.description, listed, table.rows, mask)
        return () if was_named else masks.of_absent_mask(self.description, table.columns)

    def from_log(self, states: States, logged: list[str]) -> States:
        """An action that only one of the two knows is forbidden."""
        place = _places(self.description.actions, logged)
        return replace(states, allowed=states.allowed[:, place] & (place >= 0))

    def to_log(self, outputs: Outputs, logged: list[str]) -> Decisions:
        place = _places(logged, self.description.actions)
        probabilities = outputs["probabilities"].astype(float).take(place, 1)
        return Decisions(probabilities=np.where(place >= 0, probabilities, 0))


def _places(names: list[str], among: list[str]) -> Integers:
    """-1 for a name that isn't there."""
    places = {name: place for place, name in enumerate(among)}
    return np.array([places.get(name, -1) for name in names])
