"""The one preprocessor: training calls it on arrays, and an exported file holds it."""

import numpy as np
import torch
from torch import Tensor, nn

from assay.core.arrays import Floats
from assay.features.inputs import coded, indicated_values, specs_by_row, standardised_specs, text_codes
from assay.features.normalization import NormalizationData
from assay.features.transforms import Indicators, NoInput, Slot, Standardised, TextSlot, join
from assay.policy.states import States

_VALUES_AT_ONCE = 2**16  # small enough for the intermediate tensors to stay in the cache


class ColumnReader(nn.Module):
    """Gathers raw values by name into float64 [F, B]. Text becomes its code: -1 if unknown, NaN if missing."""

    scalars: list[str]
    vector_sizes: dict[str, int]
    codes: dict[str, dict[str, float]]

    def __init__(self, normalization: NormalizationData) -> None:
        super().__init__()
        self.scalars = normalization.scalars
        self.vector_sizes = dict(normalization.vector_sizes)
        self.codes = {name: text_codes(normalization.features[name]) for name in normalization.categorical}
        self.width = len(normalization.features)

    def forward(
        self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], further: Tensor | None = None
    ) -> Tensor:
        """With no features, B is the length of the call's `further` argument, or of any value that it holds, or 1."""
        if self.width == 0:
            return torch.zeros(0, _length(numeric, categorical, further), dtype=torch.float64)
        blocks: list[Tensor] = []
        if len(self.scalars) > 0:
            values: list[Tensor] = []
            # TorchScript would unroll a `for`, and with 65, 73, 81... features the file's second call would then fail.
            while len(values) < len(self.scalars):
                # The KeyError names a missing feature. A check of our own would cost a tenth of a single row's time.
                values.append(numeric[self.scalars[len(values)]])
            blocks.append(torch.stack(values).double())
            if blocks[0].dim() != 2:  # any other shape would broadcast into wrong decisions
                raise ValueError(f"The policy needs the feature '{self.scalars[0]}' in `numeric`, of shape [B].")
        for name, size in self.vector_sizes.items():
            if name not in numeric or numeric[name].dim() != 2 or numeric[name].size(1) != size:
                raise ValueError(f"The policy needs the feature '{name}' in `numeric`, of shape [B, {size}].")
            blocks.append(numeric[name].t().double())
        for name, codes in self.codes.items():
            if name not in categorical:
                raise ValueError(f"The policy needs the feature '{name}' in `categorical`.")
            # From a nested list, TorchScript takes twice as long.
            row = torch.tensor([codes.get(text, -1.0) for text in categorical[name]], dtype=torch.float64)
            blocks.append(row.unsqueeze(0))
        return join(blocks)

    @torch.jit.unused
    def read(self, states: States) -> Tensor:
        """What `forward` gives, straight from arrays."""
        rows: list[Floats] = [states.numeric[name] for name in self.scalars]
        for name in self.vector_sizes:
            rows.extend(states.numeric[name].T)
        rows.extend(coded(states.categorical[name], codes) for name, codes in self.codes.items())
        return torch.from_numpy(np.array(rows, dtype=float).reshape(self.width, len(states)))


class Preprocessor(nn.Module):
    """From raw columns, float64 [F, B] as its `reader` gives them, to float32 [B, W] as `InputShape` says."""

    def __init__(self, normalization: NormalizationData) -> None:
        super().__init__()
        self.reader = ColumnReader(normalization)
        self.width = normalization.shape.width
        specs = specs_by_row(normalization)
        numbers, indicated = standardised_specs(specs), indicated_values(specs)
        sparse_flags = {row for row, spec in specs.items() if spec.is_sparse_flag}
        self.names = normalization.columns
        self.blocks = nn.ModuleList(
            [
                *([Standardised(numbers, len(specs))] if numbers else []),
                *([Indicators(indicated, sparse_flags)] if indicated else []),
                *(
                    TextSlot(row, len(spec.codes)) if spec.is_text else Slot(row, spec.codes)
                    for row, spec in specs.items()
                    if spec.embedded
                ),
                *([] if specs else [NoInput()]),
            ]
        )

    def forward(self, columns: Tensor) -> Tensor:
        return join([block(columns) for block in self.blocks]).float().t()

    def candidates(self, candidates: Tensor) -> Tensor:
        """[B, A, F] raw to [B, A, W]."""
        rows, offered, features = candidates.shape
        return self.forward(candidates.reshape(-1, features).t().double()).reshape(rows, offered, self.width)

    @torch.jit.unused
    def encode(self, states: States) -> Tensor:
        """[S, W]"""
        encoded = torch.empty(len(states), self.width)
        for rows in self._pieces(len(states)):
            encoded[rows] = self(self.reader.read(states.take(rows)))
        return encoded

    @torch.jit.unused
    def encode_candidates(self, candidates: Floats) -> Tensor:
        """[..., F] raw to [..., W]."""
        flat = candidates.reshape(-1, candidates.shape[-1])
        encoded = torch.empty(len(flat), self.width)
        for rows in self._pieces(len(flat)):
            encoded[rows] = self(torch.from_numpy(np.array(flat[rows].T, dtype=float, order="C")))
        return encoded.view(*candidates.shape[:-1], self.width)

    @torch.jit.unused
    def sources(self) -> list[str]:
        """[W]: the feature behind each input. A feature's inputs keep their order, whatever the other features."""
        return [self.names[row] for block in self.blocks for row in block.get_buffer("rows").tolist()]

    def _pieces(self, rows: int) -> list[slice]:
        size = max(_VALUES_AT_ONCE // max(self.reader.width, 1), 1024)
        return [slice(start, start + size) for start in range(0, rows, size)]


def _length(numeric: dict[str, Tensor], categorical: dict[str, list[str]], further: Tensor | None) -> int:
    if further is not None:
        return further.size(0)
    if len(numeric) > 0:
        return list(numeric.values())[0].size(0)  # noqa: RUF015 (TorchScript has no `next`)
    return len(list(categorical.values())[0]) if len(categorical) > 0 else 1  # noqa: RUF015
