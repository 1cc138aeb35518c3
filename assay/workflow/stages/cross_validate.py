"""The estimates of each fold's policy on its own fold, and of all together."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from assay.core.files.run_files import EXPORTED_FILE, RESULT_FILE
from assay.core.results.cross_validation import CrossValidation, FoldEstimate
from assay.core.results.evaluation import Evaluation, Interval, Margin
from assay.core.results.output import RLTrainingOutput
from assay.data.spec import Fold
from assay.evaluation.evaluator import Evaluator
from assay.policy.out_of_fold import OutOfFold
from assay.workflow.folds import fold_folder
from assay.workflow.run import load_output
from assay.workflow.run_folder.folder import hold


def of_mixture(policy: OutOfFold, evaluator: Evaluator, evaluation: Evaluation) -> CrossValidation:
    """The `evaluation` has pooled the folds already, row by row."""
    episodes, confidence, estimates = evaluator.episodes, evaluation.confidence, []
    fold = policy.folds(episodes.states)[episodes.first_row]
    for outer in np.unique(fold[episodes.is_start]).tolist():
        found = evaluator.compare(policy, among=fold == outer)
        estimates.append(
            FoldEstimate(
                outer=outer,
                inner=0,
                folder=str(fold_folder(Path(), Fold(outer))),
                episodes=int(np.sum(fold == outer)),
                value=found.value(confidence),
                logged=found.possible.interval(found.baseline, confidence),
                lift=found.lift(confidence),
            )
        )
    value, logged, lift = _value(evaluation), evaluation.logged, evaluation.lift
    return CrossValidation(folds=estimates, value=value, logged=logged, lift=lift, is_mixture=True)


def of_nested(
    output: RLTrainingOutput, folds: Sequence[Fold], evaluate: Callable[[RLTrainingOutput], Evaluation]
) -> CrossValidation:
    """`output` has the first fold's policy and its evaluation. A fold's result is stored, and has no verdict."""
    estimates = []
    for fold in folds:
        folder = fold_folder(output.run_folder, fold)
        with hold(folder):
            if not (folder / RESULT_FILE).exists():
                own = load_output(folder / EXPORTED_FILE)
                found = output.evaluation if fold == folds[0] else evaluate(own)
                replace(own, evaluation=found, audit=output.audit).save(folder / RESULT_FILE)
            estimates.append(_estimate(fold, RLTrainingOutput.load(folder / RESULT_FILE)))
    return pool(estimates)


def pool(folds: Sequence[FoldEstimate]) -> CrossValidation:
    return CrossValidation(
        folds=list(folds),
        value=_pooled(folds, [fold.value for fold in folds]),
        logged=_pooled(folds, [fold.logged for fold in folds]),
        lift=_pooled(folds, [fold.lift for fold in folds]),
    )


def _estimate(fold: Fold, output: RLTrainingOutput) -> FoldEstimate:
    evaluation = output.evaluation
    assert evaluation is not None
    return FoldEstimate(
        outer=fold.outer,
        inner=fold.inner,
        folder=str(fold_folder(Path(), fold)),
        episodes=evaluation.episodes,
        value=_value(evaluation),
        logged=evaluation.logged,
        lift=evaluation.lift,
        shared_margin=_shared_margin(evaluation),
    )


def _value(evaluation: Evaluation) -> Interval:
    primary = evaluation.estimates[evaluation.primary]
    return Interval(primary.value, primary.lower, primary.upper)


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
