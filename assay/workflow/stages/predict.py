"""A policy's decisions on a run's split, written a piece at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from assay.core.files.access import OWNER_ONLY
from assay.core.files.run_files import PREDICTIONS
from assay.data.dataset import Dataset
from assay.data.io.table_writer import write_table
from assay.data.setup import SetupData
from assay.serving.load import load_policy
from assay.workflow.run import Run
from assay.workflow.run_folder.row_copies import admit_readers, rows_of_policy


def predict(run: Run, setup: SetupData, policy_path: Path) -> None:
    for split in run.config.prediction_splits:
        if dataset := getattr(setup.log, split):
            pieces = _decisions(policy_path, dataset, setup.log.summary.id_columns)
            write_table(pieces, run.folder / PREDICTIONS / f"{split}.parquet", OWNER_ONLY)
    admit_readers(run, rows_of_policy(run.config))


def _decisions(policy_path: Path, dataset: Dataset, id_columns: Sequence[str]) -> Iterator[pa.Table]:
    """Where the log has no ids, the features say which decision a row is."""
    policy = load_policy(policy_path)
    for episodes in dataset.chunks(policy.rows_in_a_piece):
        states = episodes.states.take(slice(len(episodes)))
        kept = {name: episodes.columns[name] for name in id_columns} or states.numeric | states.categorical
        columns = {name: pa.array(values if values.ndim == 1 else list(values)) for name, values in kept.items()}
        yield policy.decide(states, columns)
