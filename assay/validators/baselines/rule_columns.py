"""A rule may read columns that are no features, if they were known before the decision.

One that reads what came of it can be made as bad as one likes, and any policy would beat it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from assay.audit.log import AuditedLog
from assay.audit.propensities import check_propensities
from assay.data.schema import LogSchema
from assay.evaluation.baselines import with_columns_in_states
from assay.validators.base import LogContext, column_of, rows_to_check
from assay.validators.baselines.config import KEY

_BEFORE = "A rule may read only what was known before the decision."


def forbidden_column(
    columns: Sequence[str], schema: LogSchema, gamma: float, outcomes: Mapping[str, str]
) -> str | None:
    """Why the config itself rules one of a rule's `columns` out. `outcomes` are as `AuditedLog.outcome_columns`."""
    for name in _other_than_features(columns, schema):
        if gamma > 0 and schema.sequential:
            return (
                f"{KEY}.rule reads '{name}', which is no feature. Over several steps a rule is also played in states "
                "that no row holds, and those have only features. Add it to state_features, or take it out of the rule."
            )
        if reason := outcomes.get(name.lower()):
            return f"{KEY}.rule reads '{name}', an outcome: {reason}. {_BEFORE} If it was, add it to state_features."
    return None


def unknowable_column(columns: Sequence[str], context: LogContext, accepted: Sequence[str]) -> str | None:
    """Why a rule may not read these `columns`, if so. The audit has looked at those that are features."""
    schema = context.setup.log.schema
    if forbidden := forbidden_column(columns, schema, context.gamma, context.outcome_columns):
        return forbidden
    for name in (others := _other_than_features(columns, schema)):
        column_of(context.episodes, name)
    if others and not context.audit.blocks and (late := _late_column(others, context, accepted)):
        return (
            f"{KEY}.rule reads '{late}', which goes with the drawn action, so it seems to come of the decision. "
            f"{_BEFORE} If you know better, list 'late_feature:{late}' in PolicyImprovement's accept_findings."
        )
    return None


def _other_than_features(columns: Sequence[str], schema: LogSchema) -> list[str]:
    features = {name.lower() for name in (*schema.numeric, *schema.categorical)}
    return [name for name in columns if name.lower() not in features]


def _late_column(names: list[str], context: LogContext, accepted: Sequence[str]) -> str | None:
    """By the audit's test of a feature, on the whole log."""
    log = context.setup.log
    episodes = context.audit.fit_to_judge(log.whole.load(rows_to_check(log.whole)), ())
    bare = replace(episodes, states=replace(episodes.states, numeric={}, categorical={}))
    audited = AuditedLog(
        episodes=with_columns_in_states(bare, names),
        schema=log.schema,
        role_columns=log.summary.role_columns,
        unsupported=np.zeros((len(episodes), len(log.schema.action_space.labels)), bool),
        accepted=frozenset(accepted),
    )
    late = (fault for fault in check_propensities(audited, audited.unit) if fault.kind == "late_feature")
    return next((fault.column for fault in late if fault.name not in accepted), None)
