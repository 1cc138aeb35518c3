import pytest
import torch
from torch import nn

from assay.data.batches.batch import Batch
from assay.nets.learner import Learner, frozen, replayable
from assay.nets.optimizers import SGD, Adam, AdamW
from assay.nets.stepper import StepSettings


def batch_of(*rewards):
    return Batch(*[torch.tensor(rewards)] * 9)


def line(weight):
    layer = nn.Linear(1, 1, bias=False)
    nn.init.constant_(layer.weight, weight)
    return layer


class ActorAndCritic(Learner):
    """The critic's loss is its weight times the mean reward. The actor's, in even updates, is the weights' product."""

    def __init__(self):
        super().__init__()
        self.critic, self.actor = nn.Sequential(line(2.0), nn.Dropout(0.0)), line(3.0)
        self.target = self.target_of(self.critic, rate=0.25)
        self.optimize(SGD(lr=1.0, lr_schedulers=()), self.critic)
        self.optimize(SGD(lr=0.5, lr_schedulers=()), self.actor)
        self.get_ready(StepSettings(), planned_updates=10)

    def losses(self, batch):
        self.record("reward", batch.reward)
        losses = {"critic": self.critic(batch.reward[:, None]).mean()}
        if self.updates % 2 == 0:
            with frozen(self.critic):
                losses["actor"] = self.critic(self.actor(torch.ones(1, 1))).mean()
        return losses

    def weights(self):
        return [network.weight.item() for network in (self.critic[0], self.actor, self.target[0])]


def test_each_loss_moves_its_own_network_at_its_own_rate_and_the_target_follows():
    learner = ActorAndCritic()
    learner.learn([batch_of(1.0)])
    assert learner.weights() == [1.0, 2.0, 1.75]
    learner.learn([batch_of(1.0)])
    assert learner.weights() == [0.0, 2.0, 1.3125]
    assert learner.progress == 0.2


def test_an_epochs_loss_weights_its_batches_by_their_rows():
    class Still(ActorAndCritic):
        def losses(self, batch):
            return {"reward": batch.reward.mean() + 0 * self.actor.weight.sum()}

    learner = Still()
    learner.learn([batch_of(1.0, 1.0, 1.0, 1.0), batch_of(0.0, 2.0, 1.0, 1.0), batch_of(6.0, 6.0)])
    assert learner.train_losses.means() == {"reward": pytest.approx(2.0)}


def test_measuring_gives_losses_and_recorded_figures_and_learns_nothing():
    learner = ActorAndCritic().eval()
    assert learner.measure(batch_of(1.0, 3.0)) == {"loss/critic": 4, "loss/actor": 6, "reward": 2}
    assert learner.weights() == [2.0, 3.0, 2.0]


def test_a_target_network_never_drops_out():
    learner = ActorAndCritic().train()
    assert learner.critic[1].training
    assert not learner.target[1].training


class Line(Learner):
    def __init__(self, optimizer, **settings):
        super().__init__()
        torch.manual_seed(0)
        self.line = nn.Linear(1, 1)
        self.optimize(optimizer, self.line)
        self.get_ready(StepSettings(replays=True, **settings), planned_updates=10)

    @replayable
    def losses(self, batch):
        return {"error": (self.line(batch.reward[:, None]).float() - 3).square().mean()}


@pytest.mark.parametrize("config", [Adam(lr=0.1, weight_decay=0.2, amsgrad=True), AdamW(lr=0.1, betas=(0.5, 0.7))])
def test_updates_equal_those_of_a_plain_torch_loop_to_the_bit(config):
    learner, plain = Line(config), Line(config)
    batches = [batch_of(1.0, step / 2) for step in range(6)]
    learner.learn(batches)

    optimizer = config.build(plain.parameters())
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = config.lr * config.rate_factor(step / 10)
        optimizer.zero_grad()
        plain.losses(batch)["error"].backward()
        optimizer.step()
    torch.testing.assert_close(learner.state_dict(), plain.state_dict(), rtol=0, atol=0)


def test_in_float16_an_overflow_lowers_the_scale_and_leaves_the_weights():
    config, batches = SGD(lr=0.1, lr_schedulers=()), [batch_of(1.0, 2.0)]
    half, full = Line(config, mixed_precision=torch.float16), Line(config)
    before = half.line.weight.item()
    for _ in range(8):
        half.learn(batches)
        if half.line.weight.item() != before:
            break
    full.learn(batches)
    assert 1 < half.updates < 8
    torch.testing.assert_close(half.state_dict(), full.state_dict(), rtol=0, atol=0.01)
