"""What single managers learn from logs whose answer is known."""

import numpy as np
import pyarrow as pa
import pytest
import torch

from assay.serving.options import ServingOptions
from assay.simulators.catalogue import Catalogue
from tests.logs import two_step_log
from tests.model_managers.problems import FEATURES, investment_log, setup_for, train

NO_CAUTION = {"cql_weight": 0.0, "sarsa_share": 0.0}


def serve(trained, x, **more):
    return trained.policy({"x": torch.tensor(x, dtype=torch.float64)}, {}, **more)


def one_step_log(action, reward, **more):
    return pa.table({"x": np.arange(len(action)) % 2, "action": action, "reward": reward, **more})


@pytest.mark.parametrize("tag", ["DiscreteDQN", "DiscreteC51DQN", "DiscreteQRDQN"])
@pytest.mark.parametrize(("ended", "value"), [(False, 10), (True, 1 / (1 - 0.9 * 0.8))], ids=["cut off", "ended"])
def test_the_future_of_a_cut_off_episode_is_unknown_rather_than_zero(tmp_path, tag, ended, value):
    step = np.tile(np.arange(5), 100)
    columns = {"mdp_id": np.arange(500) // 5, "sequence_number": step, "terminal": ended & (step == 4)}
    table = pa.table(columns | {"x": np.zeros(500), "action": ["stay"] * 500, "reward": np.ones(500)})
    trained = train(tag, setup_for(table, ["x"], tmp_path / "log"), tmp_path, updates=150)
    tolerance = 0.12 if tag == "DiscreteC51DQN" else 0.05  # 10 is its last atom, which a softmax only approaches
    assert serve(trained, [0.0])["scores"].item() == pytest.approx(value, rel=tolerance)


def test_a_forbidden_action_lends_no_value_and_is_never_served(tmp_path):
    """Two steps. The second pays 1 for A and 100 for B, which the episodes with x = 1 forbid."""
    episode, step = np.divmod(np.arange(2000), 2)
    forbids = episode % 2
    takes_b = (step == 1) & (forbids == 0) & (episode % 4 == 0)
    table = pa.table(
        {
            "mdp_id": episode,
            "sequence_number": step,
            "terminal": step == 1,
            "x": forbids + 2 * step,
            "action": np.where(takes_b, "B", "A"),
            "possible_actions": [["A", "B"] if x == 2 else ["A"] for x in forbids + 2 * step],
            "reward": step * np.where(takes_b, 100.0, 1.0),
        }
    )
    model = {"DiscreteDQN": {"trainer_param": NO_CAUTION | {"optimizer": "Adam"}}}
    trained = train(model, setup_for(table, ["x"], tmp_path / "log"), tmp_path)
    served = serve(trained, [0, 1, 2, 3], allowed=torch.tensor([[True, x == 2] for x in range(4)]))
    assert served["scores"][:2, 0].tolist() == pytest.approx([90, 0.9], abs=0.3)
    assert served["probabilities"][3].tolist() == [1, 0]


def test_a_return_of_two_steps_follows_the_log_where_one_step_takes_the_best(tmp_path):
    setup = setup_for(two_step_log(), ["stage", "waited"], tmp_path / "log")

    def value_of_waiting(steps):
        model = {"DiscreteDQN": {"trainer_param": NO_CAUTION | {"optimizer": "Adam", "rl": {"multi_steps": steps}}}}
        policy = train(model, setup, tmp_path / str(steps), updates=200).policy
        return policy({"stage": torch.zeros(1), "waited": torch.zeros(1)}, {})["scores"][0, 1].item()

    assert [value_of_waiting(1), value_of_waiting(2)] == pytest.approx([0.9 * 4, 0.9 * 3.5], abs=0.1)


def test_by_default_a_small_clear_gain_outweighs_the_loggers_habit(tmp_path):
    rng = np.random.default_rng(0)
    rare = rng.random(6000) < 0.1
    reward = 10 * (np.arange(6000) % 2) + rare + 0.1 * rng.normal(size=6000)
    setup = setup_for(one_step_log(np.where(rare, "rare", "usual"), reward), ["x"], tmp_path / "log")

    def choices(name, **more):
        trained = train({"DiscreteDQN": {"trainer_param": more}}, setup, tmp_path / name, updates=400)
        return [setup.log.schema.actions[best] for best in serve(trained, [0, 1])["probabilities"].argmax(1)]

    assert (choices("fading"), choices("fixed", final_caution=1.0)) == (["rare"] * 2, ["usual"] * 2)


def test_irrelevant_features_do_not_sway_the_choice(tmp_path):
    rng = np.random.default_rng(0)
    names, values, takes_b = [f"x{i}" for i in range(50)], rng.normal(size=(50, 3000)), rng.random(3000) < 0.5
    reward = takes_b * np.sign(values[0]) + 2 * rng.normal(size=3000)
    table = pa.table(dict(zip(names, values, strict=True)) | {"action": np.where(takes_b, "b", "a"), "reward": reward})
    setup, fresh = setup_for(table, names, tmp_path / "log"), torch.from_numpy(rng.normal(size=(50, 1000)))

    def share_right(name, **more):
        model = {"ContextualBandit": {"trainer_param": {"method": {"RewardRegression": more}}}}
        served = train(model, setup, tmp_path / name).policy(dict(zip(names, fresh, strict=True)), {})
        return (served["probabilities"].argmax(1) == (fresh[0] > 0)).double().mean()

    assert share_right("default") > share_right("without", sparsity_weight=0.0) + 0.05


def test_bcq_passes_over_an_action_that_looks_good_on_a_few_rows(tmp_path):
    rare = np.arange(2000) % 51 == 0
    setup = setup_for(one_step_log(np.where(rare, "rare", "usual"), 1.0 + rare), ["x"], tmp_path / "log")

    def choice(name, **more):
        trained = train({"DiscreteDQN": {"trainer_param": NO_CAUTION | more}}, setup, tmp_path / name, updates=100)
        return setup.log.schema.actions[serve(trained, [0])["probabilities"].argmax()]

    assert [choice("plain"), choice("filtered", bcq={})] == ["rare", "usual"]


def test_cvar_prefers_a_sure_reward_to_a_gamble_with_a_higher_mean(tmp_path):
    gambles, luck = np.random.default_rng(0).random((2, 3000)) < [[0.5], [0.7]]
    table = one_step_log(np.where(gambles, "gamble", "sure"), np.where(gambles, 4.0 * luck - 1, 1.0))
    setup = setup_for(table, ["x"], tmp_path / "log")

    def scores(level):
        model = {"DiscreteQRDQN": {"trainer_param": NO_CAUTION | {"cvar_level": level}}}
        return serve(train(model, setup, tmp_path / str(level), updates=200), [0])["scores"][0].tolist()

    assert scores(1.0) == pytest.approx([1.8, 1], abs=0.3)
    assert scores(0.2) == pytest.approx([-1, 1], abs=0.3)


@pytest.mark.parametrize("tag", ["ContextualBandit", "DiscreteDQN", "DiscreteC51DQN", "DiscreteQRDQN"])
def test_a_rare_large_reward_counts_at_its_mean(tmp_path, tag):
    row = np.arange(8000)
    table = one_step_log(np.where(row % 4 < 2, "lottery", "sure"), np.where(row % 4 < 2, 1000.0 * (row % 200 < 2), 1.0))
    trained = train(tag, setup_for(table, ["x"], tmp_path / "log"), tmp_path)
    lottery, sure = serve(trained, [0, 1])["scores"].mean(0).tolist()
    assert lottery == pytest.approx(20, abs=10), "its median is 0"
    assert sure == pytest.approx(1, abs=3)


def test_action_ids_with_a_gap_and_negative_rewards(tmp_path):
    action = np.random.default_rng(0).choice([0, 2, 3], 1000)
    setup = setup_for(one_step_log(action, -1.0 - abs(action - 2)), ["x"], tmp_path / "log")
    trained = train("ContextualBandit", setup, tmp_path, updates=100)
    assert trained.policy.contract.description.actions == ["0", "2", "3"]
    assert serve(trained, [0])["scores"][0].tolist() == pytest.approx([-3, -1, -2], abs=0.1)


def test_linucb_is_a_ridge_regression_plus_standard_errors(tmp_path):
    rng = np.random.default_rng(0)
    action = rng.choice(["a", "b"], 300, p=[0.9, 0.1])
    setup = setup_for(one_step_log(action, rng.normal(5, 2, 300)), ["x"], tmp_path / "log")
    method = {"LinUCB": {"ucb_alpha": 1.5, "l2_reg_lambda": 3.0}}
    trained = train({"ContextualBandit": {"trainer_param": {"method": method}}}, setup, tmp_path)

    rows, problem = setup.log.train.load(), setup.problem()
    rare = rows.action == 1
    design = np.c_[np.ones(rare.sum()), rows.states.numeric["x"][rare]]
    inverse = np.linalg.inv(design.T @ design + 3 * np.eye(2))
    prediction = problem.reward_mean + (inverse @ design.T @ (rows.reward[rare] - problem.reward_mean)).sum()
    bonus = 1.5 * problem.reward_deviation * inverse.sum() ** 0.5
    assert serve(trained, [1])["scores"][0, 1].item() == pytest.approx(prediction + bonus, rel=1e-4)


def test_propensities_correct_a_doubly_robust_policy_whose_reward_model_is_misled(tmp_path):
    """The logger knew who would pay anyway, and gave them the worse action. The features don't say who they are."""
    keen, draw = np.random.default_rng(0).random((2, 6000))
    chance_of_worse = np.where(keen < 0.5, 0.85, 0.15)
    worse = draw < chance_of_worse
    propensity = np.where(worse, chance_of_worse, 1 - chance_of_worse)
    table = one_step_log(np.where(worse, "worse", "better"), 2.0 * (keen < 0.5) - worse, action_probability=propensity)
    setup = setup_for(table, ["x"], tmp_path / "log")

    def choice(method):
        trained = train({"ContextualBandit": {"trainer_param": {"method": method}}}, setup, tmp_path / method, 100)
        return setup.log.schema.actions[serve(trained, [0])["probabilities"].argmax()]

    assert [choice("RewardRegression"), choice("DoublyRobust")] == ["worse", "better"]


@pytest.mark.parametrize("tag", ["IQL", "TD3", "SAC"])
def test_amounts_that_happen_to_be_whole_are_continuous_and_served_within_their_range(tmp_path, tag):
    action = np.random.default_rng(0).choice([6.0, 8.0, 14.0], 600)
    table = one_step_log(action, np.where(np.arange(600) % 2, action, -action))
    trained = train(tag, setup_for(table, ["x"], tmp_path / "log", "continuous"), tmp_path, updates=120)

    assert trained.policy.contract.description.kind == "continuous"
    served = serve(trained, [0, 1, -1e9, 1e9, np.nan])["action"][:, 0]
    assert served[:2].tolist() == pytest.approx([6, 14], abs=1.5)
    assert 6 <= served.min() <= served.max() <= 14


def test_the_critic_that_is_served_values_actions_in_the_logs_units(tmp_path):
    trained = train("IQL", setup_for(investment_log("continuous"), FEATURES, tmp_path / "log", "continuous"), tmp_path)
    last_step = {"stage": torch.ones(2), "invested": torch.full((2,), 0.5)}, {"side": ["right", "right"]}
    values = trained.modules["critic"](*last_step, torch.tensor([[12.0], [18.0]]))["value"]
    assert values.tolist() == pytest.approx([1.5 + 0.2, 1.5 + 0.8], abs=0.1)


def test_parametric_dqn_picks_well_among_actions_that_the_log_never_held(tmp_path):
    setup = setup_for(Catalogue().log(6000), ["budget", "taste"], tmp_path / "log", "parametric")
    trained = train({"ParametricDQN": {"trainer_param": {"rl": {"gamma": 0.0}}}}, setup, tmp_path, updates=400)
    modules = trained.plan.manager.build_serving_modules(
        trained.learner, setup.problem(), ServingOptions(exploration=0)
    )

    next_season = Catalogue(season=1)
    policies = next_season.logger, modules["default_model"].as_policy(), next_season.policy(1.0, 0.0)
    logged, learned, best = (next_season.true_value(policy, 10_000) for policy in policies)
    assert (learned - logged) / (best - logged) > 0.8
