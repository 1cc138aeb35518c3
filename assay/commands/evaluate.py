"""Judging a policy that this run didn't train: a file from anywhere, a constant action, or a rule."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from assay.core.config.base import dump
from assay.core.config.yaml_file import read_config_file
from assay.core.console import warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import DEFAULT_MODEL, SETUP_FILE
from assay.core.results.output import Judgement, PolicyOutput
from assay.data.prepare.identify import identify
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog, SetupData
from assay.data.spec import Fold, Folds, TimeSplit
from assay.evaluation.models.support import find_gaps
from assay.features.normalization import STATE
from assay.nets.threads import limited_threads
from assay.policy.policy import Policy
from assay.publishers.file_system import first_registry
from assay.serving.load import LoadedPolicy, load_policy
from assay.validators.beats_live import BeatsLive
from assay.validators.held_out import out_of_fold, why_seen
from assay.validators.seen_rows import SeenRows
from assay.workflow.budget import with_budget
from assay.workflow.champion import Contest
from assay.workflow.config import RunConfig, load_run_config, make_run_config
from assay.workflow.leakage import why_not_new, why_split_anew
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.evaluate import Split
from assay.workflow.stages.evaluate import evaluate as evaluate_policy
from assay.workflow.stages.explain import explain
from assay.workflow.stages.foresee import check_validators, foresee
from assay.workflow.stages.prepare import check_cross_fit, temporary_log
from assay.workflow.stages.validate import validate

MOST_NAMED = 8
MAY_HAVE_SEEN = (
    "Assay can't know which rows this model has seen. The estimates and the verdict hold only if it was neither "
    "trained nor chosen on any of the {rows:,} rows that judged it, which would make it look better than it is."
)


@dataclass(frozen=True)
class GivenPolicy:
    """A policy to judge, which takes its final form once the log's actions are known."""

    for_log: Callable[[LogSchema], Policy]
    path: Path | None = None
    actions: tuple[str, ...] = ()
    """Discrete actions that it may take, whether or not the log holds them."""
    loaded: LoadedPolicy | None = None
    is_opaque: bool = False
    """It may have been fitted, and nothing says on which rows."""

    @classmethod
    def from_file(cls, path: Path) -> Self:
        loaded = load_policy(path)
        return cls(loaded.for_log, path.resolve(), tuple(loaded.contract.space.labels), loaded)


def read_config(
    config: str | os.PathLike[str] | Mapping[str, Any], settings: Sequence[str] = ()
) -> tuple[RunConfig, bool]:
    """With whether it names a model. Nothing is trained here, so single decisions need none."""
    if not isinstance(config, str | os.PathLike | Mapping):
        raise ConfigError(
            f"config is a {type(config).__name__}. Give a config file's path, or a mapping such as "
            "{'input_table_spec': {'table_name': frame, 'columns': {'state_features': [...]}}}."
        )
    keys = dict(config) if isinstance(config, Mapping) else read_config_file(Path(config), settings)
    if not (model := keys.get("model")):
        spec = dump(keys.get("input_table_spec"))
        columns = spec.get("columns") if isinstance(spec, dict) else None
        is_ranking = isinstance(columns, dict) and (columns.get("position") or columns.get("slate_id"))
        keys["model"] = "SlateRanker" if is_ranking else "ContextualBandit"
        settings = [*settings, f"model={keys['model']}"]
    read = make_run_config(keys) if isinstance(config, Mapping) else load_run_config(Path(config), settings)
    return read, bool(model)


def evaluate(
    config: RunConfig, given: GivenPolicy, split: Split = "test", *, names_model: bool = True, explains: bool = False
) -> Judgement:
    """Estimate the policy's value and run the config's validators. Nothing is stored or published."""
    earlier = _log_of_its_run(given)
    if split == "all":
        config = _unsplit(config)
    elif config.input_table_spec.cross_fit and given.loaded and not given.loaded.description.cross_fit:
        config = _split_as_its_run(config, given.loaded, earlier)
    with limited_threads(config.resource_options.threads), temporary_log(config, given.actions) as log:
        if log.schema.sequential and not names_model:
            raise ConfigError(
                "The log has episodes, so the config must say how much later rewards count. Name a model, as in "
                "{DiscreteDQN: {trainer_param: {rl: {gamma: 0.9}}}}, or ContextualBandit for each row's reward alone."
            )
        setup, validators, seed = _setup(config, given, log), config.validator, config.seed
        policy = given.for_log(log.schema)
        if earlier:
            _refuse_seen_rows(earlier, log, split)
        if given.loaded and split == "test":
            policy = out_of_fold(given.loaded, log)
        if (judged := log.whole if split == "all" else log.judged) is None:
            raise DataError("The test split is empty. Use --split all, if the policy never learned from this log.")
        audit, gamma = audit_log(setup, validators, dump(config), seed), config.model.horizon.gamma
        registry = first_registry(config.publisher)
        contest = Contest(validators, registry.live() if registry else None)  # this counts as no attempt
        foreseen = foresee(contest, setup, judged, audit, dump(config), gamma)
        evaluator, evaluation = evaluate_policy(policy, setup, audit, contest, gamma, seed, split=split)
        unknown = [MAY_HAVE_SEEN.format(rows=evaluation.rows)] * given.is_opaque
        evaluation = replace(evaluation, warnings=[*unknown, *_unlogged(given, log), *evaluation.warnings])
        paths = {DEFAULT_MODEL: str(given.path)} if given.path else {}
        output = PolicyOutput(output_paths=paths, evaluation=evaluation, audit=audit.findings, setup_data=setup)
        verdict = validate(output, policy, setup, evaluator, contest, foreseen)
        # Wrong propensities leave the same traces, and the audit has its own words for those.
        if given.is_opaque and log.schema.action_space.labels and log.schema.has_propensities and not audit.faults:
            signs, is_vouched = SeenRows(policy, evaluator.episodes, log.schema), log.split_rule.by == "tables"
            if seen := signs.by_mean_weight() or (split == "test" and not is_vouched and signs.by_jitter(evaluation)):
                verdict = replace(verdict, should_publish=False, checks=[seen, *verdict.checks])
        return Judgement(
            output_paths=paths,
            evaluation=evaluation,
            validation_result=verdict,
            audit=audit.findings,
            outcomes=log.summary.outcomes,
            setup_data=setup,
            split=split,
            explanation=explain(policy, evaluator.episodes, setup, validators, None) if explains else None,
            config=config,
            given=given,
        )


