"""The features that most moved each decision: Shapley values, by sampling (Štrumbelj and Kononenko, 2014).

A feature's effect is what the decision gains when its value replaces a reference row's, averaged over reference rows
and over orders of replacing. A row's effects sum to its decision less the mean decision on the reference rows. Only
the file's outputs are read, so networks, trees and mixtures are explained alike. What a row allows is left as it is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Floats, Integers, Rows
from assay.core.errors import ConfigError, DataError
from assay.features.normalization import NormalizationData, element_names
from assay.features.spec import FeatureSpec
from assay.policy.action_spaces.base import Actions, ActionSpace
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.serving.description import Description
from assay.serving.skew.baseline import bin_values

REASONS = 3
_CALLS_A_DECISION, _FEWEST_ORDERS, _MOST_ORDERS = 1024, 16, 128
_VALUES_AT_ONCE = 2**21
_FEWEST_REFERENCE_ROWS = 20
_LEAST_EFFECT = 1e-4
"""Of a chance, or of a continuous action's range. Less may be rounding."""


@dataclass(frozen=True)
class Explainer:
    policy: Policy
    space: ActionSpace
    reference: Mapping[str, NDArray[Any]]
    """[M, ...] for each feature that can move a decision. Every decision is set against these same rows."""

    @classmethod
    def of(
        cls, policy: Policy, space: ActionSpace, own: Description, trained: NormalizationData | None, table: States
    ) -> Self:
        """The reference follows the features as they were `trained` or, without those, the `table`."""
        if not (names := [name for name in (*own.numeric, *own.categorical) if name not in own.ignored]):
            raise ConfigError("This policy reads no feature of a row, so there is nothing to explain.")
        count = 2 * int(np.clip(_CALLS_A_DECISION // len(names), _FEWEST_ORDERS, _MOST_ORDERS) // 2)
        rng = np.random.default_rng(0)
        if trained and all(spec.shares for spec in trained.features.values()):

            def drawn(name: str) -> NDArray[Any]:
                if size := own.vector_sizes.get(name):
                    return np.stack([drawn(element) for element in element_names(name, size)], 1)
                return rng.permutation(_evenly(trained.features[name], count))

            return cls(policy, space, {name: drawn(name) for name in names})
        if len(table) < _FEWEST_REFERENCE_ROWS:
            raise DataError(
                f"To explain a decision it takes typical rows: give a table of at least {_FEWEST_REFERENCE_ROWS}, or "
                "the policy's file in its run's or version's folder."
            )
        rows, columns = np.resize(rng.permutation(len(table)), count), table.numeric | table.categorical
        return cls(policy, space, {name: columns[name][rows] for name in names})

    def columns(self, states: States, noise: Floats | None) -> dict[str, pa.Array]:
        """`reason_1`, `reason_1_effect` and so on, largest first. Null where no further feature has an effect."""
        effects, names, found = self.effects(states, noise), pa.array(list(self.reference)), {}
        ranges = np.subtract(self.space.high, self.space.low) if self.space.low else np.ones(effects.shape[2])
        prefixes = [f"{name}_" for name in self.space.names] if effects.shape[2] > 1 else [""]
        for prefix, own, scale in zip(prefixes, np.moveaxis(effects, 2, 0), ranges, strict=True):
            for rank, feature in enumerate(np.argsort(-np.abs(own), kind="stable")[:, :REASONS].T, 1):
                effect = own[np.arange(len(own)), feature]
                is_nil = np.abs(effect) <= _LEAST_EFFECT * scale
                found[f"{prefix}reason_{rank}"] = names.take(pa.array(feature, mask=is_nil))
                found[f"{prefix}reason_{rank}_effect"] = pa.array(effect, mask=is_nil)
        return found

    def effects(self, states: States, noise: Floats | None = None) -> Floats:
        """[S, F, D]: on the chance of the action that is taken, with D = 1, or on a continuous one's D numbers.

        That action is drawn with the `noise`, or else the likeliest. A ranking's chance is the mean over its places.
        """

        def taken(rows: Rows, some: States) -> Actions:
            decisions = self.policy(some)
            if noise is not None:
                return self.space.sample(decisions, noise[rows])
            greedy = self.space.with_exploration(decisions, some, 0.0)
            return self.space.sample(greedy, self.space.noise(np.random.default_rng(0), len(some)))

        action, (orders, features) = by_block(taken, states), self._places.shape
        own = self._outcomes(states, action)
        effects = np.zeros((len(states), features, own.shape[1]))
        width = sum(
            values[0].size if values.ndim > 1 else 1 for values in (states.numeric | states.categorical).values()
        )
        at_once = max(_VALUES_AT_ONCE // (features * (width + int(states.widths.max(initial=1)))), 1)
        for start in range(0, len(states) * orders, at_once):
            row, order = np.divmod(np.arange(start, min(start + at_once, len(states) * orders)), orders)
            path = self._outcomes(self._mixed(states, row, order), action[row.repeat(features)])
            steps = np.diff(np.concatenate([path.reshape(len(row), features, -1), own[row, None]], 1), axis=1)
            np.add.at(effects, row, np.take_along_axis(steps, self._places[order, :, None], 1) / orders)
        return effects

    @cached_property
    def _places(self) -> Integers:
        """[M, F]: when each feature's turn comes. Half of the orders are the others reversed, to lessen the noise."""
        features, count = len(self.reference), len(next(iter(self.reference.values())))
        half = np.random.default_rng(1).permuted(np.tile(np.arange(features), (count // 2, 1)), axis=1)
        return np.concatenate([half, features - 1 - half])

    def _mixed(self, states: States, row: Integers, order: Integers) -> States:
        """For each `row` and `order`, F states: its reference row, and then with one more of its own values each."""
        features = len(self.reference)
        mixed, order, step = (
            states.take(row.repeat(features)),
            order.repeat(features),
            np.tile(np.arange(features), len(row)),
        )
        columns = mixed.numeric | mixed.categorical
        for (name, values), places in zip(self.reference.items(), self._places.T, strict=True):
            is_to_come = places[order] >= step
            columns[name][is_to_come] = values[order[is_to_come]]
        return mixed

    def _outcomes(self, states: States, action: Actions) -> Floats:
        """[S, D]"""

        def outcome(rows: Rows, some: States) -> Floats:
            decisions = self.policy(some)
            if (chance := self.space.probability(decisions, action[rows])) is None:
                return self.space.expected_values(decisions, some)
            places = (action[rows] >= 0).reshape(len(some), -1).sum(1, keepdims=True)
            return np.asarray(chance.reshape(len(some), -1).sum(1, keepdims=True) / places.clip(min=1))

        return by_block(outcome, states)


def _evenly(spec: FeatureSpec, count: int) -> NDArray[Any]:
    """Values at evenly spaced quantiles of the feature's histogram."""
    return bin_values(spec)[np.searchsorted(np.cumsum(spec.shares), (np.arange(count) + 0.5) / count)]
