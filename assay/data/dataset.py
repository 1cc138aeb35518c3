"""One split of a prepared log. Reading it needs no engine, and no more memory than is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from assay.core.records import Record
from assay.data.episodes import Episodes
from assay.data.from_arrow import to_episodes
from assay.data.io.stored_rows import Selection, StoredRows
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema

PIECES_IN_A_SAMPLE = 16
_ITEMS_AT_HAND, _VALUES_A_PLACE = 4, 16
MOST_BYTES_IN_A_SAMPLE = 320 * 10**6


@dataclass(frozen=True, kw_only=True)
class RewardFigures(Record):
    low: float
    high: float
    mean: float
    mean_absolute: float
    deviation: float


@dataclass(frozen=True, kw_only=True)
class Dataset(Record):
    """Ranges of the stored rows, which are sorted by split and then by a hash of the unit.

    So any stretch of a split is a fair sample of it.
    """

    location: str
    schema: LogSchema  # type: ignore[assignment]
    spans: list[list[int]]
    """[start, stop) in the stored rows."""
    episodes: int
    terminals: int
    rewards: RewardFigures | None
    """None where there are no rows."""
    kept_columns: list[str] = field(default_factory=list)
    group_columns: list[str] = field(default_factory=list)
    mean_candidates: float = 0.0
    """In a row, where rows list them. It is that of the split with the most."""

    @property
    def rows(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    @property
    def row_values(self) -> int:
        """How many values a row's state holds on average: its features, and its mask or its candidates' features."""
        schema = self.schema
        features = len(schema.numeric) + len(schema.categorical) + sum(schema.vector_sizes.values())
        if schema.items:  # a row is judged beside the features of a few items, and holds only the others' numbers
            places = _VALUES_A_PLACE * schema.action_space.slate_size
            return features + _ITEMS_AT_HAND * schema.items.width + round(self.mean_candidates) + places
        return features + round(len(schema.actions) * max(self.mean_candidates, 1))

    @property
    def row_bytes(self) -> int:
        """Of those values. A mask takes one byte for each."""
        return 8 * self.row_values - 7 * len(self.schema.action_space.labels)

    @staticmethod
    def union(datasets: Sequence["Dataset"]) -> "Dataset":
        """Splits of one prepared log, as one."""
        return replace(
            datasets[0],
            spans=[span for dataset in datasets for span in dataset.spans],
            episodes=sum(dataset.episodes for dataset in datasets),
            terminals=sum(dataset.terminals for dataset in datasets),
            rewards=pooled_rewards([(dataset.rows, dataset.rewards) for dataset in datasets if dataset.rewards]),
        )

    def load(self, most_rows: int | None = None, seed: int = 0) -> Episodes:  # type: ignore[override]
        """Every episode, or a seeded sample of whole units. Only a single unit can exceed `most_rows`.

        A sample of very wide rows has fewer.
        """
        stored = StoredRows(self.location)
        most_rows = most_rows and min(most_rows, MOST_BYTES_IN_A_SAMPLE // max(self.row_bytes, 1))
        if most_rows is None or self.rows <= most_rows:
            return self._decode(stored.read(self.spans), self._items())
        return self._decode(stored.read(self._sample(stored, most_rows, seed)), self._items())

    def chunks(self, most_rows: int, seed: int | None = None) -> Iterator[Episodes]:
        """Every episode once, in chunks of whole units. A seed shuffles the order of the chunks."""
        stored, items = StoredRows(self.location), self._items()
        for piece in self._pieces(stored, most_rows, seed):
            yield self._decode(stored.read([piece]), items)

    def _sample(self, stored: StoredRows, most_rows: int, seed: int) -> list[tuple[int, int]]:
        pieces = self._pieces(stored, max(most_rows // PIECES_IN_A_SAMPLE, 1), seed)
        fitting = np.searchsorted(np.cumsum([stop - start for start, stop in pieces]), most_rows, side="right")
        return sorted(pieces[: max(int(fitting), 1)])

    def _pieces(self, stored: StoredRows, most_rows: int, seed: int | None) -> list[tuple[int, int]]:
        pieces = [piece for start, stop in self.spans for piece in pairwise(stored.cuts(start, stop, most_rows))]
        return pieces if seed is None else [pieces[i] for i in np.random.default_rng(seed).permutation(len(pieces))]

    def _items(self) -> KeyedCatalogue | None:
        return KeyedCatalogue.load(self.location, self.schema.items) if self.schema.items else None

    def _decode(self, rows: Selection, items: KeyedCatalogue | None) -> Episodes:
        return to_episodes(rows, self.schema, self.kept_columns, self.group_columns, items)


class AllFolds(Dataset):
    """A span for each fold. A sample takes as many rows from each, so that it judges an even mixture."""

    def _sample(self, stored: StoredRows, most_rows: int, seed: int) -> list[tuple[int, int]]:
        folds = (replace(self, spans=[span]) for span in self.spans)
        return [piece for fold in folds for piece in Dataset._sample(fold, stored, most_rows // len(self.spans), seed)]


def pooled_rewards(parts: list[tuple[int, RewardFigures]]) -> RewardFigures | None:
    if not parts:
        return None
    rows, figures = zip(*parts, strict=True)
    mean = float(np.average([part.mean for part in figures], weights=rows))
    variance = np.average([part.deviation**2 + (part.mean - mean) ** 2 for part in figures], weights=rows)
    return RewardFigures(
        low=min(part.low for part in figures),
        high=max(part.high for part in figures),
        mean=mean,
        mean_absolute=float(np.average([part.mean_absolute for part in figures], weights=rows)),
        deviation=float(np.sqrt(variance)),
    )
