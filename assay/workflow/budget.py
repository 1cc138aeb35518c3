"""From a config's budget to a log's, refusing one that can't be met."""

from dataclasses import replace

import numpy as np

from assay.core.arrays import Floats
from assay.core.errors import ConfigError, suggest
from assay.data.budget import Budget, LogBudget, action_means, logged_costs
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.budget.usable import usable_actions
from assay.evaluation.uncertainty.fold_overlap import fold_overlap
from assay.policy.allocation import Knapsack
from assay.validators.base import ROWS_TO_CHECK, rows_to_check
from assay.validators.budget_check import rows_that_check
from assay.workflow.config import RunConfig

_SAMPLE_ROWS = 50_000


def with_budget(config: RunConfig, setup: SetupData, *, is_trained: bool = True) -> SetupData:
    """Unless the policy `is_trained` here, it explores as it will, and only the verdict can say what it spends."""
    budget, log = config.budget, setup.log
    if budget is not None and not log.schema.action_space.labels:
        raise ConfigError(
            f"budget is for a fixed set of named actions, and the log's are {log.schema.kind}. Remove it."
        )
    if budget is None or not log.train.rows:
        return replace(setup, budget=None)
    sample = log.train.load(min(_SAMPLE_ROWS, rows_to_check(log.train)), config.seed)
    if isinstance(budget.costs, str):
        lowest = _lowest_logged(budget.costs, log)
        by_action = action_means(sample, logged_costs(sample, budget.costs), lowest)
    else:
        by_action = lowest = _given(budget.costs, config, log)
    exploration = config.serving_options.exploration_for("discrete") if is_trained else 0.0
    usable = usable_actions(sample.states.take(slice(len(sample))), setup.problem())
    cheapest = Knapsack(-lowest, lowest, usable, exploration)
    on_log = LogBudget(
        at_most=budget.at_most,
        tolerated=budget.at_most + budget.tolerance * max(budget.at_most - float(lowest.min()), 0),
        by_action=by_action.tolist(),
        column=budget.column,
        exploration=exploration,
        least_spend=cheapest.spend(0, sample.row_weight),
        checked_rows=_checked_rows(budget, log),
    )
    if is_trained and on_log.least_spend > budget.at_most + 1e-9:
        raise ConfigError(on_log.out_of_reach(on_log.least_spend))
    return replace(setup, budget=on_log)


def in_fold(budget: LogBudget | None, log: PreparedLog, seed: int) -> LogBudget | None:
    """Mean costs are outcomes, so a fold has those of its own training rows."""
    if budget is None or budget.column is None:
        return budget
    sample = log.train.load(min(_SAMPLE_ROWS, rows_to_check(log.train)), seed)
    return replace(budget, by_action=action_means(sample, budget.logged(sample), np.array(budget.by_action)).tolist())


def _given(costs: dict[str, float], config: RunConfig, log: PreparedLog) -> Floats:
    actions, by_name = log.schema.actions, dict[str, float]()
    for written, cost in costs.items():
        name = config.input_table_spec.action_aliases.get(written, written)
        if name not in actions:
            raise ConfigError(f"budget.costs: the log has no action '{written}'. {suggest(written, actions)}")
        if by_name.setdefault(name, cost) != cost:
            raise ConfigError(f"budget.costs gives the action '{name}' two costs, under two spellings. Keep one.")
    return np.array([by_name.get(name, 0.0) for name in actions], float)


def _lowest_logged(column: str, log: PreparedLog) -> Floats:
    """[A], of the whole log, every row of which is checked. An action that it lacks gets the highest cost."""
    if features := [name for name in (*log.schema.numeric, *log.schema.categorical) if name.lower() == column.lower()]:
        raise ConfigError(
            f"budget.costs: '{features[0]}' is what a decision cost, so it isn't known before the decision. "
            "Take it out of input_table_spec.columns.state_features."
        )
    lowest, highest = np.full(len(log.schema.actions), np.inf), -np.inf
    for chunk in log.whole.chunks(rows_to_check(log.whole)):
        costs = logged_costs(chunk, column)
        np.minimum.at(lowest, chunk.action, costs)
        highest = max(highest, costs.max())
    return np.minimum(lowest, highest)


def _checked_rows(budget: Budget, log: PreparedLog) -> float:
    if (rows := rows_that_check(budget.column, log)) is None:
        return ROWS_TO_CHECK
    overlap = fold_overlap(len(log.schema.actions)) if budget.column and log.split_rule.is_cross_fit else 0.0
    return min(rows.rows, rows_to_check(rows)) / (1 + overlap)
