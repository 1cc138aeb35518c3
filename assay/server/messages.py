"""What a client sends and gets, and the two ways in which it is refused."""

import reprlib
from typing import Annotated, Any, TypeVar
from uuid import UUID

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from assay.core.config.fields import as_name
from assay.core.errors import AssayError, DataError, suggest
from assay.data.actions.base import MOST_ACTIONS
from assay.serving.contracts.discrete import DiscreteContract

_WHOLE_FLOATS = 2**53


class BadRequest(DataError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field


class Unavailable(AssayError):
    """Nothing was decided or stored, through no fault of the request. It may be sent again."""


def _as_text(value: object) -> object:
    if type(value) is str:
        return value
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not abs(value) <= _WHOLE_FLOATS:  # many decisions would share it, and count once
        raise ValueError(f"{value} is no id, or has lost digits. Send the id as a text")
    return str(value) if isinstance(value, UUID) else as_name(value)


def _as_logged(name: str) -> str:
    """The log's reader drops the spaces around a name, and a final `.0`."""
    if not (name := name.strip()):
        raise ValueError("is empty")
    return DiscreteContract.action_name(name) if "." in name else name


Id = Annotated[str, Field(max_length=256), BeforeValidator(_as_text), AfterValidator(_as_logged)]

_ID = TypeAdapter(Id)


def as_id(value: Any, field: str) -> str:
    try:
        return str(_ID.validate_python(value))
    except ValidationError:
        raise BadRequest(
            field, f"should hold ids of items, as texts or whole numbers, not {reprlib.repr(value)}."
        ) from None


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class DecisionRequest(Message):
    features: dict[str, Any]
    """By name: a number, a boolean, a text, a time, a list of numbers, or null for missing."""
    decision_id: Id | None = None
    """Send your own, so that a retry gets the same draw and counts once."""
    unit_id: Id | None = None
    """Who the decision is about."""
    mdp_id: Id | None = None
    """The episode, where a unit has several."""
    allowed: Annotated[list[Id], Field(min_length=1, max_length=MOST_ACTIONS)] | None = None
    """The discrete actions, or the ids of the items, that may be taken. The default is all."""
    candidates: Annotated[list[Any], Field(min_length=1, max_length=MOST_ACTIONS)] | None = None
    """For a parametric policy: each candidate's features, as a list of numbers or by name. For items: their ids or,
    where there is no table of them, each one's id and features by name."""


class OutcomeRequest(Message):
    decision_id: Id | None = None
    """Required, unless outcomes are matched by unit."""
    unit_id: Id | None = None
    """Required where outcomes are matched by unit."""
    position: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """For a ranker: the position of the item that it came of, as the log numbers them. Without it, the slate's."""
    values: dict[str, Any]
    """Numbers or booleans, for some of the config's `outcomes.values`."""
    outcome_id: Id | None = None
    """Send your own, so that a retry counts once."""


class Decision(Message):
    """What `Decider.decide` and `POST /decide` answer."""

    decision_id: str
    action: Any = Field(None, exclude_if=lambda value: value is None)
    """A name, an item's id, the chosen candidate, or a continuous action's number; several numbers come by name."""
    ranking: list[Any] | None = Field(None, exclude_if=lambda value: value is None)
    """In place of `action`, a ranker's items from the top down."""
    action_probability: list[float] | None = Field(None, exclude_if=lambda value: value is None)
    """For each of those, its chance given the items above. `probability` is their product."""
    position_probability: list[float] | None = Field(None, exclude_if=lambda value: value is None)
    """Its chance at its place, whatever lies above."""
    probability: float | None
    """As it is logged. For a continuous action it is a density, and null where the policy doesn't explore."""
    policy_version: int | None
    """Null where the fallback decided."""
    candidate: int | None = Field(None, exclude_if=lambda value: value is None)
    """The chosen candidate's position, from 0."""
    columns: dict[str, Any] | None = Field(None, exclude_if=lambda value: value is None)
    """The cells of a discrete action of several columns."""


class Receipt(Message):
    outcome_id: str


class Health(Message):
    ready: bool
    """Whether decisions can be made and logged."""
    policy_version: int | None
    problems: list[str]


M = TypeVar("M", bound=Message)


def read_message(kind: type[M], content: bytes | bytearray | dict[str, Any]) -> M:
    """From JSON, or from a call's arguments."""
    try:
        return kind.model_validate(content) if isinstance(content, dict) else kind.model_validate_json(content)
    except ValidationError as error:
        mistakes = error.errors(include_input=False, include_url=False)
        mistake = next((each for each in mistakes if each["type"] == "extra_forbidden"), mistakes[0])
        field, problem = ".".join(map(str, mistake["loc"]))[:200] or "body", f"{mistake['msg']}."
        if mistake["type"] == "extra_forbidden":
            problem = f"unknown field. {suggest(field, kind.model_fields)}"
        raise BadRequest(field, problem.removeprefix("Value error, ")) from None
