"""Nested k-fold: each fold is a run of its own, and their estimates are pooled."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import BEST_CONFIG_FILE, BEST_WEIGHTS_FILE, FOLDS, METRICS_FILE, PARITY_FILE, SETUP_FILE
from assay.core.results.cross_validation import CrossValidation, FoldEstimate
from assay.core.results.evaluation import Evaluation, Interval, Margin
from assay.core.results.output import RLTrainingOutput
from assay.data.spec import Fold
from assay.workflow.config import RunConfig
from assay.workflow.run import Run


def all_folds(run: Run) -> list[Fold]:
    """Empty for a run without folds, and for a fold itself."""
    folds = run.config.input_table_spec.folds
    if not folds or folds.only:
        return []
    if run.inputs.setup_data:
        raise ConfigError("setup_data is one split, and folds need a split each. Pass it as saved_setup_data.")
    return folds.all()


def fold_config(config: RunConfig, fold: Fold) -> RunConfig:
    spec = config.input_table_spec
    assert spec.folds is not None
    return replace(config, input_table_spec=replace(spec, folds=replace(spec.folds, only=fold)), publisher=())


def adopt_first(outputs: Mapping[Fold, RLTrainingOutput], run: Run) -> RLTrainingOutput:
    """Make the first fold's policy the run's own. It is named in advance, so no test result has chosen it."""
    first, folder = next(iter(outputs.values())), run.folder
    exported = {name: Path(path).name for name, path in first.output_paths.items()}
    for name in (*exported.values(), PARITY_FILE, BEST_WEIGHTS_FILE, METRICS_FILE, BEST_CONFIG_FILE):
        if (first.run_folder / name).exists():
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(first.run_folder / name, folder / name)
    first.setup_data.save(folder / SETUP_FILE)
    return replace(
        first,
        workflow_id=run.record.workflow_id,
        output_paths={name: str(folder / file) for name, file in exported.items()},
        validation_result=None,
        publishing_result=None,
        cross_validation=pool([_estimate(fold, output) for fold, output in outputs.items()]),
        run_folder=folder,
    )


def pool(folds: Sequence[FoldEstimate]) -> CrossValidation:
    return CrossValidation(
        folds=list(folds),
        value=_pooled(folds, [fold.value for fold in folds]),
        logged=_pooled(folds, [fold.logged for fold in folds]),
        lift=_pooled(folds, [fold.lift for fold in folds]),
    )


def _estimate(fold: Fold, output: RLTrainingOutput) -> FoldEstimate:
    evaluation = output.evaluation
    if evaluation is None:
        raise DataError(f"The test split of fold {fold.name} is empty. Lower input_table_spec.folds.outer.")
    primary = evaluation.estimates[evaluation.primary]
    return FoldEstimate(
        outer=fold.outer,
        inner=fold.inner,
        folder=f"{FOLDS}/{fold.name}",
        episodes=evaluation.episodes,
        value=Interval(primary.value, primary.lower, primary.upper),
        logged=evaluation.logged,
        lift=evaluation.lift,
        shared_margin=_shared_margin(evaluation),
    )


def _shared_margin(evaluation: Evaluation) -> Margin | None:
    """None where the result doesn't tell the sampling error from the rest."""
    margins = [margin for name, margin in evaluation.lift_margins.items() if name not in ("sampling", "rare_events")]
    if not evaluation.lift_margins:
        return None
    return Margin(sum(margin.below for margin in margins), sum(margin.above for margin in margins))


def _pooled(folds: Sequence[FoldEstimate], intervals: Sequence[Interval]) -> Interval:
    """Outer folds share no test episode, so their sampling errors add in squares. All other errors simply add.

    Inner folds share their test episodes, and all folds share a model's faults and whatever the log doesn't show.
    """
    weight = np.array([fold.episodes for fold in folds]) / sum(fold.episodes for fold in folds)
    outer = [fold.outer for fold in folds]
    value, lower, upper = np.array([(each.value, each.lower, each.upper) for each in intervals]).T
    shared = np.array([astuple(fold.shared_margin or Margin(np.inf, np.inf)) for fold in folds]).T
    reach = np.stack([value - lower, upper - value])
    shared = np.minimum(shared, reach)
    below, above = shared @ weight + [np.linalg.norm(np.bincount(outer, weight * own)) for own in reach - shared]
    mean = weight @ value
    return Interval(float(mean), float(mean - below), float(mean + above))
