"""What every publisher is, what one with a live version is, and the one that does nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from assay.core.config.base import Member
from assay.core.config.fields import Name
from assay.core.errors import AssayError
from assay.core.redaction import redact
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication
from assay.registry.registry import Registry, check_model_name

if TYPE_CHECKING:  # `assay models` reads a config's publishers, and must not wait for torch
    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager
    from assay.publishers.file_system import FileSystemPublisher

ModelName = Annotated[Name, AfterValidator(check_model_name)]


@dataclass(frozen=True, kw_only=True)
class Publisher(Member, ABC):
    """Takes a policy that passed validation to where it is used."""

    @abstractmethod
    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: RLTrainingOutput,
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        """Publish, or raise. A run that was killed calls this again, with the same `workflow_id` in its output."""


@dataclass(frozen=True, kw_only=True)
class Follower(Publisher):
    """One of whose versions is live: the one that is live in the config's first registry."""

    @property
    @abstractmethod
    def place(self) -> str:
        """What a message calls it."""

    @property
    @abstractmethod
    def local(self) -> "FileSystemPublisher":
        """The keeper of its registry, should it come first."""

    @abstractmethod
    def follow(self, leader: Registry, *, by_hand: bool = False, may_fill: bool = False) -> bool:
        """Make the leader's live version live here, or none, and say whether that changed anything.

        `by_hand`: somebody has just chosen it. `may_fill`: a store that holds nothing is new, and not out of reach.
        """


@dataclass(frozen=True, kw_only=True)
class NoPublishing(Publisher):
    """Leaves the policy in its run folder."""

    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: RLTrainingOutput,
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        return Publication(self.tag, True, "No publisher is set, so the policy stays in the run folder.")


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, AssayError) else redact(f"{type(error).__name__}: {error}")
