"""A ranking of a request's items. The log gets a row for each place, and the fallback is a uniformly random slate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from assay.core.errors import ConfigError
from assay.policy.action_spaces.slates import Rankings, SlateSpace
from assay.server.actions.base import Draw
from assay.server.actions.items import Offered, ServedItems
from assay.server.columns import LogColumns
from assay.serving.contracts.base import PolicyContract
from assay.serving.runtimes.base import Outputs
from assay.workflow.config import RunConfig


class ServedSlates(ServedItems):
    kind = "slates"
    needs_item_table = False

    def __init__(self, config: RunConfig, columns: LogColumns, contract: PolicyContract | None) -> None:
        super().__init__(config, columns, contract)
        size = contract.description.slate_size if contract else config.model.most_places
        if size is None and self.fallback:
            raise ConfigError("serve.fallback must know how many places to fill. Set SlateRanker.slate_size.")
        self._space, self.uniform_count = SlateSpace([], slate_size=size or 1), 1 + (size or 1)
        logged = contract.description.positions if contract else []
        self._positions = logged or list(map(float, range(1, self.uniform_count)))

    def distributions(self, outputs: Outputs) -> list[Any]:
        rankings, shares, counts = outputs["rankings"], outputs["shares"].astype(float), outputs["counts"]
        rows = (slice(row, row + 1) for row in range(len(counts)))
        return [Rankings(rankings=rankings[row], shares=shares[row], counts=counts[row]) for row in rows]

    def draw(self, options: Offered, distribution: Any, from_fallback: bool, uniforms: Sequence[float]) -> Draw:
        count, size = len(options.rows), self._space.slate_size
        at_random = Rankings.of(np.full((1, size), -1), np.array([count]), exploration=1.0)
        own: Rankings = distribution or at_random
        slate = self._space.sample(at_random if from_fallback else own, np.array([uniforms]))[:, :count]
        names = options.catalogue.ids[options.rows[slate[0]]].tolist()
        answer = {"ranking": list(map(int, names)) if options.catalogue.has_whole_ids else names}
        own = replace(own, rankings=own.rankings[:, :, :count])
        by_version = float(own.given_above(slate).prod()) if distribution else 0.0
        by_fallback = 1 / math.perm(count, len(names))
        return Draw({self.columns.allowed: options.logged}, answer, by_version, by_fallback, (own, slate, names))

    def by_place(self, draw: Draw, fallback_share: float) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """The fallback only adds to the version's own chance of a random slate."""
        (own, slate, names), columns = draw.places, self.columns
        mixed = replace(own, shares=own.shares * (1 - fallback_share))
        above, at_place = mixed.given_above(slate)[0].tolist(), mixed.at_place(slate)[0].tolist()
        keys = columns.action[0], str(columns.position), columns.probability, str(columns.position_probability)
        rows = [
            dict(zip(keys, cells, strict=True)) for cells in zip(names, self._positions, above, at_place, strict=False)
        ]
        return rows, {"action_probability": above, "position_probability": at_place}
