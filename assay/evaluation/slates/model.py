"""A model of what an item earns at a place. Where a slate has one reward, that is the sum of its places'."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Flags, Floats, Integers
from assay.data.schema import SlateSchema
from assay.data.slates.places import Places
from assay.evaluation.models.ensemble import BATCH_ROWS, Ensemble, fit_ensemble, gather
from assay.evaluation.samples.encoding import ItemEncoder
from assay.evaluation.samples.sample import Sample
from assay.policy.items import item_states

_UPDATES = 350
_LEAST_BATCH_ROWS = 32


@dataclass(frozen=True)
class SlateSample:
    """N slates of K places. Sums run over C columns: the places, or one where only a slate's total is known."""

    sample: Sample
    item_rewards: Floats | None
    """[N, K], if the log says what each item earned."""

    @classmethod
    def of(cls, sample: Sample, schema: SlateSchema) -> Self:
        totals, places = sample.episodes.reward, sample.episodes.places
        assert places is not None
        has_several = schema.has_ids and schema.size > 1
        return cls(sample, places.parts_of(totals) if has_several else totals[:, None] * places.filled)

    def first_rows(self, sample: Sample) -> Self:
        """For a `sample` that this one begins with."""
        rewards = None if self.item_rewards is None else self.item_rewards[: len(sample.episodes)]
        return self if sample is self.sample else type(self)(sample, rewards)

    @property
    def places(self) -> Places:
        assert self.sample.episodes.places is not None
        return self.sample.episodes.places

    @property
    def reward(self) -> Floats:
        """[N, C]"""
        return self.sample.episodes.reward[:, None] if self.item_rewards is None else self.item_rewards

    @cached_property
    def counted(self) -> Floats:
        """[N, C]: 1 where there is a reward."""
        return np.ones_like(self.reward) * (True if self.item_rewards is None else self.places.filled)

    @cached_property
    def shares(self) -> Floats:
        """[C]: of the slates that have a reward there."""
        return self.mean(self.counted)

    def mean(self, values: Floats | Flags) -> Floats:
        """Over the slates, by their sample weights."""
        return np.asarray(self.sample.weight @ values / len(values))

    def in_columns(self, by_place: Floats) -> Floats:
        """[N, C], from [N, K]."""
        return by_place.sum(1, keepdims=True) if self.item_rewards is None else by_place

    def item_rows(self, slates: Integers) -> Tensor:
        """[N, K]: the catalogue's."""
        return torch.from_numpy(self.sample.states.candidates_at(slates.clip(min=0)).astype(np.int64))

    def inputs(self, rows: Tensor | Integers, item_rows: Tensor) -> Tensor:
        """[members, B * K, I], for each member's own `rows` [members, B]."""
        contexts = gather(self.sample.contexts, rows).unsqueeze(2).expand(-1, -1, item_rows.shape[1], -1)
        return torch.cat([contexts, gather(self._items, gather(item_rows, rows))], 3).flatten(1, 2)

    @cached_property
    def _items(self) -> Tensor:
        encoder = self.sample.encoder
        assert isinstance(encoder, ItemEncoder)
        return encoder.encoded(item_states(self.sample.states).catalogue)


@dataclass(frozen=True)
class PlaceModel:
    """It has one output that all places share, and one for each."""

    network: Ensemble
    mean: Floats
    """[K]"""
    deviation: float

    @classmethod
    def fit(cls, slates: SlateSample, seed: int) -> Self:
        sample, filled, by_item = slates.sample, slates.places.filled, slates.item_rewards is not None
        size, shown = filled.shape[1], sample.weight @ filled
        mean = sample.weight @ slates.reward / (shown.clip(min=1e-9) if by_item else np.full(size, shown.sum()))
        centred = slates.reward - slates.in_columns(mean * filled)
        deviation = float(np.sqrt(sample.weight @ np.square(centred).sum(1) / (sample.weight @ slates.counted).sum()))
        targets, mask = torch.from_numpy(centred / (deviation or 1)).float(), torch.from_numpy(filled).float()
        logged = slates.item_rows(slates.places.action)

        def loss(network: Ensemble, rows: Tensor) -> Tensor:
            earned = _by_place(network(slates.inputs(rows, logged)), size) * gather(mask, rows)
            errors = (earned if by_item else earned.sum(2, keepdim=True)) - gather(targets, rows)
            return errors.square().sum(2).mean() / 2

        network = Ensemble(slates.inputs(np.zeros((1, 1), int), logged).shape[2], 1 + size, seed)
        batch_rows = min(max(2 * BATCH_ROWS // size, _LEAST_BATCH_ROWS), BATCH_ROWS)
        network = fit_ensemble(network, loss, sample.held_out, _UPDATES, seed, batch_rows, weight=sample.weight)
        return cls(network, mean, deviation)

    def expected(self, slates: SlateSample, shown: Integers) -> Floats:
        """[N, K]: of the items `shown`, at the logged places, by members that didn't learn from the row."""
        item_rows = slates.item_rows(shown)

        def predict(rows: Integers) -> Floats:
            return _by_place(self.network(slates.inputs(rows, item_rows)), len(self.mean)).double().numpy()

        return (self.mean + self.deviation * slates.sample.cross_fitted(predict)) * slates.places.filled


def _by_place(outputs: Tensor, size: int) -> Tensor:
    """[members, B, K], from [members, B * K, 1 + K]."""
    by_item = outputs.unflatten(1, (-1, size))
    return by_item[..., 0] + by_item[..., 1:].diagonal(dim1=2, dim2=3)
