"""A policy's decisions on a run's split, written a piece at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from assay.core.files.access import OWNER_ONLY
from assay.core.files.run_files import PREDICTIONS
from assay.data.dataset import Dataset
from assay.data.io.table_writer import write_table
from assay.data.setup import PreparedLog, SetupData
from assay.data.spec import Fold
from assay.serving.load import LoadedPolicy, load_policy
from assay.workflow.run import Run
from assay.workflow.run_folder.row_copies import admit_readers, rows_of_policy


def predict(run: Run, setup: SetupData, policy_path: Path) -> None:
    """Under `cross_fit` all rows test, each with the decision of the policy that never saw it."""
    log, policy = setup.log, load_policy(policy_path)
    for split in run.config.prediction_splits:
        if log.split_rule.is_cross_fit:
            write_table(_out_of_fold(policy, log), run.folder / PREDICTIONS / f"{split}.parquet", OWNER_ONLY)
        elif dataset := getattr(log, split):
            pieces = _decisions(policy, dataset, log.summary.id_columns)
            write_table(pieces, run.folder / PREDICTIONS / f"{split}.parquet", OWNER_ONLY)
    admit_readers(run, rows_of_policy(run.config))


def _out_of_fold(mixture: LoadedPolicy, log: PreparedLog) -> Iterator[pa.Table]:
    for fold, member in enumerate(mixture.members):
        if own := log.of_fold(Fold(fold)).test:
            for piece in _decisions(member, own, log.summary.id_columns):
                names = [f"input_{name}" if name.lower() == "fold" else name for name in piece.column_names]
                yield piece.rename_columns(names).append_column("fold", pa.repeat(fold, len(piece)))


def _decisions(policy: LoadedPolicy, dataset: Dataset, id_columns: Sequence[str]) -> Iterator[pa.Table]:
    """Where the log has no ids, the features say which decision a row is."""
    for episodes in dataset.chunks(policy.rows_in_a_piece):
        states = episodes.states.take(slice(len(episodes)))
        kept = {name: episodes.columns[name] for name in id_columns} or states.numeric | states.categorical
        columns = {name: pa.array(values if values.ndim == 1 else list(values)) for name, values in kept.items()}
        yield policy.decide(states, columns)
