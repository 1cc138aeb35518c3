"""The one place in `server` that chooses by the kind of action."""

from assay.core.errors import ConfigError
from assay.policy.action_spaces.base import ActionKind
from assay.server.actions.base import ServedActions
from assay.server.actions.candidates import ServedCandidates
from assay.server.actions.continuous import ServedNumbers
from assay.server.actions.discrete import ServedNames
from assay.server.actions.items import ServedItems
from assay.server.actions.slates import ServedSlates
from assay.server.columns import LogColumns
from assay.serving.contracts.base import PolicyContract
from assay.workflow.config import RunConfig

SERVED_ACTIONS: dict[ActionKind, type[ServedActions]] = {
    each.kind: each for each in (ServedNames, ServedCandidates, ServedNumbers, ServedItems, ServedSlates)
}


def served_actions(config: RunConfig, columns: LogColumns, contract: PolicyContract | None) -> ServedActions:
    """Of the version's kind. Without a version: the first of the manager's kinds that the fallback can decide."""
    has_items = config.input_table_spec.item_table is not None
    own = [kind for kind in config.model.action_kinds if (kind == "items") == has_items] or config.model.action_kinds
    kinds = [SERVED_ACTIONS[kind] for kind in ([contract.kind] if contract else own)]
    fallback = config.serve.fallback if config.serve else None
    if fitting := [kind for kind in kinds if fallback is None or kind.takes_fallback(fallback)]:
        return fitting[0](config, columns, contract)
    forms = "; ".join(f"for {kind.kind} actions, {kind.fallback_form}" for kind in kinds)
    raise ConfigError(f"serve.fallback doesn't fit {'the version' if contract else config.model.tag}. Give, {forms}.")
