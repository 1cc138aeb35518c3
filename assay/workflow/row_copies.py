"""The files of a run folder that hold rows of the log. They are no more readable than the log."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from assay.core.access import Readers
from assay.core.layout import Layout, layout_of, own_files
from assay.core.run_files import PARITY_FILE, PREDICTIONS, RUN_FILE
from assay.workflow.config import RunConfig
from assay.workflow.folder import STORED_ROWS, fold_folders
from assay.workflow.preparation import Given


def rows_of_policy(config: RunConfig) -> Layout:
    return layout_of(PARITY_FILE, *(f"{PREDICTIONS}/{split}.parquet" for split in config.prediction_splits))


def admit_readers(config: RunConfig, given: Given, folder: Path, copies: Layout) -> None:
    """Open new copies, which begin as their owner's alone, to those who can read every file of the log."""
    readers, usual_mode = _readers(config, given), (folder / RUN_FILE).stat().st_mode
    for copy in own_files(folder, copies):
        readers.admit(copy, usual_mode)


def narrow_readers(config: RunConfig, given: Given, folder: Path) -> None:
    """Close a resumed run's copies to those who can't read the log today."""
    readers, layout = _readers(config, given), {**STORED_ROWS, **rows_of_policy(config)}
    for copy in (copy for run in (folder, *fold_folders(folder)) for copy in own_files(run, layout)):
        with suppress(PermissionError):  # it is a colleague's
            readers.admit(copy, copy.stat().st_mode)


def _readers(config: RunConfig, given: Given) -> Readers:
    """Nobody, where a table is in memory, in a catalog or at a URI."""
    spec = config.input_table_spec
    tables = [spec.table_name, spec.eval_table, spec.test_table, *spec.further_eval_tables.values()]
    if given.setup_data:
        tables = [given.setup_data.log.train.location]
    files = [list(_files(table)) if isinstance(table, str) else [] for table in tables if table is not None]
    return Readers.of(file for some in files for file in some) if all(files) else Readers()


def _files(table: str) -> Iterator[Path]:
    for name in [table] if Path(table).exists() else glob.glob(table, recursive=True):
        inside = glob.glob(f"{glob.escape(name)}/**", recursive=True)  # unlike rglob, it follows links as a reader does
        yield from filter(Path.is_file, map(Path, [name, *inside]))
