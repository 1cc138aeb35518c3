"""The gaps in the logger's support, as a module that an exported policy holds."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from assay.data.support import SupportGap


class Unsupported(nn.Module):
    """[B, W] -> bool [B, A]: the actions outside the logger's support in such a state."""

    def __init__(self, gaps: Sequence[SupportGap], actions: Sequence[str]) -> None:
        super().__init__()
        tests = sorted({(each.input, each.threshold) for gap in gaps for each in gap.conditions}) or [(0, 0.0)]
        signs = torch.zeros(len(tests), len(gaps))
        for column, gap in enumerate(gaps):
            for each in gap.conditions:
                signs[tests.index((each.input, each.threshold)), column] = 1 if each.above else -1
        self.inputs = nn.Buffer(torch.tensor([place for place, _ in tests]))
        self.thresholds = nn.Buffer(torch.tensor([threshold for _, threshold in tests], dtype=torch.float64))
        self.signs = nn.Buffer(signs)  # [T, G]
        # A state is in a gap where it passes each test that has a sign of 1, and none that has -1.
        self.needed = nn.Buffer(signs.clamp(min=0).sum(0) - 0.5)
        unsupported = [[float(name in gap.actions) for name in actions] for gap in gaps]
        self.unsupported = nn.Buffer(torch.tensor(unsupported).reshape(len(gaps), len(actions)))

    def forward(self, state: Tensor) -> Tensor:
        passed = (state.index_select(1, self.inputs).double() > self.thresholds).float()
        return (passed @ self.signs > self.needed).float() @ self.unsupported > 0.5
