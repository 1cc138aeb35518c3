"""Checks a config and its table as a run would, and says what the log could show. Nothing is trained or kept."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assay.commands.action_kinds import COMMANDS_BY_KIND
from assay.core.config.base import dump
from assay.core.results.check import CheckedFeature, CheckResult, SplitSize
from assay.core.wording import counted, figure
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.uncertainty.fold_overlap import fold_overlap
from assay.features.normalization import ACTION, STATE
from assay.training.startup.controls import refuse_unusable_controls
from assay.validators.policy_improvement import PolicyImprovement
from assay.workflow.config import RunConfig
from assay.workflow.plan import training_plan
from assay.workflow.run import RunInputs
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.foresee import refusals_of
from assay.workflow.stages.prepare import check_settings, setup_of, temporary_log

_FEW_ROWS = 30
_FEW_TEST_EPISODES = 30
_MOST_SAMPLE_ROWS = 50_000
_MOST_SAMPLE_VALUES = 2**23


def check(config: RunConfig) -> CheckResult:
    """Of a config with folds, the splits are those of the first."""
    check_settings(config)
    if (folds := config.input_table_spec.folds) and folds.only:
        config = replace(config, publisher=())
    with temporary_log(config) as log:
        setup = setup_of(config, log, RunInputs())
        if log.train.rows:
            refuse_unusable_controls(training_plan(config, setup))
        return _result(config, setup)


def _result(config: RunConfig, setup: SetupData) -> CheckResult:
    log, summary, features = setup.log, setup.log.summary, setup.normalization_data_map[STATE].features
    sample = log.train.load(min(_MOST_SAMPLE_ROWS, _MOST_SAMPLE_VALUES // max(len(features), 1)), config.seed)
    if log.schema.items:
        of_items = setup.normalization_data_map[ACTION].features
        features = features | {f"{name} (of the item)": spec for name, spec in of_items.items()}
    splits = {"train": log.train, "eval": log.eval, "test": log.test}
    of_features = [text for data in setup.normalization_data_map.values() for text in data.warnings if log.train.rows]
    audit = audit_log(setup, config.validator, dump(config), config.seed)
    has_baseline = any(isinstance(each, PolicyImprovement) and each.baseline != "logged" for each in config.validator)
    return CheckResult(
        rows=summary.rows,
        episodes=summary.episodes,
        terminals=summary.terminals,
        decisions=summary.decisions,
        kind=log.schema.kind,
        actions=log.schema.actions,
        action_counts=summary.action_counts,
        propensity_low=summary.propensity_low,
        propensity_high=summary.propensity_high,
        logged_value=summary.logged_value,
        splits={
            name: SplitSize(split.rows, split.episodes) if split else SplitSize(0, 0) for name, split in splits.items()
        },
        features={
            name: CheckedFeature(spec.feature_type, spec.missing, len(spec.codes) or None)
            for name, spec in features.items()
        },
        cross_fit_folds=log.split_rule.folds if log.split_rule.is_cross_fit else None,
        smallest_lift=_smallest_lift(log, sample, config.model.horizon.gamma, has_baseline),
        warnings=[*summary.warnings, *of_features, *_coverage_warnings(log, sample)],
        audit=audit.findings,
        outcomes=summary.outcomes,
        refusals=refusals_of(config, setup, audit, runs_files=False),
    )


def _coverage_warnings(log: PreparedLog, sample: Episodes) -> Iterator[str]:
    noun = log.schema.noun
    if not log.train.rows:
        yield f"No {noun} fell into the train split, so a run would be refused. Log more {noun}s."
    if (judged := log.judged) is None:
        yield "The test split is empty, so a run can show no lift."
    elif judged.episodes < _FEW_TEST_EPISODES:
        yield f"The test split has only {counted(judged.episodes, noun)}, which can show only a very large lift."
    if (rewards := log.whole.rewards) and rewards.low == rewards.high and not log.schema.sequential:
        yield f"Every reward is {figure(rewards.low)}, so no policy can earn more than another."
    counts = log.summary.action_counts
    if len(log.schema.action_space.labels) == 1:
        yield f"The log holds one action, '{log.schema.actions[0]}', so there is nothing to choose."
    if rare := [f"'{name}' ({count})" for name, count in counts.items() if count < _FEW_ROWS]:
        yield (
            f"Thin coverage: {counted(len(rare), 'action')} with fewer than {_FEW_ROWS} rows, of which little can be "
            f"learned or shown: {', '.join(rare[:10])}."
        )
    yield from COMMANDS_BY_KIND[log.schema.kind].propensity_warnings(sample, log.schema)


def _smallest_lift(log: PreparedLog, sample: Episodes, gamma: float, has_baseline: bool) -> float | None:
    """About half the width of the lift's 95% interval on the test split, for a policy that is unlike the logger.

    That is the standard error of the logged value, times the root of the variance of that policy's importance weights.
    """
    if (judged := log.judged) is None or sample.is_start.sum() < 2:
        return None
    # To a bandit each row is a start.
    starts = sample.is_start.astype(int) if gamma else np.bincount(sample.episode)
    totals = sample.returns(gamma) * starts if gamma else sample.returns(1.0)
    if sample.sample_weight is not None:
        starts, totals = starts * sample.sample_weight, totals * sample.sample_weight
    errors = np.bincount(sample.unit, totals - totals.sum() / starts.sum() * starts) / starts.sum()
    standard_error = np.sqrt(np.square(errors).sum() * sample.count / judged.episodes)
    if log.split_rule.is_cross_fit:
        standard_error *= np.sqrt(1 + fold_overlap(sample.states.option_counts.mean()))
    weight = COMMANDS_BY_KIND[log.schema.kind].mean_weight(sample)
    weight_variance = 2 * weight if has_baseline else max(weight - 1, 1)  # a baseline has weights of its own
    return float(1.96 * standard_error * np.sqrt(weight_variance)) or None
