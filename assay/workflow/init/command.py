"""Writes the proposed config, and says what it proposed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from assay.core.console import warn
from assay.core.errors import ConfigError, DataError
from assay.core.files import write_text
from assay.data.files import FileOptions
from assay.data.profile import Profile, profile
from assay.workflow.init import names
from assay.workflow.init.config_text import Proposal, config_text
from assay.workflow.init.features import propose_features
from assay.workflow.init.roles import ProposedRoles, propose_roles, time_in_days

_MOST_LISTED = 12
_OPTIONAL_ROLES = ("mdp_id", "unit_id", "sequence_number", "timestamp", "action_probability", "terminal")


def init(table: str, out: Path, options: FileOptions, action: Sequence[str], reward: str | None) -> Proposal:
    with profile(table, options) as found:
        if not found.rows:
            raise DataError(f"{table} has no rows. It needs one for each logged decision.")
        roles = propose_roles(found, action, reward)
        features = propose_features(found, roles)
        namesakes, doubts = _namesakes(found, roles), list(found.doubts())
    if (time := roles.single.get("timestamp")) and (cause := time_in_days(time)):
        doubts.append(cause)
    for text in (*doubts, *features.warnings):
        warn(text)
    for role, vocabulary, column, given in (
        ("action", names.ACTION, roles.action[0], action or roles.action[1:]),
        ("reward", names.REWARD, roles.single["reward"], reward),
    ):
        if not (given or vocabulary.is_sure(column)):
            warn(f"'{column.name}' as the {role} is a guess from its name. If it is another column, give --{role}.")
    if not features.kept:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in features.left_out.items())
        raise ConfigError(f"No column is left as a feature. A policy needs what was known before a decision.{reasons}")
    proposal = Proposal(_seen_from(out, table), options, roles, features, namesakes)
    write_text(out, config_text(proposal))
    return proposal


def describe(proposal: Proposal) -> Iterator[str]:
    rows = {role: _listed(columns) for role, columns in proposal.role_columns.items()}
    rows |= {"state_features": _listed(proposal.features.kept), "model": proposal.manager}
    yield from (f"{key:<20}{value}" for key, value in rows.items())
    left_out: dict[str, list[str]] = {}
    for name, reason in proposal.features.left_out.items():
        left_out.setdefault(reason, []).append(name)
    yield from (f"Left out {_listed(columns)}: {reason}." for reason, columns in left_out.items())


def _namesakes(found: Profile, roles: ProposedRoles) -> list[str]:
    return [role for role in _OPTIONAL_ROLES if found.table.own(role) and role not in roles.single]


def _seen_from(config: Path, table: str) -> str:
    """A config's paths start at its folder."""
    if Path(table).is_absolute() and not Path(table).is_relative_to(config.absolute().parent):
        return table
    return os.path.relpath(Path(table).parent.resolve() / Path(table).name, config.parent.resolve())


def _listed(columns: Sequence[str]) -> str:
    rest = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
    return ", ".join(columns[:_MOST_LISTED]) + rest
