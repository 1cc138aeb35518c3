"""Settings and tables that a manager refuses, before it trains."""

from dataclasses import replace

import pytest

from assay.core.config.base import parse
from assay.core.errors import ConfigError
from assay.model_managers.union import AnyModelManager, choose_kind, require_fit
from tests.model_managers.problems import problem_of


def manager(tag, **fields):
    return parse(AnyModelManager, {tag: fields})


@pytest.mark.parametrize(
    ("tag", "fields", "message"),
    [
        ("DiscreteDQN", {"trainer_param": {"rl": {"gamma": 1}}}, "should be below 1"),
        ("DiscreteDQN", {"trainer_param": {"rl": {"maxq_learning": False}, "sarsa_share": 0.1}}, "has no effect"),
        ("DiscreteDQN", {"trainer_param": {"rl": {"time_diff_unit_length": 60}}}, "use_seq_num_diff_as_time_diff"),
        ("DiscreteDQN", {"net_builder": {"Dueling": {"activations": ["relu"] * 3}}}, "2 sizes and 3 activations"),
        ("DiscreteDQN", {"net_builder": {"Dueling": {"sizes": [], "activations": "tanh"}}}, "act on hidden layers"),
        ("TD3", {"trainer_param": {"noise_variance": 0, "noise_clip": 0.1}}, "noise_clip has no effect"),
        ("DiscreteC51DQN", {"trainer_param": {"qmin": 3, "qmax": 2}}, "should be below qmax"),
        ("IQL", {"actor_net_builder": "Dueling"}, "FullyConnected"),
        ("SAC", {"trainer_param": {"alpha_optimizer": None, "target_entropy": 0}}, "has no effect"),
        ("ContextualBandit", {"trainer_param": {"method": "LinUCB", "optimizer": "SGD"}}, "trains no network"),
    ],
)
def test_settings_that_cannot_work_are_refused(tag, fields, message):
    with pytest.raises(ConfigError, match=message):
        manager(tag, **fields)


def test_a_manager_for_another_kind_of_action_is_refused_with_those_that_fit():
    with pytest.raises(ConfigError, match=r"IQL is for continuous actions.* ContextualBandit, DiscreteDQN") as caught:
        choose_kind(manager("IQL"), ["discrete"])
    assert "TD3" not in str(caught.value)


def test_a_column_of_numbers_is_read_as_the_manager_needs():
    either = ["discrete", "continuous"]
    assert [choose_kind(manager(tag), either) for tag in ("DiscreteDQN", "IQL")] == either
    assert [choose_kind(manager("BehaviorCloning", action_kind=kind), either) for kind in either] == either


def test_doubly_robust_learning_needs_propensities():
    schema = replace(problem_of().schema, has_propensities=False)
    with pytest.raises(ConfigError, match=r"needs propensities.*RewardRegression"):
        require_fit(manager("ContextualBandit", trainer_param={"method": "DoublyRobust"}), schema)


def test_a_support_that_misses_every_return_is_refused():
    with pytest.raises(ConfigError, match="leaves out all of the log's returns"):
        manager("DiscreteC51DQN", trainer_param={"qmin": 1e6}).build_learner(problem_of())
