"""The one place in `data` that chooses by the kind of action."""

from collections.abc import Callable, Sequence

from assay.core.errors import ConfigError
from assay.data.actions.base import ActionColumns
from assay.data.actions.candidates import CandidateColumns, has_candidates
from assay.data.actions.continuous import ContinuousColumns
from assay.data.actions.discrete import DiscreteColumns
from assay.data.actions.items import ItemColumns
from assay.data.actions.slates import SlateColumns
from assay.data.columns.table import Column
from assay.data.columns.values import Values
from assay.policy.action_spaces.base import ActionKind

ACTION_COLUMNS: dict[ActionKind, type[ActionColumns]] = {
    columns.kind: columns
    for columns in (DiscreteColumns, ContinuousColumns, CandidateColumns, ItemColumns, SlateColumns)
}


def choose_kind(
    wanted: ActionKind | Callable[[list[ActionKind]], ActionKind],
    action: Sequence[Column],
    possible: Column | None,
    values: Values,
    has_items: bool,
    has_positions: bool,
) -> ActionKind:
    fitting: list[ActionKind] = ["slates"] if has_positions else ["items"] if has_items else []
    fitting = fitting or _fitting_kinds(action, possible, values)
    if (kind := wanted(fitting) if callable(wanted) else wanted) in fitting:
        return kind
    if fitting == ["discrete"] and kind == "continuous" and not possible:
        values.numeric(action[0], "a continuous action")  # shows the values that are no numbers
    raise ConfigError(
        f"The model takes {kind} actions, and those in '{action[0].name}' are {' or '.join(fitting)}"
        f"{f', with the options in {possible.name!r}' if possible else ''}. Choose a model that fits."
    )


def _fitting_kinds(action: Sequence[Column], possible: Column | None, values: Values) -> list[ActionKind]:
    held = {values.natural(column).kind for column in action}
    if possible and has_candidates(possible):
        return ["parametric"]
    if held & {"vector", "map"}:
        return ["continuous"]
    if len(action) > 1:
        return ["discrete", "continuous"] if possible or "text" in held else ["continuous", "discrete"]
    return ["discrete", "continuous"] if held <= {"integer", "number"} and not possible else ["discrete"]
