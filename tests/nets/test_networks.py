"""The unions of networks, optimizers and schedules."""

from typing import get_args

import pytest
import torch

from assay.core.config.base import parse
from assay.features.shape import InputShape
from assay.nets import AdamW, Dueling, FullyConnected
from assay.nets.layers import DuelingHead
from assay.nets.networks import Activation
from assay.nets.optimizers import AnyOptimizer
from assay.serving import jit


def test_the_dueling_head_adds_centred_advantages_to_the_value():
    head, hidden = DuelingHead(5, actions=3, each=2), torch.randn(4, 5)
    advantage = head.advantage(hidden).view(4, 3, 2)
    expected = head.value(hidden).unsqueeze(1) + advantage - advantage.mean(1, keepdim=True)
    assert torch.allclose(head(hidden), expected.flatten(1), atol=1e-6)


def test_every_activation_with_layer_norm_dropout_and_an_embedding_can_be_scripted():
    activations = get_args(Activation)
    sizes = (4,) * len(activations)
    builder = Dueling(sizes=sizes, activations=activations, use_layer_norm=True, dropout_ratio=0.5)
    network = builder.build_per_action(InputShape(2, (20,)), actions=3).eval()
    state = torch.tensor([[0.5, -1.0, 19.0]])
    assert torch.allclose(jit.script(network)(state), network(state))


def test_a_candidates_value_does_not_depend_on_the_others():
    network = FullyConnected().build_for_pairs(InputShape(2), InputShape(3))
    state, candidates = torch.randn(4, 2), torch.randn(4, 5, 3)
    assert torch.allclose(network(state, candidates)[:, 2:3], network(state, candidates[:, 2:3]), atol=1e-6)


@pytest.mark.parametrize("tag", ["Adam", "AdamW", "SGD", "RMSprop"])
def test_each_optimizer_descends(tag):
    weight = torch.nn.Parameter(torch.ones(1))
    optimizer = parse(AnyOptimizer, {tag: {"lr": 0.01, "weight_decay": 0.1}}).build([weight])
    weight.square().sum().backward()
    optimizer.step()
    assert (type(optimizer).__name__, optimizer.defaults["weight_decay"]) == (tag, 0.1)
    assert 0 < weight.item() < 1


def test_a_small_log_gets_more_weight_decay_unless_it_is_given():
    assert [AdamW().for_rows(rows).weight_decay for rows in (4, 10_000, 10**6)] == pytest.approx([2, 0.4, 0.04])
    assert AdamW(weight_decay=0.0).for_rows(4).weight_decay == 0


@pytest.mark.parametrize(
    ("schedules", "factors"),
    [
        ([], [1, 1, 1]),
        ("CosineDecay", [1, 0.5, 0]),
        ({"CosineDecay": {"end_factor": 0.4}}, [1, 0.7, 0.4]),
        ({"LinearDecay": {"end_factor": 0.2}}, [1, 0.6, 0.2]),
        ({"StepDecay": {"stages": 3, "stage_factor": 0.1}}, [1, 0.1, 0.01]),
        ([{"Warmup": {"share": 1.0}}, "LinearDecay"], [0, 0.25, 0]),
    ],
)
def test_schedules_at_the_start_the_middle_and_the_end(schedules, factors):
    optimizer = parse(AnyOptimizer, {"Adam": {"lr_schedulers": schedules}})
    assert [optimizer.rate_factor(progress) for progress in (0, 0.5, 1)] == pytest.approx(factors)


@pytest.mark.parametrize(
    ("tag", "settings"),
    [
        ("Adam", {"betas": (0.5, 0.1), "eps": 0.2, "amsgrad": True}),
        ("AdamW", {"betas": (0.5, 0.1), "eps": 0.2, "amsgrad": True}),
        ("SGD", {"momentum": 0.5, "nesterov": True}),
        ("RMSprop", {"alpha": 0.6, "eps": 0.2, "momentum": 0.5}),
    ],
)
def test_an_optimizers_keys_mean_what_they_do_in_torch(tag, settings):
    def weight_after(build):
        weight = torch.nn.Parameter(torch.ones(()))
        optimizer = build([weight])
        for gradient in (3.0, 0.1, -0.2):
            weight.grad = torch.tensor(gradient)
            optimizer.step()
        return weight.item()

    settings = settings | {"lr": 0.1, "weight_decay": 0.3}
    due = weight_after(lambda weights: getattr(torch.optim, tag)(weights, **settings))
    assert weight_after(parse(AnyOptimizer, {tag: settings}).build) == pytest.approx(due)


@pytest.mark.parametrize("builder", [FullyConnected, Dueling])
def test_a_builders_keys_make_its_hidden_layers(builder):
    layers, width = builder(
        sizes=(5, 3), activations=("tanh", "gelu"), use_layer_norm=True, dropout_ratio=0.25
    ).hidden_layers(2)
    first = [torch.nn.Linear(2, 5), torch.nn.LayerNorm(5), torch.nn.Tanh(), torch.nn.Dropout(0.25)]
    second = [torch.nn.Linear(5, 3), torch.nn.LayerNorm(3), torch.nn.GELU(), torch.nn.Dropout(0.25)]
    assert (repr(layers), width) == (repr(first + second), 3)
