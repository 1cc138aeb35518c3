"""The audit of a prepared log, as a config asks for it."""

from collections.abc import Mapping, Sequence
from typing import Any

from assay.audit.auditor import Audit, audit
from assay.audit.log import AuditedLog
from assay.audit.slates import by_top_item
from assay.data.setup import SetupData
from assay.evaluation.models.support import unsupported_actions
from assay.features.normalization import STATE
from assay.validators.base import Validator
from assay.validators.policy_improvement import PolicyImprovement

_MOST_ROWS = 1_000_000
_MOST_CELLS = 20_000_000
_OUTCOME_ROLES = ("action", "action_probability", "position_probability", "reward", "terminal")


def audit_log(setup: SetupData, validators: Sequence[Validator], config: Mapping[str, Any], seed: int) -> Audit:
    return audit(audited_log(setup, validators, config, seed))


def audited_log(setup: SetupData, validators: Sequence[Validator], config: Mapping[str, Any], seed: int) -> AuditedLog:
    """All three splits or, in a huge log, a fair sample of their units. `config` is a run's, as it is dumped."""
    log = setup.log
    episodes = log.whole.load(min(_MOST_ROWS, _MOST_CELLS // (10 + log.train.row_values)), seed)
    gates = [validator for validator in validators if isinstance(validator, PolicyImprovement)]
    audited = AuditedLog(
        episodes=episodes,
        schema=log.schema,
        role_columns=log.summary.role_columns,
        unsupported=unsupported_actions(episodes, setup.gaps, setup.normalization_data_map[STATE], log.schema),
        outcome_columns=outcome_columns(config, log.schema.sequential) if config else {},
        accepted=frozenset(name for gate in gates for name in gate.accept_findings),
        needs_propensities=all(gate.require_propensities for gate in gates),
        outcomes=log.summary.outcomes,
        feed=log.summary.feed,
        reused_ids=log.summary.reused_ids,
    )
    return by_top_item(audited)


def outcome_columns(config: Mapping[str, Any], sequential: bool) -> dict[str, str]:
    roles, reasons = config["input_table_spec"]["columns"], {}
    for role in _OUTCOME_ROLES:
        named = roles.get(role)
        for name in named if isinstance(named, list) else [role if named is None else named]:
            reasons[name.lower()] = f"it is also the column of the role {role}"
    if weight := roles.get("sample_weight"):  # rows are often kept by their outcome
        reasons[weight.lower()] = "it is also the column of the role sample_weight"
    if isinstance(costs := (config.get("budget") or {}).get("costs"), str):
        reasons[costs.lower()] = "it is also the column of the budget's costs"
    # Over several steps the reward may well be made of the state.
    terms = () if sequential else config["reward_options"].get("metric_reward_values") or ()
    return reasons | {name.lower(): "the reward is computed from it" for name in terms}
