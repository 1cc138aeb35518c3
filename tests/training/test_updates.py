"""The fast path of an update, for every built-in learner."""

import sys
from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn

from assay.model_managers import DiscreteDQN
from assay.model_managers.learners.q_learning.discrete_dqn import DQNLearner
from assay.model_managers.union import BUILT_IN
from assay.nets import NetBuilder, replayable
from assay.nets.direct_adam import DirectAdam
from assay.nets.gradients import Differentiator
from assay.nets.graph_capture.graph import CapturedGraph
from assay.training.checkpoint import Checkpoint, weights_of
from assay.training.loading import BatchStream, load_data, new_learner, ready_learner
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


def weights_after(plan, updates=8):
    """And the last update in which the networks' Python ran."""
    data, checkpoint = load_data(plan), Checkpoint(manager="", weights=weights_of(new_learner(plan)))
    learner, passes = ready_learner(plan, data, checkpoint), []
    for module in learner.modules():
        module.register_forward_hook(lambda *_: passes.append(learner.updates))
    learner.learn(BatchStream(plan, data, checkpoint).take(updates))
    losses = {f"loss/{name}": torch.tensor(mean) for name, mean in learner.train_losses.means().items()}
    return learner.state_dict() | losses, max(passes)


def test_the_shortcuts_give_the_weights_and_losses_of_plain_torch_to_the_bit(plan, monkeypatch):
    quick, last_python = weights_after(plan)
    monkeypatch.setenv("ASSAY_PLAIN_TORCH", "1")
    monkeypatch.setattr(DirectAdam, "step", None)
    plain, last_plain_python = weights_after(plan)

    assert last_python < 4, "each branch is recorded and then checked"
    assert last_plain_python == 7
    assert same_weights(quick, plain)


def without_effect(*_, **__):
    return None


def replay_without_inputs(graph, inputs, replay=CapturedGraph.__call__):
    return replay(graph, [torch.zeros_like(part) for part in inputs])


BREAKAGES = {
    "no dispatch mode": lambda patch: (
        patch.setitem(sys.modules, "torch.utils._python_dispatch", None),
        patch.delitem(sys.modules, "assay.nets.graph_capture.capture", raising=False),
    ),
    "no interpreter": lambda patch: patch.delattr(torch._C, "_create_function_from_graph"),
    "wrong replay": lambda patch: patch.setattr(CapturedGraph, "__call__", replay_without_inputs),
    "idle direct step": lambda patch: patch.setattr(DirectAdam, "step", without_effect),
    "no fused kernel": lambda patch: patch.delattr(torch, "_fused_adamw_"),
    "idle fused kernel": lambda patch: patch.setattr(torch, "_fused_adamw_", without_effect),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_private_part_that_is_missing_or_misbehaves_is_done_without(discrete, monkeypatch, capsys, breakage):
    plan = plan_for(discrete)
    expected = weights_after(plan)[0]
    BREAKAGES[breakage](monkeypatch)

    torch.testing.assert_close(weights_after(plan)[0], expected)
    assert capsys.readouterr().err.count("Training goes on without it") == 1


class MarkedLoss(DQNLearner):
    @replayable
    def losses(self, batch):
        return {name: loss * (self.updates % 5) for name, loss in super().losses(batch).items()}


class OwnHook(DQNLearner):
    def choose_next_action(self, next_scores, batch):
        return batch.next_action if self.updates > 4 else super().choose_next_action(next_scores, batch)


@dataclass(frozen=True, kw_only=True)
class PlugIn(DiscreteDQN):
    learner: type = MarkedLoss

    def build_learner(self, problem):
        return self.learner(self, problem)


class Fading(nn.Module):
    calls = 0

    def forward(self, values):
        self.calls += 1
        return values if self.calls < 10 else values / 2


@dataclass(frozen=True, kw_only=True)
class FadingNetwork(NetBuilder):
    def hidden_layers(self, inputs):
        return [Fading()], inputs


@pytest.mark.parametrize("manager", [PlugIn(), PlugIn(learner=OwnHook), DiscreteDQN(net_builder=FadingNetwork())])
def test_python_values_in_a_plug_ins_loss_are_read_in_every_update(discrete, monkeypatch, manager):
    plan = replace(plan_for(discrete), manager=manager)
    found = weights_after(plan)[0]
    monkeypatch.setenv("ASSAY_PLAIN_TORCH", "1")
    assert same_weights(found, weights_after(plan)[0])


def test_an_update_stays_on_its_device_and_never_reads_a_value(plan):
    """Tensors on the meta device have no values, so whatever would wait for a GPU fails here."""
    data = replace(load_data(plan), device=torch.device("meta"))
    learner = new_learner(plan).to("meta")
    differentiator = Differentiator(learner.losses, list(learner.parameters()), lambda: torch.ones(()).to("meta"))
    for batch in BatchStream(plan, data, Checkpoint(manager="", weights={})).take(2):
        losses, gradients = differentiator.eager(batch)
        learner.train_losses.add(losses, len(batch.reward))
        assert all(part.is_meta for part in (*batch, *losses.values(), *gradients.values()) if part is not None)
