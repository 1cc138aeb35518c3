"""Slates. Each of a table's rows is read as a choice among items, and `prepare/slates.py` then gathers them."""

import numpy as np

from assay.core.arrays import Integers
from assay.data.actions.items import ItemColumns
from assay.data.schema import LogSchema
from assay.data.slates.stored import SHOWN
from assay.features.normalization import NormalizationData
from assay.features.options import PreprocessingOptions
from assay.policy.states import States


class SlateColumns(ItemColumns):
    kind = "slates"

    def chosen_in(self, view: str) -> str:
        names = [name for name in self.values.table.session.schema(view).names if name.startswith(SHOWN)]
        return f"unnest([{', '.join(names)}])"

    @staticmethod
    def identify(
        states: States, action: Integers, schema: LogSchema, options: PreprocessingOptions, seed: int
    ) -> dict[str, NormalizationData]:
        slate, place = np.nonzero(action >= 0)
        return ItemColumns.identify(states.take(slate), action[slate, place], schema, options, seed)
