"""Rankings: which of a request's items to show, and in what order, to readers of two kinds."""

import os
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from assay.core.arrays import Floats, Integers
from assay.policy.action_spaces.slates import SlateSpace, rankings_of
from assay.policy.items import ItemCatalogue, ItemStates, item_states
from assay.policy.policy import Policy
from assay.policy.ragged import Ragged
from assay.policy.states import States

TOPICS = np.array(["art", "food", "music", "sport", "travel"], dtype=object)
_REQUESTS_FOR_TRUTH = 20_000


@dataclass(frozen=True, kw_only=True)
class Pages:
    """An article appeals by its quality, by its topic if that is the reader's, and by a length that suits their time.

    The logger draws one item after another in proportion to a popularity that knows some of the quality.
    """

    reader: Literal["position_based", "cascade"] = "position_based"
    """The first looks at each place with a chance of its own. The second reads on down until the first click."""
    items: int = 40
    candidates: int = 8
    places: int = 3
    effect: float = 1.0
    """Scales all that makes one item better than another."""
    log_odds: float = -1.5
    """Of a click on an ordinary item that is looked at."""
    logger_skill: float = 0.5
    world: int = 0
    """Seeds the items."""

    @cached_property
    def catalogue(self) -> ItemCatalogue:
        rng = np.random.default_rng([self.world, 0])
        ids = np.array([f"a{number:04}" for number in range(self.items)], dtype=object)
        numeric: dict[str, Floats] = {"minutes": rng.uniform(1, 20, self.items).round(1)}
        return ItemCatalogue(ids, numeric, {"topic": rng.choice(TOPICS, self.items)})

    @property
    def item_table(self) -> pa.Table:
        return pa.table({"item": self.catalogue.ids, **self.catalogue.numeric, **self.catalogue.categorical})

    def requests(self, count: int, rng: np.random.Generator) -> ItemStates:
        pools = np.sort(rng.random((count, self.items)).argsort(1)[:, : self.candidates])
        lists = Ragged.of(pools.ravel(), np.full(count, self.candidates))
        numeric: dict[str, Floats] = {"spare_minutes": rng.uniform(1, 20, count).round(1)}
        return ItemStates(numeric, {"favourite_topic": rng.choice(TOPICS, count)}, lists, self.catalogue)

    def appeal(self, states: States) -> Floats:
        """[S, A]: the chance of a click on a candidate that is looked at."""
        own, rows = item_states(states), item_states(states).item_rows
        number = np.array([int(name[1:]) for name in own.catalogue.ids])[rows]
        suits = self.catalogue.categorical["topic"][number] == states.categorical["favourite_topic"][:, None]
        gap = np.abs(self.catalogue.numeric["minutes"][number] - states.numeric["spare_minutes"][:, None])
        merit = self._quality[0][number] + 0.9 * suits - 0.07 * (gap - 6)
        return np.asarray(1 / (1 + np.exp(-self.log_odds - self.effect * merit)))

    def log(self, slates: int, seed: int = 0, policy: Policy | None = None, *, one_reward: bool = False) -> pa.Table:
        """A row for each item shown, with roles of default names. `one_reward` gives each its slate's clicks."""
        rng = np.random.default_rng(seed)
        states = self.requests(slates, rng)
        shown, given_above, at_place = self._draw(states, policy, rng)
        clicks = rng.random(shown.shape) < np.take_along_axis(self.appeal(states), shown, 1)
        if self.reader == "cascade":
            clicks &= clicks.cumsum(1) == 1
        else:
            clicks &= rng.random(shown.shape) < self._attention
        ids, slate = self.catalogue.ids, np.arange(slates).repeat(self.places)
        offsets = np.arange(0, (len(slate) + 1) * self.candidates, self.candidates, dtype=np.int32)
        return pa.table(
            {
                "slate_id": np.char.add(f"{seed}-", slate.astype(str)),
                "position": np.tile(np.arange(1, self.places + 1), slates),
                **{name: values[slate] for name, values in (states.numeric | states.categorical).items()},
                "possible_actions": pa.ListArray.from_arrays(offsets, ids[states.item_rows[slate]].ravel()),
                "action": ids[states.lists.at(shown)].ravel(),
                "action_probability": given_above.ravel(),
                "position_probability": at_place.ravel(),
                "reward": clicks.sum(1)[slate] if one_reward else clicks.ravel().astype(int),
            }
        )

    def true_value(self, policy: Policy | None = None, seed: int = 2**31) -> float:
        """The mean clicks a slate, by default of the logger. Every policy meets the same requests."""
        rng = np.random.default_rng(seed)
        states = self.requests(_REQUESTS_FOR_TRUTH, rng)
        shares: Floats
        if policy is None:
            slates, shares = self._plackett_luce(states, rng)[:, None], np.ones((len(states), 1))
        else:
            slates, shares = self._space.quadrature(policy(states), 0, rng)
        appeal = np.take_along_axis(self.appeal(states)[:, None], slates, 2)  # [S, M, K]
        clicks = 1 - (1 - appeal).prod(2) if self.reader == "cascade" else appeal @ self._attention
        return float((shares * clicks).sum(1).mean())

    def config(self, table: pa.Table | str | os.PathLike[str]) -> dict[str, Any]:
        """The least config that trains on `table`, a log of this simulator or the path of one."""
        spec = {
            "table_name": table if isinstance(table, pa.Table) else os.fspath(table),
            "columns": {"state_features": ["favourite_topic", "spare_minutes"]},
            "item_table": {"table_name": self.item_table, "id": "item"},
        }
        return {"input_table_spec": spec, "model": "SlateRanker"}

    @cached_property
    def _quality(self) -> Floats:
        """[2, I]: as it is, and as the logger believes."""
        quality, noise = np.random.default_rng([self.world, 1]).normal(0, 0.5, (2, self.items))
        return np.stack([quality, self.logger_skill * (quality + noise)])

    @property
    def _attention(self) -> Floats:
        return 1 / np.arange(1, self.places + 1) ** 0.7

    @property
    def _space(self) -> SlateSpace:
        return SlateSpace([], slate_size=self.places)

    def _draw(
        self, states: ItemStates, policy: Policy | None, rng: np.random.Generator
    ) -> tuple[Integers, Floats, Floats]:
        """[S, K] each: the slates, and their items' chances given those above and at their places."""
        if policy:
            decisions = rankings_of(policy(states))
            shown = self._space.sample(decisions, self._space.noise(rng, len(states)))
            return shown, decisions.given_above(shown), decisions.at_place(shown)
        shown, share = self._plackett_luce(states, rng), np.exp(self._quality[1][states.item_rows])
        share /= share.sum(1, keepdims=True)
        own = np.take_along_axis(share, shown, 1)
        at_place = np.zeros_like(own)
        for place in range(self.places):
            for above in map(list, permutations(range(self.candidates), place)):
                left = 1 - share[:, above].cumsum(1)
                chance = share[:, above].prod(1) / left.prod(1)
                at_place[:, place] += chance * own[:, place] * (shown[:, place, None] != above).all(1)
        return shown, own / (1 - own.cumsum(1) + own), at_place

    def _plackett_luce(self, states: ItemStates, rng: np.random.Generator) -> Integers:
        popularity = self._quality[1][states.item_rows]
        return np.argsort(-popularity - rng.gumbel(size=popularity.shape))[:, : self.places]
