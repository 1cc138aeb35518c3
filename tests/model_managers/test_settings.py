"""Each key of each manager has its effect. A new key fails here until it is given a value to try."""

import functools
import math

import pytest
import torch

from assay.core.config.base import Config, Member, parse
from assay.model_managers.bandit.method import BanditMethod
from assay.model_managers.learners.losses import advantage_weights, sparsity_penalty
from assay.model_managers.learners.slate_ranker import SlateLearner
from assay.model_managers.union import BUILT_IN, AnyModelManager
from assay.nets.layers import DuelingHead
from assay.nets.stepper import StepSettings
from assay.serving.options import ServingOptions
from tests.model_managers.problems import batch_of, problem_of

ROWS, UPDATES = 64, 4
SMALL = {"FullyConnected": {"sizes": [8]}}
HASTY = {"Adam": {"lr": 0.3}}
"""So that in a few updates a network comes to prefer other actions than its target does."""
STARTS = {member.__name__: (member, {}) for member in BUILT_IN}
STARTS |= {
    "DoublyRobust": (STARTS["ContextualBandit"][0], {"method": {"DoublyRobust": {}}}),
    "BCQ": (STARTS["DiscreteDQN"][0], {"bcq": {}}),
}
OTHER_VALUES = {
    "bc_weight": 5.0,
    "bcq": {"drop_threshold": 1.0},
    "beta": 2.0,
    "cql_samples": 5,
    "cql_weight": 3.0,
    "cvar_level": 0.3,
    "delayed_policy_update": 1,
    "double_q_learning": False,
    "drop_threshold": 1.0,
    "entropy_coeff": 3.0,
    "entropy_temperature": 3.0,
    "expectile": 0.5,
    "final_caution": 1.0,
    "gamma": 0.5,
    "max_weight": 1.0,
    "maxq_learning": False,
    "net_builder": {"FullyConnected": {"sizes": [5]}},
    "noise_clip": 0.01,
    "noise_variance": 1.0,
    "num_atoms": 5,
    "optimizer": {"Adam": {"lr": 0.1}},
    "q_network_loss": "huber",
    "qmax": 250.0,
    "qmin": 150.0,
    "sarsa_share": 0.0,
    "sparsity_weight": 300.0,
    "target_entropy": 5.0,
    "target_update_rate": 1.0,
}
"""By the end of a key's name."""
FOR_THE_WORKFLOW = {
    *("eval_parameters", "preprocessing_options", "action_kind", "actions", "slate_size"),
    *("multi_steps", "use_seq_num_diff_as_time_diff", "time_diff_unit_length", "tabular_correction"),
}
"""These act before or beside the updates."""


def manager_of(start, path=(), value=None):
    member, trainer_param = STARTS[start]
    fields = {name: SMALL for name in vars(member()) if name.endswith("net_builder")}
    optimizers = {name: HASTY for name in vars(member().trainer_param) if name.endswith("optimizer")}
    fields["trainer_param"] = optimizers | trainer_param
    return parse(AnyModelManager, {member.__name__: with_value(fields, path, value) if path else fields})


def with_value(fields, path, value):
    key, *rest = path
    return fields | {key: with_value(fields.get(key, {}), rest, value) if rest else value}


def paths_in(config):
    """A network or an optimizer counts as one key."""
    for key, value in vars(config).items():
        if key in FOR_THE_WORKFLOW:
            continue
        if isinstance(value, BanditMethod):
            yield from ((key, value.tag, *path) for path in paths_in(value))
        elif isinstance(value, Config) and not isinstance(value, Member):
            yield from ((key, *path) for path in paths_in(value))
        else:
            yield (key,)


