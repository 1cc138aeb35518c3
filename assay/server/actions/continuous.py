"""Continuous actions: the version's Gaussian, and a fallback that is uniform in a box."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from assay.core.arrays import Floats
from assay.core.errors import ConfigError
from assay.data.io.segments import ColumnType
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.server.actions.base import Draw, Options, ServedActions
from assay.server.columns import LogColumns
from assay.server.messages import BadRequest, DecisionRequest
from assay.serving.contracts.base import PolicyContract, as_decisions, positions
from assay.serving.runtimes.base import Outputs
from assay.workflow.config import RunConfig
from assay.workflow.serve_options import Fallback


class ServedNumbers(ServedActions):
    kind = "continuous"
    fallback_form = "the range of each of the action's numbers, as in {price: [5, 15]}"
    field = "features"

    def __init__(self, config: RunConfig, columns: LogColumns, contract: PolicyContract | None) -> None:
        super().__init__(config, columns, contract)
        self._space = contract.space if contract else None
        self._names = contract.description.actions if contract else list(self.fallback or columns.action)
        self.uniform_count, ranged = len(self._names), list(self.fallback or self._names)
        if len(ranged) != len(self._names) or (ranged[1:] and set(ranged) != set(self._names)):
            raise ConfigError(f"serve.fallback must give a range for each of: {', '.join(self._names)}.")
        self._ranges = [self.fallback[ranged[i]] for i in positions(self._names, ranged)] if self.fallback else []
        self._options = Options(self._types(), contract is not None)

    @staticmethod
    def takes_fallback(fallback: Fallback) -> bool:
        return isinstance(fallback, dict) and all(isinstance(each, tuple) for each in fallback.values())

    def options(self, request: DecisionRequest, types: Mapping[str, ColumnType]) -> Options:
        for field in ("allowed", "candidates"):
            if getattr(request, field) is not None:
                raise BadRequest(field, "can't limit a continuous action. Leave it out.")
        return self._options

    def states(self, numeric: dict[str, Floats], categorical: dict[str, Any], options: Sequence[Options]) -> States:
        return States(numeric, categorical, np.zeros((len(options), 0), bool))

    def distributions(self, outputs: Outputs) -> list[Decisions]:
        rows = range(len(outputs["action"]))
        return [as_decisions({name: values[row : row + 1] for name, values in outputs.items()}) for row in rows]

    def draw(
        self, options: Options, distribution: Decisions | None, from_fallback: bool, uniforms: Sequence[float]
    ) -> Draw:
        if from_fallback:
            action = [low + u * (high - low) for (low, high), u in zip(self._ranges, uniforms, strict=True)]
        else:
            assert self._space and distribution
            noise = np.array([list(map(NormalDist().inv_cdf, uniforms))])
            action = self._space.sample(distribution, noise)[0].tolist()
        answer = dict(zip(self._names, action, strict=True)) if action[1:] else action[0]
        return Draw(self._cells(action), {"action": answer}, self._density(distribution, action), self._in_box(action))

    def _density(self, distribution: Decisions | None, action: list[float]) -> float | None:
        if distribution is None or (space := self._space) is None:
            return 0.0
        if distribution.spread is None or not distribution.spread.all():
            return None
        if not all(low <= each <= high for each, low, high in zip(action, space.low, space.high, strict=False)):
            return 0.0
        return float(space.propensity(distribution, np.array([action]))[0])

    def _in_box(self, action: list[float]) -> float:
        """The fallback's density. A clipped draw is a point mass, beside which a density counts for nothing."""
        space = self._space
        if space and any(each in ends for each, *ends in zip(action, space.low, space.high, strict=False)):
            return 0.0
        pairs = zip(action, self._ranges, strict=False)
        return math.prod((low <= each <= high) / (high - low) for each, (low, high) in pairs)

    def _types(self) -> dict[str, ColumnType]:
        """A column for each number, or one that holds them as a list or by name."""
        columns, count = self.columns.action, len(self._names)
        if not columns[1:]:
            if self._names == [f"{columns[0]}.{place}" for place in range(count)]:
                return {columns[0]: ["number", count]}
            return {columns[0]: dict.fromkeys(self._names, "number") if count > 1 else "number"}
        if set(columns) != set(self._names):
            raise ConfigError(
                f"The action's numbers are {', '.join(self._names)}, and input_table_spec.columns.action names "
                f"{', '.join(columns)}. Give both the same."
            )
        return dict.fromkeys(self._names, "number")

    def _cells(self, action: list[float]) -> dict[str, Any]:
        (column, kind), *_ = (types := self._options.types).items()
        if kind == "number":
            return dict(zip(types, action, strict=True))
        return {column: action if isinstance(kind, list) else dict(zip(kind, action, strict=True))}
