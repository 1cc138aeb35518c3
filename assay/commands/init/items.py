"""Proposes items: from a table of them, from the structs that rows list, or from a row for each candidate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

from assay.commands.init import names
from assay.commands.init.features import unfit_for_items
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.roles import ProposedRoles
from assay.core.errors import DataError, suggest
from assay.data.columns.table import Column, Table
from assay.data.columns.values import name_by_type
from assay.data.engines import sql
from assay.data.io.files import FileOptions
from assay.data.items.candidate_rows import NO_FEATURES, CandidateRows
from assay.data.items.described import lists_descriptions
from assay.data.items.source import OFFER

_DECISIONS = ("decision", "request", "impression", "event", "query", "auction", "search")
_ITEMS = ("candidate", "item", "sku", "product", "article", "ad", "creative", "offer", "content", "option", "arm")
_CHOSEN = ("chosen", "selected", "shown", "served", "picked", "taken", "displayed", "recommended", "action")
_MOST_OFFERS = 100_000


@dataclass
class ProposedItems:
    id: str
    table_name: str | None = None
    file_options: FileOptions = field(default_factory=FileOptions)
    features: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each."""

    def sort(self, columns: Sequence[SampledColumn], profile: Profile) -> None:
        for column in columns:
            if reason := unfit_for_items(column, profile):
                self.left_out[column.name] = reason
            else:
                self.features.append(column.name)


@dataclass(frozen=True)
class LongForm:
    """Of a table with a row for each candidate. The columns are those of its profile, before it was gathered."""

    profile: Profile
    decision: SampledColumn
    candidate: SampledColumn
    action: SampledColumn
    describing: list[SampledColumn]
    after: list[SampledColumn]
    """Those that differ only on the chosen rows."""


def gather_long_form(profile: Profile, action: Sequence[str]) -> tuple[Profile, LongForm | None]:
    """With a row for each decision, where the names and the values show that each is now a candidate."""
    named = [c for c in profile.columns if (c.kind == "text" or c.is_whole) and c.is_given.all()]
    keys = [c for c in named if names.has_word(c.name, _DECISIONS) and c.distinct > 1]
    items = [c for c in named if names.has_word(c.name, _ITEMS) and 1 < c.distinct < len(c.values)]
    marks = [c for c in profile.columns if c.name in action or (not action and names.has_word(c.name, _CHOSEN))]
    items.sort(key=lambda column: (column.is_number and not names.ends_with(column.name, names.IDS), -column.distinct))
    for key, item, mark in product(keys, items, marks):
        if len({key, item, mark}) < 3 or not profile.distinct(key) < profile.rows == profile.distinct(key, item):
            continue
        column = {each: profile.typed(each).column for each in profile.columns}
        rows = CandidateRows(profile.values, column[key], column[item])
        with suppress(DataError):
            rows.require_one(chosen := rows.chosen(column[mark]))
            varying = rows.varying(list(column.values()))
            others = [each for each in profile.columns if column[each] in varying and each is not item]
            revealing = rows.revealing([column[each] for each in others], chosen)
            after = [each for each in others if column[each] in revealing]
            form = LongForm(profile, key, item, mark, [each for each in others if each not in after], after)
            rows.gather(item.name, NO_FEATURES, chosen)
            return Profile(profile.session, profile.table), form
    return profile, None


def propose_items(
    profile: Profile, roles: ProposedRoles, form: LongForm | None, item_table: Profile | None
) -> ProposedItems | None:
    """Changes the `roles` to fit."""
    if item_table:
        items: ProposedItems | None = _of_table(profile, roles.action[0], item_table)
    else:
        items = _of_rows(form, roles) if form else _of_structs(profile, roles)
    if form:
        _give_roles(profile, roles, form)
    if items:
        roles.kind = "items"
        roles.settings.pop("action_aliases", None)
    return items


