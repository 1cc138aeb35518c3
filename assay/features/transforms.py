"""The transforms of each feature type, on all features of that type at once.

They take float64 [F, B], a row for each feature. With one state, an operation costs more than its arithmetic,
so they work in place, on constants that are already tensors, in as few operations as they can.
"""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn

from assay.features.inputs import LIMIT, MISSING, SpecsByRow, boxcox_power, standardising_line
from assay.features.spec import FeatureType


def _constant(values: list[float] | list[list[float]]) -> Tensor:
    """Its last dimension spreads over the batch."""
    return nn.Buffer(torch.tensor(values, dtype=torch.float64).unsqueeze(-1))


class _InPlace(nn.Module):
    """Transforms its features, which are adjacent rows, where they lie."""

    def __init__(self, specs: SpecsByRow) -> None:
        super().__init__()
        self.start, self.stop = min(specs), max(specs) + 1


class Binary(_InPlace):
    def forward(self, values: Tensor) -> None:
        values[self.start : self.stop].abs_().gt_(0.0)


class Probability(_InPlace):
    def __init__(self, specs: SpecsByRow) -> None:
        super().__init__(specs)
        self.low = _constant([spec.margin for spec in specs.values()])
        self.high = _constant([1 - spec.margin for spec in specs.values()])

    def forward(self, values: Tensor) -> None:
        values[self.start : self.stop].clamp_(self.low, self.high).logit_()


class BoxCox(_InPlace):
    """The power alone. The rest of the transform is linear, and so is left to standardising."""

    def __init__(self, specs: SpecsByRow) -> None:
        super().__init__(specs)
        self.shift = _constant([spec.boxcox_shift for spec in specs.values()])
        self.margin = _constant([spec.margin for spec in specs.values()])
        self.power = _constant([boxcox_power(spec) for spec in specs.values()])

    def forward(self, values: Tensor) -> None:
        values[self.start : self.stop].add_(self.shift).clamp_(min=self.margin).pow_(self.power)


class Quantile(_InPlace):
    """The position among the quantiles, from 0 to 1, as a sum of one ramp for each of K pairs of neighbours."""

    def __init__(self, specs: SpecsByRow) -> None:
        super().__init__(specs)
        longest = max(len(spec.quantiles) for spec in specs.values())
        edges = [spec.quantiles + spec.quantiles[-1:] * (longest - len(spec.quantiles)) for spec in specs.values()]
        self.low = _constant([row[:-1] for row in edges])  # [Q, K, 1]
        self.high = _constant([row[1:] for row in edges])
        widths = (self.high - self.low).transpose(1, 2)  # [Q, 1, K]
        self.slope = nn.Buffer(torch.where(widths > 0, 1 / widths / (widths > 0).sum(2, keepdim=True), 0))
        self.offset = nn.Buffer(-self.slope @ self.low)

    def forward(self, values: Tensor) -> None:
        own = values[self.start : self.stop].unsqueeze(1)  # [Q, 1, B]
        own.copy_(torch.baddbmm(self.offset, self.slope, own.clamp(self.low, self.high)))


_TRANSFORMS: dict[FeatureType, type[_InPlace]] = {
    "BINARY": Binary,
    "PROBABILITY": Probability,
    "BOXCOX": BoxCox,
    "QUANTILE": Quantile,
}


class Standardised(nn.Module):
    """Every feature that is no ENUM: transformed, centred, scaled and bounded. Missing is 0."""

    def __init__(self, specs: SpecsByRow, columns: int) -> None:
        """`specs` of one type lie side by side."""
        super().__init__()
        order = list(specs)
        self.rows = nn.Buffer(torch.tensor(order))
        self.transforms = nn.ModuleList(
            transform(own)
            for kind, transform in _TRANSFORMS.items()
            if (own := {place: specs[row] for place, row in enumerate(order) if specs[row].feature_type == kind})
        )
        lines = [standardising_line(specs[row]) for row in order]
        self.offset = _constant([offset for offset, _ in lines])
        self.scale = _constant([scale for _, scale in lines])
        self.limit = LIMIT
        self.needs_copy = len(self.transforms) > 0 or order != list(range(columns))

    def forward(self, columns: Tensor) -> Tensor:
        values = columns.index_select(0, self.rows) if self.needs_copy else columns
        for transform in self.transforms:
            transform(values)
        return torch.addcmul(self.offset, values, self.scale).clamp_(-self.limit, self.limit).nan_to_num_(0.0)


class Indicators(nn.Module):
    """1 where a feature has a given value: the one-hot inputs of ENUMs, and the signals of missing values."""

    def __init__(self, pairs: list[tuple[int, float]], sparse_flags: Collection[int]) -> None:
        """In the rows of `sparse_flags`, 0 is missing too."""
        super().__init__()
        self.rows = nn.Buffer(torch.tensor([row for row, _ in pairs]))
        self.values = _constant([value for _, value in pairs])
        self.missing = MISSING
        self.has_sparse_flags = bool(sparse_flags)
        self.also_missing = _constant([0.0 if row in sparse_flags else math.nan for row, _ in pairs])

    def forward(self, columns: Tensor) -> Tensor:
        values = columns.index_select(0, self.rows)
        if self.has_sparse_flags:
            values.masked_fill_(values == self.also_missing, self.missing)
        return values.nan_to_num_(self.missing).eq_(self.values)


class NoInput(nn.Module):
    """Where there are no features: one input that is always 0, so that a network has only its biases to go by."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = nn.Buffer(torch.zeros(0, dtype=torch.int64))

    def forward(self, columns: Tensor) -> Tensor:
        return torch.zeros(1, columns.size(1), dtype=torch.float64)


class TextSlot(nn.Module):
    """As `Slot`, and several times faster for many rows: a text's code is its position already."""

    def __init__(self, row: int, count: int) -> None:
        super().__init__()
        self.rows, self.count = nn.Buffer(torch.tensor([row])), float(count)

    def forward(self, columns: Tensor) -> Tensor:
        slot = columns.index_select(0, self.rows).nan_to_num_(-1.0).add_(1.0).relu_()
        return slot.masked_fill_(slot > self.count, 0.0)


class Slot(nn.Module):
    """An embedded ENUM's slot: its value's position from 1, or 0 for any other value."""

    def __init__(self, row: int, codes: list[float]) -> None:
        super().__init__()
        self.rows = nn.Buffer(torch.tensor([row]))
        self.values = nn.Buffer(torch.tensor([*codes, math.inf], dtype=torch.float64))
        self.missing = MISSING

    def forward(self, columns: Tensor) -> Tensor:
        column = columns.index_select(0, self.rows).nan_to_num_(self.missing, self.missing)
        position = torch.searchsorted(self.values, column)
        return column.eq_(self.values[position]).mul_(position + 1)


def join(blocks: list[Tensor]) -> Tensor:
    return blocks[0] if len(blocks) == 1 else torch.cat(blocks)