def lesson(kind):
    draws = torch.rand(5, ROWS, 1, generator=torch.Generator().manual_seed(0))
    state, next_state, action = 8 * draws[0] - 4, 8 * draws[1] - 4, 2 * draws[2] - 1
    fields = {"state": state, "next_state": next_state, "reward": 100 * draws[3, :, 0]}
    fields["action"] = action if kind == "continuous" else (action[:, 0] > 0).long()
    fields["next_action"] = torch.arange(ROWS) % 2
    if kind in ("parametric", "slates"):
        fields["candidates"] = fields["next_candidates"] = torch.stack([draws[4], -draws[4]], 1)
    if kind == "slates":
        fields["action"] = torch.tensor([[0, 1]] * ROWS)
    problem = problem_of(kind, "A" if kind == "continuous" else "AB", reward_deviation=3.0, terminal_share=0.0)
    return problem, batch_of(ROWS, **fields)


def learner_and_lesson(manager):
    problem, batch = lesson(manager.action_kinds[0])
    torch.manual_seed(0)
    return manager.build_learner(problem), problem, batch


@functools.cache
def served_after_training(start, *path):
    value = path and next(value for end, value in OTHER_VALUES.items() if path[-1].endswith(end))
    manager = manager_of(start, path, value)
    learner, problem, batch = learner_and_lesson(manager)
    marked = learner.losses
    learner.losses = lambda batch: marked(batch)  # recording a replay takes longer than these updates
    learner.get_ready(StepSettings(), planned_updates=2 * UPDATES)
    learner.learn([batch] * UPDATES)
    if isinstance(learner, SlateLearner):  # its file needs a catalogue
        return learner.q(batch.state, batch.candidates)
    network = manager.build_serving_modules(learner, problem, ServingOptions())["default_model"].network
    return network(batch.state, *([] if batch.candidates is None else [batch.candidates]))


@pytest.mark.parametrize("start", STARTS)
def test_every_key_changes_the_policy_that_is_learned(start):
    usual, paths = served_after_training(start), list(paths_in(manager_of(start)))
    if start == "BehaviorCloning":
        paths.remove(("trainer_param", "rl", "gamma"))  # it only says how the policy is judged
    assert torch.equal(usual, served_after_training.__wrapped__(start))
    assert [".".join(path) for path in paths if torch.equal(served_after_training(start, *path), usual)] == []


@pytest.mark.parametrize(
    ("start", "key", "loss"),
    [
        ("ContextualBandit", "method.RewardRegression.cql_weight", "cql"),
        *((tag, "cql_weight", "cql") for tag in ("DiscreteDQN", "DiscreteQRDQN", "DiscreteC51DQN", "ParametricDQN")),
        ("ContextualBandit", "method.RewardRegression.sparsity_weight", "sparsity"),
        ("DiscreteC51DQN", "sparsity_weight", "sparsity"),
        ("SAC", "cql_weight", "cql"),
        ("TD3", "bc_weight", "imitation"),
    ],
)
def test_a_weight_multiplies_its_own_loss_alone(start, key, loss):
    def losses(weight):
        learner, _, batch = learner_and_lesson(manager_of(start, ["trainer_param", *key.split(".")], weight))
        return {name: value.item() for name, value in learner.losses(batch).items()}

    once = losses(1.0)
    assert once[loss] > 0
    assert losses(3.0) == pytest.approx(once | {loss: 3 * once[loss]})


def test_a_higher_beta_or_a_lower_cap_imitates_rows_more_evenly():
    def ratio(beta, max_weight):
        worse, better = advantage_weights(torch.tensor([-5.0, 5.0]), beta, max_weight).tolist()
        return better / worse

    assert [ratio(0.5, 100), ratio(2, 100), ratio(0.5, 1)] == pytest.approx([math.exp(4), math.exp(1), math.exp(2)])


@pytest.mark.parametrize("start", ["ContextualBandit", "DiscreteDQN"])
def test_the_penalty_on_idle_features_is_no_part_of_the_eval_loss(start):
    learner, _, batch = learner_and_lesson(manager_of(start))

    assert set(learner.losses(batch)) - set(learner.eval().losses(batch)) == {"sparsity"}


def test_the_penalty_on_idle_features_reaches_both_heads_of_a_linear_dueling_network():
    head = DuelingHead(width=4, actions=3, each=1)

    sparsity_penalty(torch.nn.Sequential(head), torch.ones(8), rows=100).backward()

    assert head.value.weight.grad.all()
    assert head.advantage.weight.grad.all()