def _of_table(log: Profile, action: SampledColumn, items: Profile) -> ProposedItems:
    """The id is the column that holds most of the logged actions."""
    name = items.table.labels[0]
    logged = f"SELECT {log.values.name(log.typed(action).column, 'the action').sql} FROM {log.table.view}"

    def held(column: SampledColumn) -> int:
        own = f"SELECT {items.values.name(items.typed(column).column, 'an id').sql} FROM {items.table.view}"
        return log.session.count(f"({logged} INTERSECT {own})")

    counts = {column: held(column) for column in items.columns if column.kind in ("text", "integer", "number")}
    key = max(counts, key=lambda column: (counts[column], column.name == action.name, column.distinct), default=None)
    if key is None or not counts[key]:
        columns = suggest("", [column.name for column in items.columns])
        raise DataError(f"No column of {name} holds the ids in '{action.name}'. Is that the --action? {columns}")
    proposed = ProposedItems(key.name, name, items.table.options)
    proposed.sort([column for column in items.columns if column is not key], items)
    return proposed


def _of_rows(form: LongForm, roles: ProposedRoles) -> ProposedItems:
    proposed, taken = ProposedItems(form.candidate.name), {column.name for column in roles.taken}
    proposed.sort([column for column in form.describing if column.name not in taken], form.profile)
    return proposed


def _give_roles(profile: Profile, roles: ProposedRoles, form: LongForm) -> None:
    now = {column.name: column for column in profile.columns}
    gathered = [column for column in profile.columns if profile.table.is_added(profile.typed(column).column)]
    roles.single = {role: c for role, c in roles.single.items() if c.name != form.decision.name and c not in gathered}
    roles.single |= {"decision_id": now[form.decision.name], "candidate": now[form.candidate.name]}
    roles.action = [now[form.action.name]]
    roles.of_items = [*(now[column.name] for column in (*form.describing, *form.after)), *gathered]


def _of_structs(profile: Profile, roles: ProposedRoles) -> ProposedItems | None:
    """Where rows also list plain ids, the structs must have something to add."""
    earlier = roles.single.get("possible_actions")
    for listing in profile.columns:
        column = profile.typed(listing).column
        if roles.action[1:] or not lists_descriptions(column) or not (key := _id_entry(profile, column, roles)):
            continue
        entries = {name: column.item(OFFER).entry(name).sql for name in profile.table.keys(column)}
        offers = f"SELECT unnest({column.sql}) AS {OFFER} FROM {profile.table.view} LIMIT {_MOST_OFFERS}"
        rows = profile.session.collect(f"SELECT DISTINCT {sql.select(entries)} FROM ({offers}) ORDER BY ALL")
        items = Profile(profile.session, Table(profile.session, {0: (listing.name, rows)}, FileOptions()))
        proposed = ProposedItems(key)
        proposed.sort([each for each in items.columns if each.name != key], items)
        if proposed.features or earlier in (None, listing):
            roles.single["possible_actions"], roles.of_items = listing, [earlier] if earlier else []
            return proposed
    return None


def _id_entry(profile: Profile, possible: Column, roles: ProposedRoles) -> str | None:
    """The one that holds the action or, where that is a struct too, the one that is called an id."""
    action, keys = profile.typed(roles.action[0]), profile.table.keys(possible)
    called_so = [key for key in keys if names.ends_with(key, names.IDS) or key.lower() in _ITEMS]
    if action.kind == "map":
        return next(iter(called_so), None)
    for key in dict.fromkeys(called_so + keys) if action.kind in ("text", "integer") else ():
        ids = f"list_transform({possible.sql}, lambda {OFFER}: {name_by_type(possible.item(OFFER).entry(key))})"
        holds = f"avg(CAST(list_contains({ids}, {name_by_type(action.column)}) AS INTEGER))"
        if (profile.session.fetch_one(f"SELECT {holds} AS share FROM {profile.table.view}")["share"] or 0) > 0.9:
            return key
    return None
