"""A policy's decisions on a run's split, written a piece at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from assay.core.files.access import OWNER_ONLY
from assay.data.dataset import Dataset
from assay.data.io.table_writer import write_table
from assay.serving.load import load_policy


def write_decisions(policy_path: Path, dataset: Dataset, id_columns: Sequence[str], path: Path) -> None:
    """Where the log has no ids, the features say which decision a row is."""
    policy = load_policy(policy_path)

    def pieces() -> Iterator[pa.Table]:
        for episodes in dataset.chunks(policy.rows_in_a_piece):
            states = episodes.states.take(slice(len(episodes)))
            kept = {name: episodes.columns[name] for name in id_columns} or states.numeric | states.categorical
            columns = {name: pa.array(values if values.ndim == 1 else list(values)) for name, values in kept.items()}
            yield policy.decide(states, columns)

    write_table(pieces(), path, OWNER_ONLY)
