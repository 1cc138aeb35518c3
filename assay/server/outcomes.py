"""Events as the rows of the outcomes' table."""

from datetime import datetime
from typing import Any

from assay.core.errors import ConfigError, suggest
from assay.core.records import FORMAT_VERSION
from assay.data.io.segments import FORMAT_COLUMN, FolderLayout
from assay.data.spec import Outcomes
from assay.server.columns import LogColumns
from assay.server.messages import BadRequest, OutcomeRequest
from assay.server.values import conform


class OutcomeRows:
    def __init__(self, spec: Outcomes, columns: LogColumns) -> None:
        self._spec, self._id = spec, spec.id or "outcome_id"
        self._position = columns.position
        self._keys = {"decision_id": columns.id, "unit_id": columns.unit}
        self._keys[spec.match] = spec.match_column or self._keys[spec.match]
        names = [FORMAT_COLUMN, spec.timestamp, self._id, *self._keys.values(), *spec.values]
        if len({name.lower() for name in names}) < len(names):
            raise ConfigError(f"The server logs an event as {', '.join(names)}. Name them apart in the config.")

    @property
    def layout(self) -> FolderLayout:
        """Where the config names the id, the join leaves out repeats, and counts them."""
        spec = self._spec
        columns = {FORMAT_COLUMN: "integer", spec.timestamp: "time"}
        columns |= dict.fromkeys([self._id, *self._keys.values()], "text") | dict.fromkeys(spec.values, "number")
        columns |= {self._position: "number"} if self._position else {}
        key = [] if spec.id else [self._keys[spec.match], self._id]
        return FolderLayout(columns=columns, key=key, time=spec.timestamp)

    def row(self, request: OutcomeRequest, outcome_id: str, time: datetime) -> dict[str, Any]:
        spec = self._spec
        if getattr(request, spec.match) is None:
            raise BadRequest(spec.match, "is required, since outcomes are matched by it.")
        row: dict[str, Any] = {FORMAT_COLUMN: FORMAT_VERSION, spec.timestamp: time, self._id: outcome_id}
        row |= {column: key for field, column in self._keys.items() if (key := getattr(request, field))}
        if request.position is not None:
            if self._position is None:
                raise BadRequest("position", "is for rankings. Leave it out.")
            row[self._position] = request.position
        for name, value in request.values.items():
            field = f"values.{name[:200]}"
            if name not in spec.values:
                raise BadRequest(field, f"is not in the config's outcomes.values. {suggest(name[:200], spec.values)}")
            if (number := conform(value, "number", field)) is None:
                raise BadRequest(field, "is missing. Send a number, or leave it out.")
            row[name] = number
        return row
