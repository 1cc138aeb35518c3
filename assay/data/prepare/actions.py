"""The logged action and the allowed ones, for each kind of action."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from assay.core.errors import ConfigError, DataError
from assay.data.columns import spellings
from assay.data.columns.features import vector_size
from assay.data.columns.row_rules import Fault
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Value, Values, by_type, name_by_type
from assay.data.engines import sql
from assay.policy.action_spaces.base import ActionKind

MOST_ACTIONS = 10_000
"""Also the most candidates in a row."""
_LEAVE_OUT = "Fill it in, or leave the rows out with row_filter."


@dataclass(frozen=True, kw_only=True)
class Actions:
    action: str
    """SQL of a name; of a list of doubles for continuous actions; of an index into `allowed` for parametric ones."""
    allowed: str | None = None
    """SQL of a list of names, or of the candidates' lists of doubles."""
    next_allowed: str | None = None
    features: dict[str, str] = field(default_factory=dict)
    """SQL of a continuous or parametric action's numbers, by name."""
    faults: list[Fault]
    warnings: list[str] = field(default_factory=list)


def fitting_kinds(action: Sequence[Column], possible: Column | None, values: Values) -> list[ActionKind]:
    kinds = {values.natural(column).kind for column in action}
    if possible and has_candidates(possible):
        return ["parametric"]
    if len(action) > 1 or kinds & {"vector", "map"}:
        return ["continuous"]
    return ["discrete", "continuous"] if kinds <= {"integer", "number"} and not possible else ["discrete"]


def has_candidates(possible: Column) -> bool:
    return possible.is_list and by_type(possible.item("item")).kind in ("vector", "map")


def find_actions(
    kind: ActionKind,
    action: Sequence[Column],
    possible: Column | None,
    possible_next: Column | None,
    values: Values,
    aliases: Mapping[str, str],
) -> Actions:
    table = values.table
    if kind not in (fitting := fitting_kinds(action, possible, values)):
        if fitting == ["discrete"] and kind == "continuous" and not possible:
            values.numeric(action[0], "a continuous action")  # shows the values that are no numbers
        raise ConfigError(
            f"The model takes {kind} actions, and those in '{action[0].name}' are {' or '.join(fitting)}"
            f"{f', with the options in {possible.name!r}' if possible else ''}. Choose a model that fits."
        )
    if kind == "discrete":
        return _discrete(values.name(action[0], "the action"), possible, possible_next, table, aliases)
    if aliases:
        raise ConfigError(f"input_table_spec.action_aliases is for discrete actions, and these are {kind}. Remove it.")
    if possible is None:
        return _continuous(action, values)
    if kind == "continuous" or len(action) > 1:
        raise ConfigError(
            f"'{possible.name}' lists possible actions, so the action must be one column whose value is among them. "
            'For a continuous action, set input_table_spec.columns.possible_actions to "".'
        )
    return _parametric(action[0], possible, possible_next, table)


def allowed_names(possible: Column, *, spaces_separate: bool) -> str:
    if possible.is_list:
        return f"list_transform({possible.sql}, lambda item: {name_by_type(possible.item('item'))})"
    if possible.is_text:
        return spellings.as_names(f"nullif(trim({possible.sql}), '')", spaces_separate=spaces_separate)
    raise DataError(
        f"'{possible.name}' holds {possible.type}. As possible_actions it must hold lists of names, such as [a, b]."
    )


def allowed_candidates(possible: Column, names: Sequence[str]) -> str:
    return f"list_transform({possible.sql}, lambda option: {_candidate(possible.item('option'), names)})"


def _discrete(
    action: Value, possible: Column | None, possible_next: Column | None, table: Table, aliases: Mapping[str, str]
) -> Actions:
    name, logged = action.column.name, _renamed(action.sql, aliases)
    in_text = " If that word is an action, list the column in file_options.text_columns." if table.is_text else ""
    faults = [Fault(f"{action.sql} IS NULL", name, action.column.sql, "is missing", _LEAVE_OUT + in_text)]
    if possible is None:
        return Actions(action=logged, faults=faults)
    spaced = possible.is_text and table.session.fetch(
        f"SELECT 1 FROM {table.view} WHERE {action.sql} LIKE '% %' LIMIT 1"
    )

    def names(column: Column) -> str:
        listed = allowed_names(column, spaces_separate=not spaced)
        return f"list_transform({listed}, lambda listed: {_renamed('listed', aliases)})" if aliases else listed

    allowed = names(possible)
    listed = f"coalesce(list_contains({allowed}, {logged}), {action.sql} IS NULL)"
    return Actions(
        action=logged,
        allowed=allowed,
        next_allowed=names(possible_next) if possible_next else None,
        faults=[*faults, _unlisted(listed, action.column, possible)],
    )


