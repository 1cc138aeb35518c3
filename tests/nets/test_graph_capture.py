from collections import namedtuple

import pytest
import torch
from torch import nn

from assay.nets.gradients import Differentiator
from assay.nets.graph_capture.capture import GraphCapture
from assay.nets.graph_capture.graph import CapturedGraph
from assay.nets.graph_capture.stack import stack


def record(function, *inputs):
    with GraphCapture() as capture:
        outputs = function(*inputs)
    recording = capture.recording(inputs, outputs)
    return recording and CapturedGraph(recording)


def operations(replay, *inputs):
    with GraphCapture() as capture:
        replay(inputs)
    return [call.operation.overloadpacket.__name__ for call in capture.calls]


def test_a_replay_reads_new_inputs_and_the_weights_as_they_now_are():
    weight, equal_for_now = torch.ones(2, 3), torch.ones(2, 3)
    replay = record(lambda x: [x @ weight.t() - x @ equal_for_now.t(), 2 * weight], torch.zeros(1, 3))
    weight.add_(1)
    difference, doubled = replay([torch.tensor([[1.0, 2.0, 3.0]])])
    assert difference.tolist() == [[6, 6]]
    assert doubled.unique().tolist() == [4]


def test_rows_may_be_picked_by_number():
    table = torch.arange(6).view(2, 3)
    replay = record(lambda rows: [table[:, rows]], torch.tensor([0, 0]))
    assert replay([torch.tensor([2, 1])])[0].tolist() == [[2, 1], [5, 4]]


def test_random_numbers_come_in_the_order_of_plain_calls():
    def noisy(x):
        return [torch.rand(3) - torch.rand(3) + nn.functional.dropout(x)]

    x = torch.ones(3)
    torch.manual_seed(0)
    expected = [noisy(x)[0] for _ in range(3)]
    torch.manual_seed(0)
    replay = record(noisy, x)
    assert [replay([x])[0].tolist() for _ in range(2)] == [one.tolist() for one in expected[1:]]


def test_constants_views_of_weights_and_repeats_cost_nothing():
    weight = torch.ones(3, 3)

    def wasteful(x):
        return [((x.t().t() @ weight.t()) * (torch.ones(3) + 1) - x.detach() @ weight.t())]

    assert operations(record(wasteful, torch.ones(2, 3)), torch.ones(2, 3)) == ["mm", "mul", "sub"]


def test_what_is_written_to_is_made_anew_each_time():
    def tally(x):
        total, same_until_written = torch.zeros(2, 2), x + 1
        total[0] += x
        (x + 1).view(2, 1).mul_(5)
        return [total.view(4) * 1, same_until_written * 1, torch.ones(2)]

    replay = record(tally, torch.ones(2))
    replay([torch.ones(2)])[2].zero_()
    assert [one.tolist() for one in replay([torch.tensor([3.0, 4.0])])] == [[3, 4, 0, 0], [4, 5], [1, 1]]


@pytest.mark.parametrize(
    "function", [lambda x: x * 2 if x.sum() > 0 else -x, lambda x: x[x[:, 0] > 0], nn.BatchNorm1d(2)]
)
def test_code_that_looks_at_values_or_keeps_state_has_no_replay(function):
    assert record(lambda x: [function(x)], torch.randn(4, 2)) is None


def stacked(*functions_and_inputs):
    recordings = []
    for function, x in functions_and_inputs:
        with GraphCapture() as capture:
            outputs = function(x)
        recordings.append(capture.recording([x], outputs))
    whole = stack(recordings)
    return whole and CapturedGraph(whole)


def test_a_stack_batches_the_products_that_agree_in_shape_and_makes_the_others_apart():
    def model(width, factor):
        first, second = torch.randn(width, 4), torch.randn(4, 2)
        return lambda x: [(factor * x @ first).relu_() @ second]

    torch.manual_seed(0)
    models, inputs = [model(3, 2.0), model(5, 0.5)], [torch.randn(6, 3), torch.randn(6, 5)]
    replay = stacked(*zip(models, map(torch.zeros_like, inputs), strict=True))
    torch.testing.assert_close(replay(inputs), [*models[0](inputs[0]), *models[1](inputs[1])])
    assert [name for name in operations(replay, *inputs) if "mm" in name] == ["mm", "mm", "bmm"]


def write_through_a_view(x):
    total = x + 1
    total[0].mul_(2)
    return [total * 3]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: [x.exp()], lambda x: [x.sin()]),
        (lambda x: [torch.rand(2).sum() + x], lambda x: [torch.rand(3).sum() + x]),
        (lambda x: [torch.bernoulli(x)],) * 2,
        (write_through_a_view,) * 2,
    ],
)
def test_models_that_a_stack_would_compute_otherwise_have_none(first, second):
    assert stacked((first, torch.ones(2, 2)), (second, torch.ones(2, 2))) is None


Rewards = namedtuple("Rewards", "reward")


def batch_of(*rewards):
    return Rewards(torch.tensor(rewards))


def differentiator(losses, *parameters):
    return Differentiator(losses, parameters, lambda: torch.ones(()))


def test_each_size_and_branch_is_recorded_once_and_a_loss_without_a_replay_is_computed():
    weight, calls = nn.Parameter(torch.ones(())), []

    def losses(batch):
        calls.append(len(batch.reward))
        return {"loss": weight * (batch.reward.sum().item() if len(batch.reward) == 3 else batch.reward.sum())}

    gradient = differentiator(losses, weight).replayed
    for rows, branch in [(1, 0), (1, 1), (2, 0), (3, 0)]:
        for reward in (1.0, 2.0, 3.0, 4.0):
            calls.clear()
            assert gradient(batch_of(*[reward] * rows), branch).gradients[weight].item() == rows * reward
            assert bool(calls) == (reward < 3 or rows == 3)


def test_gradients_are_contiguous_and_share_no_memory():
    first, second, turned, idle = (nn.Parameter(torch.ones(2, 2)) for _ in range(4))
    factor = torch.arange(4.0).view(2, 2)
    gradient = differentiator(
        lambda batch: {"loss": ((first + second + turned.t()) * factor * batch.reward).sum()},
        *(first, second, turned, idle),
    ).replayed
    for reward in (1.0, 2.0, 3.0):
        gradients = gradient(batch_of(reward), None).gradients
        gradients.pop(first).zero_()
        assert [one.view(-1).tolist() for one in gradients.values()] == (
            reward * torch.tensor([[0, 1, 2, 3], [0, 2, 1, 3]])
        ).tolist()
