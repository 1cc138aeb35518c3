"""The folds of `cross_fit` and of nested `folds`: each is a run in a folder of its own, on rows that they share."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from assay.core.files.run_files import BEST_CONFIG_FILE, BEST_WEIGHTS_FILE, FOLDS, METRICS_FILE, PARITY_FILE, SETUP_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.results.training import TrainingReport
from assay.data.setup import SetupData
from assay.data.spec import Fold
from assay.workflow.config import RunConfig
from assay.workflow.run import Run
from assay.workflow.run_folder.opening import open_run
from assay.workflow.stages.prepare import prepare_fold
from assay.workflow.stages.train import Trained, write_best_config


def fold_folder(folder: Path, fold: Fold) -> Path:
    return folder / FOLDS / fold.name


def all_folds(config: RunConfig) -> list[Fold]:
    """Empty for a run without folds, and for one of nested folds itself."""
    spec = config.input_table_spec
    if spec.cross_fit:
        return [Fold(outer) for outer in range(spec.cross_fit.folds)]
    return spec.folds.all() if spec.folds and not spec.folds.only else []


def fold_config(config: RunConfig, fold: Fold) -> RunConfig:
    spec = config.input_table_spec
    if spec.folds:
        return replace(config, input_table_spec=replace(spec, folds=replace(spec.folds, only=fold)), publisher=())
    if config.warmstart_path:  # any other of the earlier policies has learned from this fold's rows
        earlier = Path(config.warmstart_path)
        own = Fold(fold.outer % SetupData.load(earlier / SETUP_FILE).log.split_rule.folds)
        config = replace(config, warmstart_path=str(fold_folder(earlier, own)))
    return replace(config, publisher=())


@contextmanager
def open_folds(run: Run, setup: SetupData, folds: Sequence[Fold]) -> Iterator[list[tuple[Run, SetupData]]]:
    """Each fold's run, with its own splits and features."""
    with ExitStack() as stack:
        opened = []
        for fold in folds:
            inputs = replace(run.inputs, fold_log=setup.log.of_fold(fold) if setup.log.cells else None)
            config, folder = fold_config(run.config, fold), fold_folder(run.folder, fold)
            own = stack.enter_context(open_run(config, inputs, folder, resume=True))
            own = replace(own, record=replace(own.record, origin=run.record.origin))
            opened.append((own, prepare_fold(own, setup, run.folder)))
        yield opened


def adopt_all(run: Run, setup: SetupData, folds: Sequence[Trained]) -> RLTrainingOutput:
    """The output of a mixture, as yet without files. Its curves and trials are those of the first fold."""
    output = _adopted(run, folds[0].output, (BEST_WEIGHTS_FILE, METRICS_FILE))
    write_best_config(run, folds[0].plan)
    return replace(output, training_report=_joint_report([each.report for each in folds]), setup_data=setup)


def adopt_first(run: Run, first: RLTrainingOutput) -> RLTrainingOutput:
    """Make the first fold's policy the run's own. It is named in advance, so no test result has chosen it."""
    exported = {name: Path(path).name for name, path in first.output_paths.items()}
    output = _adopted(run, first, (*exported.values(), PARITY_FILE, BEST_WEIGHTS_FILE, METRICS_FILE, BEST_CONFIG_FILE))
    first.setup_data.save(run.folder / SETUP_FILE)
    paths = {name: str(run.folder / file) for name, file in exported.items()}
    return replace(output, output_paths=paths, named_model_ids=first.named_model_ids)


def _adopted(run: Run, first: RLTrainingOutput, files: Sequence[str]) -> RLTrainingOutput:
    for name in files:
        if (first.run_folder / name).exists():
            (run.folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(first.run_folder / name, run.folder / name)
    record = run.record
    return replace(first, workflow_id=record.workflow_id, named_model_ids=record.named_model_ids, run_folder=run.folder)


def _joint_report(reports: Sequence[TrainingReport]) -> TrainingReport:
    warnings = [
        text if all(text in other.warnings for other in reports) else f"Fold {number}: {text}"
        for number, report in enumerate(reports)
        for text in report.warnings
    ]
    epochs = [report.best_epoch for report in reports]
    solutions = [solution for report in reports for solution in report.solutions]
    return replace(reports[0], warnings=list(dict.fromkeys(warnings)), best_epoch_by_fold=epochs, solutions=solutions)
