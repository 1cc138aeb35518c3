"""Targets and losses against answers that can be worked out by hand."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from assay.core.config.base import parse
from assay.model_managers.learners.actor_critic.sac import GaussianActor
from assay.model_managers.learners.q_learning.bcq import FilteredQ
from assay.model_managers.learners.q_learning.discrete_c51dqn import Support
from assay.model_managers.learners.q_learning.discrete_qrdqn import LowerTailMean
from assay.model_managers.q_learning.bcq import BCQConfig
from assay.model_managers.union import BUILT_IN, AnyModelManager
from assay.nets.stepper import StepSettings
from tests.model_managers.problems import batch_of, problem_of


class Table(nn.Module):
    """A network that says `first` where x is 0 and `second` where it is 1."""

    def __init__(self, first, second):
        super().__init__()
        self.values = torch.tensor([first, second], dtype=torch.float32)
        self.first_layer = nn.Linear(1, 1)  # for the penalty on features

    def forward(self, state):
        return self.values[state[:, 0].long()]


def learner_of(tag, problem=None, **trainer_param):
    torch.manual_seed(0)
    return parse(AnyModelManager, {tag: {"trainer_param": trainer_param}}).build_learner(problem or problem_of())


def dqn_target(batch, learned=(1, 100), trailing=(1, 100), **trainer_param):
    """In the reward's units, where the next state's actions have these values. It is read from the TD loss."""
    learner = learner_of("DiscreteDQN", **{"sarsa_share": 0.0} | trainer_param)
    scale = learner.scale

    def table(values):
        return Table(*scale.standardize(torch.tensor([[0.0, 0.0], values])).tolist())

    learner.q, learner.q_target = table(learned), table(trailing)
    return math.sqrt(learner.losses(batch)["td"]) * scale.unit


@pytest.mark.parametrize(
    ("fields", "trainer_param", "target"),
    [
        ({}, {}, 90),
        ({"next_allowed": [[True, False]]}, {}, 0.9),
        ({"reward": [5.0], "discount": [0.0]}, {}, 5),
        ({}, {"sarsa_share": 1.0}, 0.9),
        ({}, {"sarsa_share": 1.0, "rl": {"maxq_learning": False}}, 0.9),
        ({"next_action_known": [False]}, {"sarsa_share": 1.0}, 90),
    ],
    ids=["best", "best is forbidden", "ended", "follows the log", "sarsa", "the log has no next action"],
)
def test_the_target_of_dqn(fields, trainer_param, target):
    assert dqn_target(batch_of(**fields), **trainer_param) == pytest.approx(target, abs=1e-3)


def test_double_q_learning_picks_by_the_learned_network():
    assert dqn_target(batch_of(), learned=(100, 1)) == pytest.approx(0.9, abs=1e-3)
    assert dqn_target(batch_of(), learned=(100, 1), double_q_learning=False) == pytest.approx(90, abs=1e-3)


def test_a_target_stays_within_the_possible_returns():
    assert dqn_target(batch_of(), trailing=(1, 1e6)) == pytest.approx(100 / (1 - 0.9))


def test_the_conservative_penalty_passes_over_forbidden_actions():
    learner = learner_of("DiscreteDQN")
    learner.q = Table([0, 5], [0, 0])
    assert learner.losses(batch_of())["cql"] > 0
    assert learner.losses(batch_of(allowed=[[True, False]]))["cql"] == 0


@pytest.mark.parametrize(
    ("trainer_param", "weights", "shares"),
    [
        ({"final_caution": 0.25}, [2, 1, 0.5], [1, 0.625, 0.25]),
        ({"final_caution": 1.0}, [2, 2, 2], [1, 1, 1]),
        ({"final_caution": 0.25, "rl": {"maxq_learning": False}}, [2, 1, 0.5], [1, 1, 1]),
    ],
)
def test_caution_fades_to_its_final_share(trainer_param, weights, shares):
    learner = learner_of("DiscreteDQN", cql_weight=2.0, **trainer_param)
    learner.get_ready(StepSettings(), planned_updates=2)
    for weight, share in zip(weights, shares, strict=True):
        learner.learn([batch_of()])
        assert (learner.cql_weight.item(), learner.sarsa_share.item()) == (weight, share)


def test_bcq_ranks_unlikely_actions_last_and_keeps_their_order():
    q, logits = Table([1, 9, 5, 2], [0] * 4), Table(torch.tensor([0.6, 0.01, 0.02, 0.37]).log().tolist(), [0] * 4)
    scores = FilteredQ(q, logits, BCQConfig(drop_threshold=0.1))(torch.zeros(1, 1))
    assert scores[0].argsort(descending=True).tolist() == [3, 0, 1, 2]


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(-5, 5), min_size=7, max_size=7))
def test_the_categorical_projection_keeps_the_mass_and_the_mean(returns):
    support, returns = Support(-2.0, 4.0, 7), torch.tensor([returns])
    chances = torch.arange(1.0, 8.0).unsqueeze(0) / 28
    projected = support.project(returns, chances)
    assert projected.min() >= 0
    assert projected.sum().item() == pytest.approx(1)
    assert (projected @ support.atoms).item() == pytest.approx((chances * returns.clamp(-2, 4)).sum().item(), abs=1e-5)


@pytest.mark.parametrize(("share", "mean"), [(1.0, 2.5), (0.5, 1.5), (0.375, 4 / 3), (0.01, 1.0)])
def test_cvar_is_the_mean_of_the_worst_share(share, mean):
    assert LowerTailMean(4, share)(torch.tensor([[[1.0, 2.0, 3.0, 4.0]]])).item() == pytest.approx(mean)


def test_the_quantile_loss_is_twice_the_pinball_loss():
    learner = learner_of("DiscreteQRDQN", num_atoms=2, sarsa_share=1.0)
    learner.quantiles = learner.quantiles_target = Table([[-0.1, 0.4], [0, 0]], [[0.2, 0.6], [0, 0]])
    batch = batch_of()
    targets = learner.scale.bellman_target(batch.reward, batch.discount, torch.tensor([0.2, 0.6]))
    errors = [(level, target - own) for level, own in [(0.25, -0.1), (0.75, 0.4)] for target in targets.tolist()]
    pinball = sum(max(level * error, (level - 1) * error) for level, error in errors) / 4
    assert learner.losses(batch)["td"].item() == pytest.approx(2 * pinball)


def test_the_density_of_sacs_actions_is_that_of_a_squashed_gaussian():
    torch.manual_seed(0)
    action, log_density = GaussianActor(Table([0.3, -1.0], [0, 0])).sample(torch.zeros(20, 1))
    gaussian = torch.distributions.Normal(0.3, math.exp(-1))
    squashed = torch.distributions.TransformedDistribution(gaussian, torch.distributions.TanhTransform())
    assert torch.allclose(log_density, squashed.log_prob(action), atol=1e-4)


def continuous_batch(rows=16):
    draws = torch.rand(3, rows, 1, generator=torch.Generator().manual_seed(0))
    return batch_of(rows, state=draws[0], action=2 * draws[1] - 1, reward=100 * draws[2, :, 0])


@pytest.mark.parametrize(("target_entropy", "rises"), [(0.69, True), (-9.0, False)])
def test_sacs_temperature_moves_toward_the_target_entropy(target_entropy, rises):
    learner = learner_of("SAC", problem_of("continuous", "A"), target_entropy=target_entropy)
    learner.losses(continuous_batch(500))["temperature"].backward()
    assert (learner.log_growth.grad < 0) == rises


@pytest.mark.parametrize("tag", ["IQL", "TD3", "SAC"])
def test_each_loss_of_an_actor_critic_moves_its_own_network_alone(tag):
    owners = {"td": "critics", "cql": "critics", "value": "value", "actor": "actor", "imitation": "actor"}
    learner = learner_of(tag, problem_of("continuous", "A"))
    for name, loss in learner.losses(continuous_batch()).items():
        learner.zero_grad()
        loss.backward(retain_graph=True)
        moved = {path.split(".")[0] for path, weight in learner.named_parameters() if weight.grad is not None}
        assert moved == {owners.get(name, "log_growth")}, name


@pytest.mark.parametrize("member", BUILT_IN, ids=lambda member: member.__name__)
def test_no_loss_depends_on_the_unit_of_the_reward(member):
    kind = member.action_kinds[0]
    batch = continuous_batch()
    if kind != "continuous":
        candidates = torch.tensor([[[0.0], [1.0]]] * 16)
        batch = batch._replace(action=torch.arange(16) % 2, candidates=candidates, next_candidates=candidates)
    if kind == "slates":
        batch = batch._replace(action=torch.tensor([[0, 1]] * 16), reward=batch.reward.abs())

    def losses(unit):
        figures = {name: unit * value for name, value in vars(problem_of()).items() if name.startswith("reward_")}
        learner = learner_of(member.__name__, problem_of(kind, "A" if kind == "continuous" else "AB", **figures))
        return {name: loss.item() for name, loss in learner.losses(batch._replace(reward=unit * batch.reward)).items()}

    assert losses(1e-6) == pytest.approx(losses(1e6), rel=1e-3)
