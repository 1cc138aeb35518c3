"""What is measured of a learner after an epoch: its losses, its policy's actions and that policy's value."""

from assay.core.files.run_files import DEFAULT_MODEL
from assay.data.batches.module import TrainingData
from assay.evaluation.selection import Selector
from assay.nets.learner import Learner
from assay.nets.means import RowMeans
from assay.policy.policy import Policy
from assay.training.action_kinds import KINDS
from assay.training.budget.pricing import ROWS_FOR_AN_EPOCH, pricer_for
from assay.training.checkpoint import Row
from assay.training.loading import new_learner, seed_torch
from assay.training.plan import TrainingPlan

ROWS_AT_ONCE = 1024
RUNAWAY_FACTOR = 1e6
"""A loss that is this many times the untrained networks' has diverged, though it is finite."""


class Diverged(Exception):
    """Its message says how that showed."""


class EpochEvaluator:
    def __init__(self, plan: TrainingPlan, data: TrainingData, selector: Selector | None) -> None:
        self._plan = plan
        self._data = data
        self._selector = selector
        # With nothing to compare and no curves to draw, only the exported policy needs a price.
        self._pricer = pricer_for(plan, ROWS_FOR_AN_EPOCH) if selector or not plan.manager.is_solved else None
        self._probe = data.probe.take(slice(ROWS_AT_ONCE))
        untrained = measure_losses(new_learner(plan).to(data.device, data.dtype), data)
        self._loss_limit = RUNAWAY_FACTOR * max(1.0, abs(untrained.get(watched_loss(data), 0.0)))

    def evaluate(self, learner: Learner) -> Row:
        """Raises `Diverged`, so that such weights are never scored or kept."""
        losses = measure_losses(learner, self._data)
        loss = losses.get(watched_loss(self._data), 0.0)
        if not abs(loss) <= self._loss_limit:
            raise Diverged(f"the loss had grown to {loss:.3g}")
        policy = self._policy(learner)
        return ({} if self._selector is None else self._selector.score(policy)) | losses | self._actions(policy)

    def _policy(self, learner: Learner) -> Policy:
        """As it would be exported: on a CPU, in float32, exploration and budget included."""
        plan = self._plan
        modules = plan.manager.build_serving_modules(learner, plan.setup.problem(), plan.serving_options)
        policy = modules[DEFAULT_MODEL]
        return (self._pricer.priced(policy) if self._pricer else policy).as_policy()

    def _actions(self, policy: Policy) -> Row:
        schema = self._plan.setup.log.schema
        if (metric := KINDS[schema.kind].metric) is None:
            return {}
        means = schema.action_space.expected_values(policy(self._probe), self._probe).mean(0).tolist()
        return {f"{metric}/{name}": mean for name, mean in zip(schema.actions, means, strict=True)}


def measure_losses(learner: Learner, data: TrainingData) -> Row:
    """On each monitored table. A loss that draws samples draws the same ones each time."""
    figures: Row = {}
    learner.eval()
    seed_torch(0, data.device)
    for table, transitions in data.monitored.items():
        means = RowMeans()
        for batch in transitions.batches(ROWS_AT_ONCE):
            means.add(learner.measure(batch), len(batch.reward))
        if found := means.means():
            figures |= loss_figures(found, table)
    learner.train()
    return figures


def watched_loss(data: TrainingData) -> str:
    """The column that divergence, early stopping and the learning-rate finder go by."""
    return f"{next(iter(data.monitored))}/loss"


def loss_figures(means: dict[str, float], table: str) -> Row:
    """`means` under the table's name, after the sum of the losses among them."""
    total = sum(mean for name, mean in means.items() if name.startswith("loss/"))
    return {f"{table}/loss": total} | {f"{table}/{name}": mean for name, mean in means.items()}
