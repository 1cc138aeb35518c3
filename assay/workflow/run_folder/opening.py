"""Holding a folder for a run, and leaving it as it was where the run is refused."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import EXPORTED_FILE, RESULT_FILE, SETUP_FILE
from assay.core.signals import interruptible
from assay.nets.threads import limited_threads
from assay.publishers.switching import in_step
from assay.training.checkpoint import LAST
from assay.workflow.config import RunConfig
from assay.workflow.run import Run, RunInputs
from assay.workflow.run_folder import folder as folders
from assay.workflow.run_folder import reset as resets
from assay.workflow.run_folder.origin import stored_origin, with_origin
from assay.workflow.run_folder.resume import begin
from assay.workflow.run_folder.row_copies import narrow_readers
from assay.workflow.stages.prepare import check_settings


@contextmanager
def open_run(
    config: RunConfig, inputs: RunInputs, folder: Path, *, resume: bool = False, reset: bool = False
) -> Iterator[Run]:
    check_settings(config)
    threads = limited_threads(config.resource_options.threads)
    with interruptible(), threads, folders.hold(folder), in_step(config.publisher):
        resets.recover(folder)
        try:
            origin = stored_origin(folder) if resume else None
            run = Run(config, inputs, folder, begin(config, inputs, folder, resume=resume, reset=reset))
            with _undone_if_refused(folder, reset=reset):
                narrow_readers(run)
                yield with_origin(run, origin)
            resets.drop_earlier(folder)
        finally:
            resets.recover(folder)


@contextmanager
def _undone_if_refused(folder: Path, *, reset: bool) -> Iterator[None]:
    try:
        yield
    except (ConfigError, DataError):
        if reset and resets.is_set_aside(folder) and not (folder / RESULT_FILE).exists():
            resets.bring_back(folder)
        elif not any((folder / name).exists() for name in (SETUP_FILE, LAST, EXPORTED_FILE, RESULT_FILE)):
            folders.clear(folder)  # no work was done: the same command should run once the mistake is mended
        raise
