"""What deciding and logging ask of every kind of action."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from assay.core.arrays import Floats
from assay.data.io.segments import ColumnType
from assay.policy.action_spaces.base import ActionKind
from assay.policy.states import States
from assay.server.columns import LogColumns
from assay.server.draws import pick
from assay.server.messages import DecisionRequest
from assay.serving.contracts.base import PolicyContract
from assay.serving.runtimes.base import Outputs
from assay.workflow.config import RunConfig
from assay.workflow.serve_options import Fallback


@dataclass(frozen=True)
class Options:
    """What one request may get. Each kind adds its own fields."""

    types: Mapping[str, ColumnType]
    """Of the columns in which its action is logged."""
    suit_version: bool
    """Whether there is a version, and it knows any of them."""


class Draw(NamedTuple):
    cells: dict[str, Any]
    """For the log."""
    answer: dict[str, Any]
    """Fields of `Decision`."""
    by_version: float | None
    """The version's probability of this action: 0 without a version, and None where it has no density."""
    by_fallback: float
    places: Any = None
    """What `by_place` needs."""


def choose(
    by_version: Sequence[float] | None, by_fallback: Sequence[float], from_fallback: bool, uniform: float
) -> tuple[int, float, float]:
    """Among finitely many actions: the drawn one's position, and its chance under the version and the fallback."""
    chosen = pick(by_fallback if from_fallback or by_version is None else by_version, uniform)
    return chosen, by_version[chosen] / sum(by_version) if by_version else 0.0, by_fallback[chosen]


class ServedActions(ABC):
    """An instance belongs to one version, or to the time without one. It raises `ConfigError` if they don't fit."""

    kind: ClassVar[ActionKind]
    fallback_form: ClassVar[str] = "`uniform`"
    """What a person is told to write."""
    field: ClassVar[str] = "candidates"
    """The field of a request that is blamed where its options don't fit the log."""
    uniform_count = 1
    """How many random numbers a draw takes."""

    def __init__(self, config: RunConfig, columns: LogColumns, contract: PolicyContract | None) -> None:
        self.columns, self.contract = columns, contract
        self.fallback: Any = config.serve.fallback if config.serve else None

    @staticmethod
    def takes_fallback(fallback: Fallback) -> bool:
        return fallback == "uniform"

    def refresh(self) -> None:
        """Follow what the actions depend on beside the version. If that fails, they stay as they were."""
        return

    @abstractmethod
    def options(self, request: DecisionRequest, types: Mapping[str, ColumnType]) -> Options:
        """`types` are those that the log has settled."""

    @abstractmethod
    def states(self, numeric: dict[str, Floats], categorical: dict[str, Any], options: Sequence[Any]) -> States:
        """For the version."""

    def distributions(self, outputs: Outputs) -> Sequence[Any]:
        """The version's for each state, as `draw` takes it."""
        return list(outputs["probabilities"].tolist())

    @abstractmethod
    def draw(self, options: Any, distribution: Any, from_fallback: bool, uniforms: Sequence[float]) -> Draw:
        """`distribution` is None without a version."""

    def by_place(self, draw: Draw, fallback_share: float) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """The own cells of each row that the decision is logged in, and further fields of its answer."""
        return [{}], {}