def _renamed(name: str, aliases: Mapping[str, str]) -> str:
    cases = " ".join(f"WHEN {sql.text(alias)} THEN {sql.text(meant)}" for alias, meant in aliases.items())
    return f"CASE {name} {cases} ELSE {name} END" if aliases else name


def _continuous(columns: Sequence[Column], values: Values) -> Actions:
    features: dict[str, str] = {}
    faults = []
    for column in columns:
        value = values.natural(column)
        if value.kind == "vector":
            size = vector_size(value, values.table)
            features |= {f"{column.name}.{i}": f"item_at({value.sql}, {i + 1})" for i in range(size)}
            faults.append(
                Fault(f"array_length({value.sql}) > {size}", column.name, column.sql, "is too long", _LEAVE_OUT)
            )
        else:
            parts = (
                {key: column.entry(key) for key in values.table.keys(column)}
                if column.has_entries
                else {column.name: column}
            )
            features |= {name: values.numeric(part, "a continuous action").number for name, part in parts.items()}
    if not features:
        raise DataError(f"'{columns[0].name}' is empty in every row. It must hold the logged action.")
    for name, number in features.items():
        faults.append(Fault(sql.not_finite(number), name, number, "is a missing or infinite action", _LEAVE_OUT))
    return Actions(action=f"[{', '.join(features.values())}]", features=features, faults=faults)


def _parametric(action: Column, possible: Column, possible_next: Column | None, table: Table) -> Actions:
    option = possible.item("option")
    if by_type(action).kind != by_type(option).kind:
        raise DataError(
            f"'{action.name}' holds {action.type}, and '{possible.name}' lists {option.type}. "
            "The logged action must be one of the listed candidates, in the same form."
        )
    if option.has_entries:
        names = [key for key in table.keys(possible) if by_type(option.entry(key)).is_number]
        left_out = [key for key in table.keys(possible) if key not in names]
        features = {name: by_type(action.entry(name)).number for name in names}
    else:
        left_out = []
        features = {
            str(i): f"item_at({by_type(action).sql}, {i + 1})" for i in range(vector_size(by_type(action), table))
        }
    if not features:
        raise DataError(f"The candidates in '{possible.name}' have no numeric features. Give them some, or use names.")
    allowed = allowed_candidates(possible, list(features))
    position = f"list_position({allowed}, {_candidate(action, list(features))})"
    odd = f"array_length(option) <> {len(features)} OR array_length(list_filter(option, lambda part: isinf(part))) > 0"
    faults = [
        _unlisted(f"coalesce({position}, 0) > 0", action, possible),
        Fault(
            f"array_length(list_filter({allowed}, lambda option: option IS NULL OR {odd})) > 0",
            possible.name,
            possible.sql,
            f"has a candidate that is not {len(features)} finite or missing numbers",
            "Give all candidates the same features.",
        ),
        Fault(
            f"array_length({possible.sql}) > {MOST_ACTIONS}",
            possible.name,
            f"array_length({possible.sql})",
            f"has more than {MOST_ACTIONS:,} candidates",
            "Log only those that the logging policy chose among.",
        ),
    ]
    return Actions(
        action=f"{position} - 1",
        allowed=allowed,
        next_allowed=allowed_candidates(possible_next, list(features)) if possible_next else None,
        features=features,
        faults=faults,
        warnings=[f"The candidates' '{key}' is no number, so a policy does not see it." for key in left_out],
    )


def _candidate(option: Column, names: Sequence[str]) -> str:
    """A list of doubles. NaN stands for missing, since it equals itself in SQL and null does not."""
    if option.has_entries:
        return f"[{', '.join(f'coalesce({by_type(option.entry(name)).number}, {sql.NAN})' for name in names)}]"
    return f"list_transform({option.sql}, lambda part: coalesce(CAST(part AS DOUBLE), {sql.NAN}))"


def _unlisted(listed: str, action: Column, possible: Column) -> Fault:
    options = f"coalesce(CAST({possible.sql} AS VARCHAR), 'nothing')"
    return Fault(
        f"NOT ({listed})",
        possible.name,
        f"concat_ws(' is not in ', CAST({action.sql} AS VARCHAR), {options})",
        "lacks the logged action",
        "It must list every action that was allowed, as in [a, b], spelled exactly alike, also in how Unicode writes "
        "an accent. Mend it, join two spellings in input_table_spec.action_aliases, or leave the rows out with "
        "row_filter.",
    )
