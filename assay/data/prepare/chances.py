"""The propensities that a traffic split gives a table's rows."""

from assay.core.errors import ConfigError, DataError
from assay.core.wording import counted, percent
from assay.data.actions.base import MOST_ACTIONS, ActionColumns
from assay.data.actions.names import EMPTY, spelled_as_in
from assay.data.engines import sql
from assay.data.traffic_split import KEY, Shares

_BY_CHANCE = 1e-6
_LEAST_ROWS_OF_AN_ARM = 30
_STANDARD_ERRORS, _TOLERANCE = 4.0, 0.05


def stated_chance(split: Shares | str, actions: ActionColumns, among: str) -> str:
    """The SQL of the logged action's chance. The actions that a row allows divide its traffic as their shares do."""
    if not (actions.id_columns and actions.lists_names):
        return _among_candidates(split, actions)
    table = actions.values.table
    logged = f"SELECT {actions.action} AS name FROM {table.view} WHERE {among}"
    found = table.session.fetch(
        f"SELECT name, count(*) AS n FROM ({logged}) AS l GROUP BY name LIMIT {MOST_ACTIONS + 1}"
    )
    counts = {row["name"]: row["n"] for row in found}
    if isinstance(split, str):
        distinct = f"list_distinct(list_filter({actions.allowed}, lambda listed: listed <> ''))"
        return _one_of(distinct) if actions.allowed else sql.number(1 / (actions.option_count or len(counts) or 1))
    names = {name: spelled_as_in(counts, name) for name in split} | dict.fromkeys(
        ["", EMPTY], actions.aliases.get("") or EMPTY
    )
    split = {names[name]: share for name, share in split.items()}
    _check_names(split, counts, is_masked=bool(actions.allowed))
    own = " ".join(f"WHEN {sql.text(name)} THEN {sql.number(share)}" for name, share in split.items())
    offered = [
        f"CASE WHEN list_contains({actions.allowed}, {sql.text(name)}) THEN {sql.number(share)} ELSE 0 END"
        for name, share in split.items()
    ]
    total = sql.combine("+", offered) if actions.allowed else sql.number(sum(split.values()))
    return f"CASE {actions.action} {own} END / nullif({total}, 0)"


def empty_is_an_arm(actions: ActionColumns, propensity: str, weight: str, among: str) -> bool:
    """Whether the rows with an empty action have a chance of their own, which cells that were lost would not.

    For each arm, one over the propensity adds up to all decisions (Horvitz and Thompson, 1952). Lost cells would take
    their part from the other arms' sums, and so leave the sums one whole arm short.
    """
    table = actions.values.table
    if actions.allowed or not actions.not_empty or not table.has_row(f"{among} AND {actions.not_empty.broken}"):
        return False
    columns = {"name": actions.action, "weight": weight, "term": f"{weight} / nullif({propensity}, 0)"}
    sums = "count(*) AS n, sum(weight) AS weight, sum(term) AS total, sum(term * term) AS squares"
    rows = f"SELECT {sql.select(columns)} FROM {table.view} WHERE {among}"
    found = table.session.fetch(f"SELECT name, {sums} FROM ({rows}) AS r GROUP BY name LIMIT {MOST_ACTIONS + 1}")
    empty = next((arm for arm in found if arm["name"] == EMPTY), None)
    if not empty or empty["n"] < _LEAST_ROWS_OF_AN_ARM or not all(arm["total"] for arm in found):
        return False
    decisions, total = (sum(arm[figure] for arm in found) for figure in ("weight", "total"))
    margin = max(_STANDARD_ERRORS * empty["squares"] ** 0.5, _TOLERANCE * decisions)
    return bool(abs(empty["total"] - decisions) < margin and abs(total / decisions - len(found)) < 0.5)


def _among_candidates(split: Shares | str, actions: ActionColumns) -> str:
    if not actions.allowed:
        raise ConfigError(f"{KEY} is for a choice among options. Log a continuous action's density instead.")
    if not isinstance(split, str):
        raise ConfigError(
            f"{KEY} names actions, and candidates have no names to go by. Write `uniform`, or log their chances."
        )
    return _one_of(f"list_distinct({actions.allowed})" if actions.id_columns else actions.allowed)


def _one_of(listed: str) -> str:
    """A row that is left out may list nothing."""
    return f"1 / CAST(nullif(array_length({listed}), 0) AS DOUBLE)"


def _check_names(shares: Shares, counts: dict[str, int], is_masked: bool) -> None:
    unlogged = [name for name in shares if name not in counts]
    for name in sorted(counts):
        if not shares.get(name):
            near = f" It has {', '.join(map(repr, unlogged[:10]))}, which no row took." if unlogged else ""
            raise DataError(
                f"{KEY} gives no share to {name!r}, the action of {counted(counts[name], 'row')}.{near} Write each "
                "action as the table does, with its share: a control arm too."
                + " If those rows were no part of the experiment, leave them out with row_filter."
                * (not unlogged)
            )
    rows = sum(counts.values())
    for name in () if is_masked else unlogged:
        if (1 - (share := shares[name] / sum(shares.values()))) ** rows < _BY_CHANCE:
            raise DataError(
                f"{KEY} gives {name!r} {percent(share)} of the traffic, and none of {rows:,} rows took it. "
                "If the table leaves that arm out, take it out here too, and scale the other shares up to 1."
            )
