"""The base of learners that read the log's rows themselves, and are solved in one go rather than by epochs."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from assay.core.results.solution import Solution
from assay.data.batches.batch import Batch
from assay.data.dataset import Dataset
from assay.model_managers.learners.base import ServedLearner

SOLUTION = "stored_solution"
"""Its name among the weights."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What to learn from, and with what."""

    rows: Dataset
    memory_bytes: int
    threads: int
    seed: int
    updates: int
    """With `batch_size`, for any network that it trains."""
    batch_size: int


class SolvedLearner(ServedLearner):
    """Its buffers take the shapes of whatever is loaded, since only solving tells how many trees there are."""

    def __init__(self) -> None:
        super().__init__()
        self.stored_solution: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.uint8))
        self.register_load_state_dict_pre_hook(_take_shapes)

    def solve(self, assignment: Assignment) -> Solution:
        raise NotImplementedError

    def keep(self, solution: Solution) -> None:
        self.stored_solution = torch.tensor(list(solution.to_json().encode()), dtype=torch.uint8)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """It has no curves. How well it fits is in its `Solution`."""
        return {}


def read_solution(stored: Tensor) -> Solution:
    return Solution.from_json(bytes(stored.tolist()))


def _take_shapes(learner: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, buffer in learner.named_buffers():
        if prefix + name in weights:
            buffer.resize_(weights[prefix + name].shape)
