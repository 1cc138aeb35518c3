"""Writes the proposed config, and says what it proposed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from assay.audit.log import Fault
from assay.commands.init import names
from assay.commands.init.config_text import Proposal, config_text
from assay.commands.init.decimal_mark import needed_mark
from assay.commands.init.features import propose_features
from assay.commands.init.items import gather_long_form, propose_items
from assay.commands.init.mending import Mender
from assay.commands.init.outcomes import with_outcomes
from assay.commands.init.profile import Profile
from assay.commands.init.roles import ProposedRoles, RoleSearch, time_in_days
from assay.commands.init.slates import propose_slates
from assay.commands.job_name import job_name
from assay.core.config.resources import ResourceOptions
from assay.core.console import warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.atomic import write_text
from assay.data.columns.table import Table
from assay.data.engines.duckdb_session import DuckDBSession, connect
from assay.data.io.files import FileOptions, retold_for

_MOST_LISTED = 12
_OPTIONAL_ROLES = ("mdp_id", "unit_id", "sequence_number", "timestamp", "action_probability", "terminal")
_OF_SLATES = ("slate_id", "position_probability")


def init(
    table: str,
    out: Path,
    options: FileOptions,
    action: Sequence[str],
    reward: str | None,
    better: str | None,
    events: str | None = None,
    item_table: str | None = None,
    of_others: Mapping[str, FileOptions] | None = None,
) -> Proposal:
    """`of_others` holds the file options of `outcomes` and `item_table`."""
    with connect(ResourceOptions(), None) as session:
        rows = _profile(session, table, options)
        others = {
            key: _other_profile(session, name, key, (of_others or {}).get(key, FileOptions()))
            for key, name in {"outcomes": events, "item_table": item_table}.items()
            if name
        }
        decisions, long_form = gather_long_form(rows, action)
        action = [long_form.candidate.name] if long_form else action
        found, outcomes = with_outcomes(decisions, others["outcomes"], events, reward) if events else (decisions, None)
        roles = RoleSearch(found).run(action, outcomes.reward if outcomes else reward)
        if outcomes:
            outcomes.settle(roles, found)
        items = propose_items(found, roles, long_form, others.get("item_table"))
        propose_slates(found, roles)
        proposal = Proposal(
            table_name=_seen_from(out, table),
            file_options=found.table.options,
            roles=roles,
            features=propose_features(found, roles),
            own_names=[
                role for role in (*_OPTIONAL_ROLES, *_OF_SLATES * ("position" in roles.single)) if found.table.own(role)
            ],
            lower_is_better=names.lower_is_better(roles.single["reward"].name, better),
            questions=list(roles.questions),
            registry_name=job_name(table, out.resolve(), Path(table).resolve()),
            outcomes=outcomes.spec if outcomes else None,
            items=items,
        )
        mender = Mender(proposal, found, table)
    for text in (*found.table.warnings, *_guesses(roles, action, reward), *proposal.features.warnings):
        warn(text)
    try:
        findings = mender.run()
    except (ConfigError, DataError) as error:
        warn(f"The log could not be audited, since a run would refuse it: {error}")
        proposal.questions.append("The log could not be audited. `assay check` says why, and which key settles it.")
    else:
        proposal.questions.extend(map(_question, findings))
    if outcomes:  # so far its path started at the working folder, for the audit
        proposal = replace(
            proposal, outcomes=replace(outcomes.spec, table_name=_seen_from(out, outcomes.spec.table_name))
        )
    if items and item_table:
        items.table_name = _seen_from(out, item_table)
    write_text(out, config_text(proposal))
    return proposal


def describe(proposal: Proposal) -> Iterator[str]:
    rows = {role: _listed(columns) for role, columns in proposal.role_columns.items()}
    rows["reward"] += f" ({'lower' if proposal.lower_is_better else 'higher'} is better)"
    if outcomes := proposal.outcomes:
        rows["outcomes"] = f"joined by {outcomes.match}, within {outcomes.window}"
    if items := proposal.items:
        rows["item_table"] = _listed([items.id, *items.features])
    rows |= {
        "state_features": _listed(proposal.features.kept) or "none: one action is found for all",
        "model": proposal.manager,
    }
    if exploration := proposal.roles.exploration:
        rows["exploration"] = f"{exploration} of the action's range, so that the next log can judge too"
    if control := proposal.roles.control:
        rows["baseline"] = f"{control.action} (the control arm)"
    width = max(19, *map(len, rows))
    yield from (f"{key:<{width}} {value}" for key, value in rows.items())
    left_out: dict[str, list[str]] = {}
    for name, reason in (proposal.features.left_out | (items.left_out if items else {})).items():
        left_out.setdefault(reason, []).append(name)
    yield from (f"Left out {_listed(columns)}: {reason}." for reason, columns in left_out.items())
    if proposal.questions:
        yield "\nLeft to settle:"
        yield from (f"- {question}" for question in proposal.questions)


def _profile(session: DuckDBSession, table: str, options: FileOptions, row: str = "logged decision") -> Profile:
    found = Profile(session, Table(session, {0: (table, table)}, options))
    if not found.rows:
        raise DataError(f"{table} has no rows. It needs one for each {row}.")
    return _profile(session, table, replace(options, decimal_mark=mark)) if (mark := needed_mark(found)) else found


def _other_profile(session: DuckDBSession, table: str, key: str, options: FileOptions) -> Profile:
    try:
        return _profile(session, table, options, "event" if key == "outcomes" else "item")
    except (ConfigError, DataError) as error:
        raise type(error)(retold_for(f"input_table_spec.{key}", str(error))) from None


def _guesses(roles: ProposedRoles, action: Sequence[str], reward: str | None) -> Iterator[str]:
    for role, vocabulary, column, given in (
        ("action", names.ACTION, roles.action[0], action or roles.action[1:]),
        ("reward", names.REWARD, roles.single["reward"], reward),
    ):
        if not (given or vocabulary.is_sure(column)):
            yield f"'{column.name}' as the {role} is a guess from its name. If it is another column, give --{role}."
    if (weight := roles.single.get("sample_weight")) and not names.WEIGHT.is_sure(weight):
        yield f"'{weight.name}' as the number of decisions that a row stands for is a guess from its name and values."
    if (time := roles.single.get("timestamp")) and (cause := time_in_days(time)):
        yield cause


def _question(fault: Fault) -> str:
    text = f"{fault.name}{' (blocks)' * fault.blocks}: {fault.message}"
    if fault.kind == "late_feature":
        text += " It was kept, since leaving out a feature that the logger went by would only hide the fault."
    return text


def _seen_from(config: Path, table: str) -> str:
    """A config's paths start at its folder."""
    if "://" in table or (Path(table).is_absolute() and not Path(table).is_relative_to(config.absolute().parent)):
        return table
    return os.path.relpath(Path(table).parent.resolve() / Path(table).name, config.parent.resolve())


def _listed(columns: Sequence[str]) -> str:
    rest = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
    return ", ".join(columns[:_MOST_LISTED]) + rest
