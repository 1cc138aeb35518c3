"""The files of a run folder that hold rows of the log. They are no more readable than the log."""

from contextlib import suppress

from assay.core.errors import DataError
from assay.core.files.access import OWNER_ONLY, mode_for_copy
from assay.core.files.layout import Layout, layout_of, own_files
from assay.core.files.run_files import PARITY_FILE, PREDICTIONS, RUN_FILE
from assay.data.io.listing import list_files
from assay.workflow.config import RunConfig
from assay.workflow.run import Run
from assay.workflow.run_folder.folder import STORED_ROWS, fold_folders


def rows_of_policy(config: RunConfig) -> Layout:
    return layout_of(PARITY_FILE, *(f"{PREDICTIONS}/{split}.parquet" for split in config.prediction_splits))


def admit_readers(run: Run, copies: Layout) -> None:
    """Open new copies, which begin as their owner's alone, to those who can read every file of the log."""
    mode = _widest_mode(run) & (run.folder / RUN_FILE).stat().st_mode  # which shows the umask
    for copy in own_files(run.folder, copies):
        copy.chmod(mode)


def narrow_readers(run: Run) -> None:
    """Close a resumed run's copies to those who can't read the log today."""
    layout, folders = {**STORED_ROWS, **rows_of_policy(run.config)}, (run.folder, *fold_folders(run.folder))
    copies = [copy for folder in folders for copy in own_files(folder, layout) if copy.is_file()]
    mode = _widest_mode(run) if copies else OWNER_ONLY
    for copy in copies:
        with suppress(PermissionError):  # it is a colleague's
            copy.chmod(mode & copy.stat().st_mode)


def _widest_mode(run: Run) -> int:
    """The owner's alone, where a table is in memory, in a catalog or at a URI."""
    spec, setup = run.config.input_table_spec, run.inputs.setup_data
    named = [spec.table_name, spec.eval_table, spec.test_table, *spec.further_eval_tables.values()]
    named += [spec.outcomes.table_name] if spec.outcomes else []
    named += [spec.item_table.table_name] if spec.item_table else []
    tables = [setup.log.train.location] if setup else [each for each in named if each is not None]
    if not all(isinstance(table, str) for table in tables):
        return OWNER_ONLY
    try:
        return mode_for_copy([file for table in tables for file in list_files(str(table))], run.folder)
    except (DataError, FileNotFoundError):  # a server may compact a file meanwhile
        return OWNER_ONLY
