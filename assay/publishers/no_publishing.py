"""The publisher that leaves the policy in its run folder."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from assay.core.results.publishing import Publication
from assay.publishers.base import Publisher

if TYPE_CHECKING:
    from assay.core.results.output import RLTrainingOutput
    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager


@dataclass(frozen=True, kw_only=True)
class NoPublishing(Publisher):
    """Leaves the policy in its run folder."""

    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: "RLTrainingOutput",
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        return Publication(self.tag, True, "No publisher is set, so the policy stays in the run folder.")
