"""The contract of a ranker. It is called as a policy for items is.

It returns `scores` [B, A], and `rankings` [B, M, K] with their `shares` [B, M]: columns of `candidates`, best first,
and -1 where those run out. Each ranking is shown with its share, and otherwise a uniformly random slate is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from assay.core.arrays import Flags, Floats
from assay.core.errors import DataError
from assay.data.schema import LogSchema
from assay.policy.action_spaces.slates import Rankings
from assay.policy.blocks import blocks
from assay.policy.items import ItemStates
from assay.policy.states import States
from assay.serving.contracts.base import TOLERANCE
from assay.serving.contracts.items import ItemContract, ids_of
from assay.serving.runtimes.base import Outputs


class SlateContract(ItemContract):
    kind = "slates"

    def shapes(self, outputs: Outputs, allowed: Flags) -> dict[str, list[int]]:
        members = [len(allowed), outputs["shares"].shape[-1] if "shares" in outputs else 1]
        return {"scores": list(allowed.shape), "shares": members, "rankings": [*members, self.description.slate_size]}

    def breach_of_values(self, outputs: Outputs, allowed: Flags) -> str | None:
        rankings, shares = outputs["rankings"], outputs["shares"].astype(float)
        if (shares < 0).any() or (shares.sum(1) > 1 + TOLERANCE).any():
            return "a share is negative, or a row's shares sum to more than 1"
        if rankings.dtype.kind != "i" or ((rankings < -1) | (rankings >= allowed.shape[1])).any():
            return "a ranking holds what is no column of `candidates`"
        is_due = np.arange(rankings.shape[2]) < allowed.sum(1)[:, None, None]
        if ((rankings >= 0) != is_due).any():
            return "a ranking doesn't fill just the places that there are candidates for"
        if (is_due & ~np.take_along_axis(allowed[:, None], rankings, 2)).any():
            return "a ranking holds a forbidden item"
        ordered = np.sort(rankings)
        return "a ranking repeats an item" if ((np.diff(ordered) == 0) & (ordered[..., 1:] >= 0)).any() else None

    def in_pieces(self, call: Callable[[States], Outputs], states: States) -> Outputs:
        """With the number of each row's candidates, which a random slate's chance depends on."""
        outputs = {"scores": np.zeros((len(states), int(states.widths.max(initial=1)))), "counts": states.option_counts}
        for rows in blocks(states) or [slice(0)]:
            found = call(states.take(rows))
            outputs["scores"][rows, : found["scores"].shape[1]] = found["scores"]
            for name in ("rankings", "shares"):
                own = found[name]
                outputs.setdefault(name, np.zeros((len(states), *own.shape[1:]), own.dtype))[rows] = own
        return outputs

    def as_decisions(self, outputs: Outputs) -> Rankings:
        return Rankings(rankings=outputs["rankings"], shares=outputs["shares"].astype(float), counts=outputs["counts"])

    def named_columns(self, outputs: Outputs, states: ItemStates, noise: Floats | None) -> dict[str, Any]:
        """Each is a list, by place. The two chances are named as a log's roles are."""
        decisions = self.as_decisions(outputs)
        slate = decisions.likeliest if noise is None else self.space.sample(decisions, noise)
        filled, columns = slate >= 0, slate.clip(min=0)
        lists = {"ranking": ids_of(states.catalogue, states.lists.at(columns)[filled])}
        if noise is not None:
            lists["action_probability"] = decisions.given_above(slate)[filled]
            lists["position_probability"] = decisions.at_place(slate)[filled]
        lists["scores"] = np.take_along_axis(outputs["scores"], columns, 1)[filled]
        offsets = np.r_[0, filled.sum(1).cumsum()].astype(np.int32)
        return {name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()}

    def column_types(self) -> dict[str, pa.DataType | None]:
        return dict.fromkeys(["ranking", "scores"])

    def require_log(self, schema: LogSchema, file: object) -> None:
        super().require_log(schema, file)
        if (own := self.description.slate_size) != (logged := schema.action_space.slate_size):
            raise DataError(
                f"{file} fills {own} places, and the log is read with {logged}. "
                f"{f'Set SlateRanker.slate_size to {own}' if own < logged else 'Judge it on a log of such slates'}."
            )
