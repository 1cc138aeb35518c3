"""The value of an item in a state, learned so that faint effects show and noise doesn't."""

import math
from collections.abc import Hashable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.features.normalization import NormalizationData
from assay.nets.item_terms import KNOTS, ItemTerms, LinearTerm
from assay.nets.networks import NetBuilder

FACTORS = 8
_FIRST_SCALE, _FIRST_FACTOR_SCALE = 0.1, 0.03
"""Of the priors, where the target's standard deviation is about 1."""
_LEAST_SCALE, _LEAST_NOISE = 0.003, 0.01
_EVIDENCE_FOR_FACTORS = 3.0
"""A heuristic. The state's factors are fitted to the same noise as the item's, which makes those look real."""


class RandomEffects(nn.Module):
    """Weights [P, width] with a Gaussian prior whose variance is learned for each group of `terms`.

    The variances maximise the marginal likelihood as if the terms were orthogonal: automatic relevance determination
    (MacKay, 1992). So a term that was seldom logged stays near 0, and so does a whole group that explains nothing.
    """

    __jit_ignored_attributes__ = ("labels",)

    def __init__(self, terms: list[LinearTerm], width: int, first_scale: float) -> None:
        super().__init__()
        groups = {group: place for place, group in enumerate(dict.fromkeys(term.group for term in terms))}
        self.labels: dict[str, list[Hashable]] = {
            "weight": [(term.group, term.member) for term in terms],
            "log_scale": list(groups),
        }
        """What each row of a parameter stands for. A warm start goes by these."""
        self.first_scale = first_scale
        self.weight = nn.Parameter(torch.zeros(len(terms), width))
        self.log_scale = nn.Parameter(torch.zeros(len(groups)))
        self.group = nn.Buffer(torch.tensor([groups[term.group] for term in terms]), persistent=False)
        self.share = nn.Buffer(torch.tensor([term.share for term in terms]), persistent=False)

    @torch.jit.unused
    def penalty(self, noise: Tensor, rows: int, evidence: float = 1.0) -> Tensor:
        """Twice the negative log of the prior, and of the volume that the rows leave of it.

        A group is kept where its terms' squared t values are above `evidence` on average.
        """
        variance = ((self.first_scale * self.log_scale.exp()).square() + _LEAST_SCALE**2).index_select(0, self.group)
        volume = torch.log1p(variance * self.share * (rows / noise))
        return (self.weight.square().sum(1) / variance + evidence * self.weight.size(1) * volume).sum()


