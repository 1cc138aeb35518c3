"""The refusals that are sure before a policy is trained. They spend no attempt, and the run still makes its policy."""

from collections.abc import Mapping, Sequence
from typing import Any

from assay.audit.auditor import Audit
from assay.core.config.base import dump
from assay.core.console import warn
from assay.core.errors import ConfigError
from assay.core.results.validation import Check
from assay.data.dataset import Dataset
from assay.data.setup import PreparedLog, SetupData
from assay.validators.base import LogContext, rows_to_check
from assay.validators.baselines.rule_columns import forbidden_column
from assay.validators.policy_improvement import PolicyImprovement
from assay.validators.verdict import sure_refusals
from assay.workflow.champion import Contest, open_contest
from assay.workflow.config import RunConfig
from assay.workflow.stages.audit import outcome_columns
from assay.workflow.stages.validate import verdict_without_test


def check_validators(config: RunConfig, log: PreparedLog) -> None:
    """Raise for a validator that is mistaken about this log, which no further rows would mend."""
    gamma, outcomes = config.model.horizon.gamma, _outcomes(dump(config))
    for validator in config.validator:
        columns = validator.required_columns() if isinstance(validator, PolicyImprovement) else ()
        if cause := forbidden_column(columns, log.schema, gamma, outcomes):
            raise ConfigError(cause)
        validator.check_fits(log)


def foresee(
    contest: Contest,
    setup: SetupData,
    judged: Dataset,
    audit: Audit,
    config: Mapping[str, Any],
    gamma: float,
    *,
    runs_files: bool = True,
) -> list[Check | None]:
    """For each of the contest's validators, its no, if that is sure. `config` is a run's, as it is dumped."""
    most_rows = rows_to_check(judged)
    context = LogContext(
        setup=setup,
        audit=audit,
        episodes=audit.fit_to_judge(judged.load(most_rows), ()),
        holds_all=judged.rows <= most_rows,
        gamma=gamma,
        outcome_columns=_outcomes(config) if config else {},
        live=contest.live,
        runs_files=runs_files,
    )
    return sure_refusals(contest.validators, context)


def refusals_of(config: RunConfig, setup: SetupData, audit: Audit, *, runs_files: bool = True) -> list[Check]:
    """Those that a run of this config would meet."""
    if (judged := setup.log.judged) is None:
        verdict = verdict_without_test(config.validator, setup)
        return [check for check in verdict.checks if not check.passed] if verdict else []
    contest = open_contest(config.publisher, config.validator)
    gamma = config.model.horizon.gamma
    return list(filter(None, foresee(contest, setup, judged, audit, dump(config), gamma, runs_files=runs_files)))


def announce(refusals: Sequence[Check]) -> None:
    if refusals:
        lines = [
            "No policy can pass, so this run will be refused. It still trains, for the policy and its report.",
            *(f"  {check.name}: {check.reason}" for check in refusals),
        ]
        warn("\n".join(lines))


def _outcomes(config: Mapping[str, Any]) -> dict[str, str]:
    """A column that is no feature and makes up the reward is taken to come of the decision."""
    found = outcome_columns(config, sequential=False)
    if expression := config["reward_options"].get("custom_reward_expression"):
        from assay.data.columns.expressions import columns_in  # sqlglot is slow to import

        terms = columns_in(expression, "reward_options.custom_reward_expression")
        return {name.lower(): "the reward is computed from it" for name in terms} | found
    return found