def _unsplit(config: RunConfig) -> RunConfig:
    if any(isinstance(validator, BeatsLive) for validator in config.validator):
        raise ConfigError(
            "BeatsLive needs rows that the live version was not trained on, which --split all can't promise. "
            "Use --split test, or leave it out with --set validator=PolicyImprovement."
        )
    spec = replace(config.input_table_spec, table_sample=100.0, eval_table_sample=None, test_table_sample=None)
    return replace(config, input_table_spec=replace(spec, split_by_time=None, folds=None, cross_fit=None))


def _split_as_its_run(config: RunConfig, loaded: LoadedPolicy, earlier: PreparedLog | None) -> RunConfig:
    """A single policy has learned from rows of every fold, so only its own test split can judge it."""
    if earlier is None and loaded.description.model_id:
        raise ConfigError(
            f"With cross_fit every row judges, and no {SETUP_FILE} beside {loaded.path} says which it learned from. "
            "Give the file in its run's or version's folder or, if it never saw this log, use --split all."
        )
    if earlier is None:
        return config
    rule = earlier.split_rule
    spec = replace(config.input_table_spec, cross_fit=None, split_seed=rule.seed)
    if rule.test_from:
        spec = replace(spec, split_by_time=TimeSplit(eval_from=rule.test_from, test_from=rule.test_from))
    elif rule.by == "hash" and rule.tests:
        low, high = rule.test_range
        if high == 100:
            spec = replace(spec, test_table_sample=high - low)
        else:
            spec = replace(spec, folds=Folds(outer=round(100 / (high - low)), only=Fold(round(low / (high - low)))))
    return replace(config, input_table_spec=spec)


def _setup(config: RunConfig, given: GivenPolicy, log: PreparedLog) -> SetupData:
    logged = list(log.summary.action_counts)
    if given.actions and logged and not set(logged) & set(given.actions):
        raise DataError(
            f"There is no overlap: the log holds none of the policy's actions ({_some(given.actions)}). "
            f"They are matched by name, and the log's are {_some(logged)}."
        )
    check_cross_fit(config, log)
    check_validators(config, log)
    for warning in log.summary.warnings:
        warn(warning)
    features = identify(log, config.model.preprocessing_options, config.seed)
    setup = SetupData(log, features, find_gaps(log, features[STATE], (), config.seed))
    return with_budget(config, setup, is_trained=False)


def _log_of_its_run(given: GivenPolicy) -> PreparedLog | None:
    """A file that lies in its run folder, or in a registry, can tell which episodes it learned from."""
    if given.path is None or not (stored := given.path.with_name(SETUP_FILE)).is_file():
        return None
    return SetupData.load(stored).log


def _refuse_seen_rows(earlier: PreparedLog, log: PreparedLog, split: Split) -> None:
    same_log = earlier.fingerprint == log.fingerprint
    if split == "all" and (seen := why_not_new(log, earlier)):
        later = "" if same_log else ", or keep the new rows alone with input_table_spec.row_filter"
        raise ConfigError(f"{seen}, and --split all holds none back. Use --split test{later}.")
    if split == "test" and (leak := why_seen(earlier.split_rule, log) or why_split_anew(log, earlier)):
        other_log = "" if same_log else " or, if it never saw this log, use --split all"
        raise ConfigError(f"The policy may have learned from the test split: {leak}. Split as its run did{other_log}.")


def _unlogged(given: GivenPolicy, log: PreparedLog) -> list[str]:
    """Often a name that is spelled in two ways."""
    if not (unlogged := [name for name in given.actions if name not in log.summary.action_counts]):
        return []
    return [f"The policy knows {_some(unlogged)}, which the logger never chose. Actions are matched by name."]


def _some(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:MOST_NAMED]) + (", ..." if names[MOST_NAMED:] else "")