class ItemScorer(nn.Module):
    """[B, W], [B, A, F] -> [B, A], as the sum of four parts.

    They are the state's own value, the item's own effect, the product of the state's factors and the item's (Rendle,
    2010), and `ItemTerms`' crosses. A network reads the state. An item is read linearly, in a slot for its id and for
    each text and in a spline of each number: a network could tell a few hundred items apart by their features, and
    would learn their noise by heart. An id without a slot adds nothing, so a new item goes by its features alone.
    """

    def __init__(self, builder: NetBuilder, state: NormalizationData, item: NormalizationData, rows: int) -> None:
        super().__init__()
        terms = ItemTerms(state, item)
        self.rows, self.factor_count = rows, FACTORS
        self.tower = builder.build(state.shape, 1 + FACTORS)
        self.effects = RandomEffects(terms.of_item, 1, _FIRST_SCALE)
        self.factors = RandomEffects(terms.of_item, FACTORS, _FIRST_FACTOR_SCALE)
        self.crosses = RandomEffects(terms.of_crosses, 1, _FIRST_SCALE)
        self.dense, self.texts = item.shape.dense, len(item.shape.vocabularies)
        self.curves, self.products, self.gaps = len(terms.curved), len(terms.products), terms.gap_count
        self.matches = len(terms.matches)
        self.knots = _buffer(KNOTS)
        self.curved, self.first_slots = _positions(terms.curved), _positions(terms.first_slots)
        self.state_numbers = _positions([pair.state for pair in terms.products])
        self.item_numbers = _positions([pair.item for pair in terms.products])
        self.product_terms = _positions([pair.term for pair in terms.products])
        self.product_scale = _buffer([1 / math.sqrt(pair.size) for pair in terms.products])
        widest = max((len(match.state) for match in terms.matches), default=0)
        self.state_texts = _positions([(match.state * widest)[:widest] for match in terms.matches])
        self.text_codes = _buffer(
            [[*range(1, len(m.state) + 1), *[0] * (widest - len(m.state))] for m in terms.matches]
        )
        self.item_texts = _positions([match.item for match in terms.matches])
        self.first_codes = _positions([sum(len(m.slots) for m in terms.matches[:i]) for i in range(self.matches)])
        self.matching_slots = _buffer([float(slot) for match in terms.matches for slot in match.slots])

    def forward(self, state: Tensor, items: Tensor) -> Tensor:
        return self.score(state, self.describe(items.flatten(0, 1)).view(items.size(0), items.size(1), -1))

    def describe(self, items: Tensor) -> Tensor:
        """[I, F] -> [I, D]: all that `score` needs of an item, whatever the state."""
        weight = torch.cat([self.effects.weight, self.factors.weight], 1)
        basis = [torch.ones_like(items[:, :1]), items[:, : self.dense]]
        if self.curves > 0:
            distance = (items.index_select(1, self.curved).unsqueeze(2) - self.knots).abs()
            basis.append((1 - distance).relu().flatten(1))
        dense = torch.cat(basis, 1)
        own = dense @ weight[: dense.size(1)]  # [I, 1 + FACTORS]
        if self.texts > 0:
            slots = items[:, self.dense :]
            vectors = F.embedding(slots.long() + self.first_slots, weight)
            own = own + (vectors * slots.clamp(max=1.0).unsqueeze(2)).sum(1)
        parts = [own]
        if self.products > 0:
            parts.append(items.index_select(1, self.item_numbers))
        if self.matches > 0:
            parts.append(items.index_select(1, self.item_texts))
        return torch.cat(parts, 1)

    def score(self, state: Tensor, described: Tensor) -> Tensor:
        """[B, W], [B, A, D] -> [B, A]"""
        outputs, crosses, first = self.tower(state), self.crosses.weight[:, 0], 1 + self.factor_count
        value = outputs[:, :1] + crosses[0]
        # At a fixed size, the state's factors can't grow to make up for the prior on the item's.
        coefficients = [torch.ones_like(value), F.layer_norm(outputs[:, 1:], [self.factor_count])]
        if self.products > 0:
            numbers = state.index_select(1, self.state_numbers)
            coefficients.append(numbers * (crosses.index_select(0, self.product_terms) * self.product_scale))
            if self.gaps > 0:
                gaps = (described[:, :, first : first + self.gaps] - numbers[:, : self.gaps].unsqueeze(1)).abs()
                value = value + ((gaps - 1) * crosses[1 : 1 + self.gaps]).sum(2)
        last = first + self.products
        if self.matches > 0:
            codes = (state[:, self.state_texts] * self.text_codes).sum(2).long()  # [B, M]
            is_equal = described[:, :, last:] == self.matching_slots[codes + self.first_codes].unsqueeze(1)
            value = value + (is_equal * crosses[1 + self.gaps : 1 + self.gaps + self.matches]).sum(2)
        return value + (described[:, :, :last] @ torch.cat(coefficients, 1).unsqueeze(2)).squeeze(2)

    @torch.jit.unused
    def penalty(self, error: Tensor) -> Tensor:
        """To add in training to the mean of the squares of `error` [B]."""
        noise = error.detach().square().mean().clamp_min(_LEAST_NOISE)
        priors = self.effects.penalty(noise, self.rows) + self.crosses.penalty(noise, self.rows)
        return (priors + self.factors.penalty(noise, self.rows, _EVIDENCE_FOR_FACTORS)) * (noise / self.rows)


def _buffer(values: object) -> Tensor:
    """The log's figures are no part of a checkpoint, so that a warm start takes today's."""
    return nn.Buffer(torch.tensor(values, dtype=torch.float32), persistent=False)


def _positions(values: object) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.int64), persistent=False)
