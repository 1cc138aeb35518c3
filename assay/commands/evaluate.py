"""Judging a policy that this run didn't train: a file from anywhere, a constant action, or a rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from assay.audit.auditor import Audit
from assay.commands.rules import constant_action, sql_rule
from assay.core.config.base import dump
from assay.core.console import note, warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import DEFAULT_MODEL, SETUP_FILE
from assay.core.records import Record
from assay.core.results.audit import Finding
from assay.core.results.evaluation import Evaluation
from assay.core.results.output import RLTrainingOutput
from assay.core.results.validation import ValidationResult
from assay.data.prepare.identify import identify
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.evaluator import Evaluator
from assay.evaluation.models.support import find_gaps
from assay.features.normalization import STATE
from assay.nets.threads import limited_threads
from assay.policy.policy import Policy
from assay.publishers.file_system import first_registry
from assay.serving.load import load_policy
from assay.validators.base import ValidationContext
from assay.validators.beats_live import BeatsLive
from assay.validators.verdict import reach_verdict
from assay.workflow.config import RunConfig
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.evaluate import evaluator_of_test_split, stated_confidence
from assay.workflow.stages.prepare import temporary_log

Split = Literal["test", "all"]

MOST_NAMED = 8


@dataclass(frozen=True)
class GivenPolicy:
    """A policy to judge, which takes its final form once the log's actions are known."""

    for_log: Callable[[LogSchema], Policy]
    path: Path | None = None
    actions: tuple[str, ...] = ()
    """Discrete actions that it may take, whether or not the log holds them."""

    @classmethod
    def from_file(cls, path: Path) -> Self:
        loaded = load_policy(path)
        actions = loaded.description.actions if loaded.description.kind == "discrete" else ()
        return cls(loaded.for_log, path.resolve(), tuple(actions))

    @classmethod
    def from_action(cls, values: Sequence[str]) -> Self:
        return cls(lambda schema: constant_action(values, schema))

    @classmethod
    def from_rule(cls, expressions: Sequence[str]) -> Self:
        return cls(lambda schema: sql_rule(expressions, schema))


@dataclass(frozen=True)
class Judgement(Record):
    evaluation: Evaluation
    validation_result: ValidationResult
    audit: list[Finding]


def evaluate(config: RunConfig, candidate: GivenPolicy, split: Split = "test") -> Judgement:
    """Estimate the candidate's value and run the config's validators. Nothing is stored or published."""
    if split == "all":
        config = _unsplit(config)
    with limited_threads(config.resource_options.threads), temporary_log(config, candidate.actions) as (log, folder):
        setup = _setup(config, candidate, log)
        policy = candidate.for_log(setup.log.schema)
        _refuse_seen_rows(candidate, log, split)
        audit = audit_log(setup, config.validator, dump(config), config.seed)
        evaluator = _evaluator(config, setup, split, audit)
        evaluation = evaluator.evaluate(policy, stated_confidence(config.validator))
        warnings = [*_unlogged(candidate, setup.log), *evaluation.warnings]
        evaluation = replace(evaluation, warnings=warnings)
        output = RLTrainingOutput(
            workflow_id="",
            named_model_ids={},
            output_paths={DEFAULT_MODEL: str(candidate.path)} if candidate.path else {},
            evaluation=evaluation,
            audit=audit.findings,
            run_folder=folder,
            setup_data=setup,
        )
        registry = first_registry(config.publisher)
        context = ValidationContext(
            policy=policy,
            policy_path=candidate.path,
            episodes=evaluator.episodes,
            evaluator=evaluator,
            setup=setup,
            live=registry.live() if registry else None,
        )
        return Judgement(evaluation, reach_verdict(config.validator, output, context), audit.findings)


def _unsplit(config: RunConfig) -> RunConfig:
    if any(isinstance(validator, BeatsLive) for validator in config.validator):
        raise ConfigError(
            "BeatsLive needs episodes that the live version was not trained on, which --split all can't promise. "
            "Use --split test, or leave it out with --set validator=PolicyImprovement."
        )
    spec = replace(config.input_table_spec, table_sample=100.0, eval_table_sample=None, test_table_sample=None)
    return replace(config, input_table_spec=replace(spec, split_by_time=None, folds=None))


def _setup(config: RunConfig, candidate: GivenPolicy, log: PreparedLog) -> SetupData:
    logged = list(log.summary.action_counts)
    if candidate.actions and logged and not set(logged) & set(candidate.actions):
        raise DataError(
            f"There is no overlap: the log holds none of the policy's actions ({_some(candidate.actions)}). "
            f"They are matched by name, and the log's are {_some(logged)}."
        )
    for validator in config.validator:
        validator.check_fits(log)
    for warning in log.summary.warnings:
        warn(warning)
    features = identify(log, config.model.preprocessing_options, config.seed)
    return SetupData(log, features, find_gaps(log, features[STATE], (), config.seed))


def _evaluator(config: RunConfig, setup: SetupData, split: Split, audit: Audit) -> Evaluator:
    log, gamma = setup.log, config.model.horizon.gamma
    if split == "all":
        note(f"Judging the policy on all {log.whole.episodes:,} episodes.")
        return Evaluator.from_dataset(log.whole, setup.problem(), gamma, seed=config.seed, audit=audit)
    if log.test is None:
        raise DataError("No episode is in the test split. Use --split all, if the policy never learned from this log.")
    note(f"Judging the policy on {log.test.episodes:,} test episodes.")
    return evaluator_of_test_split(setup, gamma, config.seed, audit)


def _refuse_seen_rows(candidate: GivenPolicy, log: PreparedLog, split: Split) -> None:
    """A file that lies in its run folder, or in a registry, can tell which episodes it learned from."""
    if candidate.path is None or not (stored := candidate.path.with_name(SETUP_FILE)).is_file():
        return
    earlier = SetupData.load(stored).log
    same_log = earlier.fingerprint == log.fingerprint
    if split == "all" and same_log:
        raise ConfigError("The policy learned from this very log, and --split all holds none back. Use --split test.")
    if split == "test" and (leak := log.split_rule.leak_from(earlier.split_rule)):
        other_log = "" if same_log else " or, if it never saw this log, use --split all"
        raise ConfigError(f"The policy may have learned from the test split: {leak}. Split as its run did{other_log}.")


def _unlogged(candidate: GivenPolicy, log: PreparedLog) -> list[str]:
    """Often a name that is spelled in two ways."""
    if not (unlogged := [name for name in candidate.actions if name not in log.summary.action_counts]):
        return []
    return [f"The policy knows {_some(unlogged)}, which the logger never chose. Actions are matched by name."]


def _some(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:MOST_NAMED]) + (", ..." if names[MOST_NAMED:] else "")
