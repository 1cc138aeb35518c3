"""Checks a config and its table as a run would, and says what the log could show. Nothing is trained or kept."""

from assay.commands.coverage import coverage_warnings, smallest_lift
from assay.core.config.base import dump
from assay.core.results.check import CheckedFeature, CheckResult, SplitSize
from assay.data.setup import SetupData
from assay.features.normalization import STATE
from assay.training.startup.start import refuse_unusable_controls
from assay.workflow.config import RunConfig
from assay.workflow.folds import fold_config
from assay.workflow.inputs import RunInputs
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.prepare import check_settings, setup_of, temporary_log
from assay.workflow.stages.train import training_plan

_MOST_SAMPLE_ROWS = 50_000
_MOST_SAMPLE_VALUES = 2**23


def check(config: RunConfig) -> CheckResult:
    """Of a config with folds, the splits are those of the first."""
    check_settings(config)
    if folds := config.input_table_spec.folds:
        config = fold_config(config, folds.only or folds.all()[0])
    with temporary_log(config) as log:
        setup = setup_of(config, log, RunInputs())
        if log.train.rows:
            refuse_unusable_controls(training_plan(config, setup))
        return _result(config, setup)


def _result(config: RunConfig, setup: SetupData) -> CheckResult:
    log, summary, features = setup.log, setup.log.summary, setup.normalization_data_map[STATE].features
    sample = log.train.load(min(_MOST_SAMPLE_ROWS, _MOST_SAMPLE_VALUES // len(features)), config.seed)
    splits = {"train": log.train, "eval": log.eval, "test": log.test}
    of_features = [text for data in setup.normalization_data_map.values() for text in data.warnings if log.train.rows]
    return CheckResult(
        rows=summary.rows,
        episodes=summary.episodes,
        terminals=summary.terminals,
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
        smallest_lift=smallest_lift(log, sample, config.model.horizon.gamma),
        warnings=[*summary.warnings, *of_features, *coverage_warnings(log, sample)],
        audit=audit_log(setup, config.validator, dump(config), config.seed).findings,
    )
