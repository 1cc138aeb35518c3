"""Several learners that make their updates in step, as batched matrix multiplications."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from lightning.pytorch import LightningModule
from torch import nn

from assay.data.batches.batch import Batch
from assay.nets.gradients import BackwardPass
from assay.nets.graph_capture.checked import CheckedGraph
from assay.nets.learner import Learner


class NotStackable(Exception):
    """The learners' updates differ in more than their shapes and numbers, or no graph can be had of them."""


class LearnerStack(LightningModule):
    """Of learners that are ready and replay their losses. Each keeps its own weights, optimizers and schedules."""

    def __init__(self, learners: Sequence[Learner]) -> None:
        super().__init__()
        self.automatic_optimization = False
        self._learners = learners
        self.members = nn.ModuleList(learners)
        passes = [learner.differentiator.eager for learner in learners]
        self._graphs: defaultdict[Hashable, CheckedGraph[Batch]] = defaultdict(lambda: CheckedGraph(passes))

    def configure_optimizers(self) -> None:
        """Each learner steps its own."""

    def training_step(self, updates: Iterable[Sequence[Batch]]) -> None:
        """Each update has a batch for each learner."""
        for batches in updates:
            for learner in self._learners:
                learner.before_update()
            graph = self._graphs[tuple(learner.branch for learner in self._learners)]
            passes = graph(batches)
            if graph.has_failed:
                raise NotStackable
            for learner, batch, backward in zip(self._learners, batches, passes, strict=True):
                learner.descend(BackwardPass(*backward), len(batch.reward))
