"""The Lightning data module: an endless, seeded stream of batches, from memory or chunk by chunk."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from lightning.pytorch import LightningDataModule

from assay.core.errors import DataError
from assay.data.batches.batch import AnyBatch, Batch
from assay.data.batches.transitions import MOST_REPEATS, Transitions
from assay.data.episodes import Episodes
from assay.data.problem import Horizon
from assay.data.setup import SetupData
from assay.policy.states import States

MONITORED_ROWS = 1024
"""Measuring more after each epoch would cost over 3% of a small network's training."""


class Shard(NamedTuple):
    """The episodes that one of several processes trains on."""

    rank: int
    processes: int

    def of(self, episodes: Episodes) -> Episodes:
        if self.processes == 1:
            return episodes
        return episodes.select(np.arange(episodes.count) % self.processes == self.rank)


@dataclass(frozen=True)
class TrainingData:
    """A log's transitions, on their device. What it has loaded serves any number of fits."""

    setup: SetupData
    horizon: Horizon
    memory_bytes: int
    device: torch.device
    dtype: torch.dtype
    shard: Shard
    gpu_bytes: int | None = None
    """Of the GPU that is the device. Half is left to the networks."""

    @cached_property
    def monitored(self) -> dict[str, Transitions]:
        """A fixed sample of each table whose losses are logged."""
        return {name: self._transitions(episodes) for name, episodes in self._samples.items()}

    @property
    def probe(self) -> States:
        """Raw states of the first monitored table."""
        return next(iter(self._samples.values())).states

    @property
    def memory_share(self) -> float:
        """Of the memory for training, what the whole train split would take. Above 1 it is read in chunks."""
        return self.setup.log.train.rows / self._most_rows

    def shuffled(self, size: int, seed: int, start: int = 0) -> Iterator[AnyBatch]:
        """Batches without end, from number `start` on. Each pass serves every transition, in a new order."""
        for number in itertools.count():
            rng = np.random.default_rng([seed, self.shard.rank, number])
            for part in self._parts(seed=int(rng.integers(2**32))):
                rows = min(size, len(part))
                count = -(-len(part) // rows)
                # The last batch is filled up from the first, since a short one would make a noisy update.
                order = np.resize(part.drawn(rng), count * rows)
                if start < count:
                    # Skipping keeps each batch's alignment in memory, on which a product's last bit can depend.
                    yield from itertools.islice(part.updates(rows, torch.from_numpy(order)), start, None)
                start = max(start - count, 0)

    def one_pass(self, size: int) -> Iterator[Batch]:
        """Every transition exactly once or, with sample weights, in proportion to its own."""
        for part in self._parts(seed=0):
            yield from part.batches(size, MOST_REPEATS)

    def resident(self) -> Transitions:
        """Those of the whole train split, whatever the shard, or of as large a sample as fits in memory."""
        if self.memory_share <= 1 and self.shard.processes == 1:
            return self._whole
        return self._transitions(self.setup.log.train.load(self._most_rows))

    def _parts(self, seed: int) -> Iterator[Transitions]:
        train = self.setup.log.train
        if train.rows <= self._most_rows:
            parts: Iterable[Transitions] = [self._whole]
        else:
            parts = map(self._transitions, map(self.shard.of, train.chunks(self._most_rows, seed)))
        found = False
        for part in filter(len, parts):
            found = True
            yield part
        if not found:
            raise DataError(_nothing_to_learn(self.shard.processes, self.setup.log.schema.noun))

    @cached_property
    def _whole(self) -> Transitions:
        return self._transitions(self.shard.of(self.setup.log.train.load()))

    @cached_property
    def _samples(self) -> dict[str, Episodes]:
        log = self.setup.log
        first = {"train_sample": log.train} if log.eval is None else {"eval": log.eval}
        further = {f"eval_{name}": dataset for name, dataset in log.further_eval.items()}
        return {name: dataset.load(MONITORED_ROWS) for name, dataset in (first | further).items()}

    @cached_property
    def _most_rows(self) -> int:
        """Two chunks are alive while one follows the other, and reading one takes about three raw copies."""
        raw_bytes = self.setup.log.train.row_bytes
        sample = next(iter(self.monitored.values()))
        bookkeeping_bytes = 200 + 3 * 8 * len(self.setup.log.train.group_columns)
        rows = self.memory_bytes / 2 / (3 * raw_bytes + 2 * sample.state_bytes + bookkeeping_bytes)
        if self.gpu_bytes is not None:
            rows = min(rows, self.gpu_bytes / 2 / (2 * sample.device_bytes))
        return max(1, int(rows))

    def _transitions(self, episodes: Episodes) -> Transitions:
        return Transitions.of(episodes, self.setup.problem(), self.horizon).to(self.device, self.dtype)


class StepModule(LightningDataModule):
    """Serves each epoch's steps. A step is several batches, which spreads Lightning's cost for a step over them."""

    def __init__(self, steps_of_epoch: Callable[[], Iterator[Iterable[AnyBatch]]]) -> None:
        super().__init__()
        self._steps_of_epoch = steps_of_epoch

    def __iter__(self) -> Iterator[Iterable[AnyBatch]]:
        return self._steps_of_epoch()

    def train_dataloader(self) -> Iterable[Iterable[AnyBatch]]:
        return self


def _nothing_to_learn(processes: int, noun: str) -> str:
    if processes > 1:
        return f"The train split has too few {noun}s for {processes} processes. Lower trainer_options.devices."
    return (
        "Every row of the train split is the last of an episode that was cut off, so none has a known future to learn "
        "from. Give the columns mdp_id and terminal, set input_table_spec.episode_end to terminal, or use gamma 0."
    )
