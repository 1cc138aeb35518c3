"""The fast path of an update, for every built-in learner."""

from dataclasses import replace

import pytest
import torch

from assay.model_managers.union import BUILT_IN
from assay.nets.gradients import Differentiator
from assay.training.checkpoint import Checkpoint, weights_of
from assay.training.loading import Feed, load_data, new_learner, ready_learner
from tests.training.plans import DQN, plan_for, same_weights

DOUBLY_ROBUST = {"ContextualBandit": {"trainer_param": {"method": "DoublyRobust"}}}
LAYERED = {"Dueling": {"sizes": [8, 8], "activations": ["silu", "tanh"], "use_layer_norm": True}}
MODELS = {manager.__name__: (manager.action_kinds[0], manager.__name__) for manager in BUILT_IN} | {
    "doubly robust": ("discrete", DOUBLY_ROBUST),
    "dropout": ("discrete", DQN),
    "layer norm and BCQ": ("discrete", {"DiscreteDQN": {"net_builder": LAYERED, "trainer_param": {"bcq": {}}}}),
}


@pytest.fixture(params=MODELS)
def plan(request):
    log, model = MODELS[request.param]
    return plan_for(request.getfixturevalue(log), model)


def test_replayed_updates_give_the_weights_of_computed_ones_to_the_bit(plan):
    data, checkpoint = load_data(plan), Checkpoint(manager="", weights=weights_of(new_learner(plan)))
    replaying, computing = ready_learner(plan, data, checkpoint), ready_learner(plan, data, checkpoint)
    passes = []
    for module in replaying.modules():
        module.register_forward_hook(lambda *_: passes.append(replaying.updates))
    marked = computing.losses
    computing.losses = lambda batch: marked(batch)  # the same, without the mark

    for learner in (replaying, computing):
        learner.learn(Feed(plan, data, checkpoint).take(6))

    assert max(passes) < 2, "the networks' Python ran after the recordings"
    assert same_weights(replaying.state_dict(), computing.state_dict())
    assert replaying.train_losses.means() == computing.train_losses.means()


def test_an_update_stays_on_its_device_and_never_reads_a_value(plan):
    """Tensors on the meta device have no values, so whatever would wait for a GPU fails here."""
    data = replace(load_data(plan), device=torch.device("meta"))
    learner = new_learner(plan).to("meta")
    differentiator = Differentiator(learner.losses, list(learner.parameters()), lambda: torch.ones(()).to("meta"))
    for batch in Feed(plan, data, Checkpoint(manager="", weights={})).take(2):
        losses, gradients = differentiator.replayed(batch, learner.branch)
        learner.train_losses.add(losses, len(batch.reward))
        assert all(part.is_meta for part in (*batch, *losses.values(), *gradients.values()) if part is not None)
