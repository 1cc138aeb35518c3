import numpy as np
import pandas as pd
import pytest

from assay import AssayError, identify_and_train_network, load_policy
from assay.commands.evaluate import GivenPolicy, evaluate
from assay.core.results.explanation import Explanation
from assay.validators.baselines.rules import constant_action, sql_rule
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import spec_for

ACTIONS, COSTS = np.array(["big", "none", "small"]), np.array([3.0, 0.0, 1.0])
BY_ACTION = {"big": 3, "small": 1}


def people(count, rng):
    table = pd.DataFrame({"x": rng.random(count), "size": rng.choice([0.5, 2.0], count)})
    return table.assign(possible_actions=[list(ACTIONS[int(each) :]) for each in rng.random(count) < 0.3])


def offers(rows=4000, seed=0):
    """An offer earns more the higher x is. What it really cost grows with size, and is often nothing."""
    rng = np.random.default_rng(seed)
    table = people(rows, rng)
    count = table.possible_actions.map(len).to_numpy()
    action = 2 - rng.integers(count)
    reward = table.x * np.array([5, 0, 3])[action] + rng.normal(0, 0.3, rows)
    spent = COSTS[action] * table["size"] * (rng.random(rows) < 0.8)
    return table.assign(
        unit_id=table.index, action=ACTIONS[action], action_probability=1 / count, reward=reward, spent=spent
    )


def keys(method="LinUCB", costs=BY_ACTION, at_most=0.4, features=("x", "size"), table=None, **spec):
    model = {"trainer_param": {"method": method}, "eval_parameters": {"calc_cpe_in_training": False}}
    return {
        "input_table_spec": spec_for(offers() if table is None else table, list(features), **spec),
        "model": {"ContextualBandit": model},
        "budget": {"costs": costs, "at_most": at_most},
    }


FRESH = people(10_000, np.random.default_rng(1))


def served(path):
    decisions = load_policy(path)(FRESH)
    return decisions, decisions[[f"probability_{name}" for name in ACTIONS]].to_numpy()


def check_of(result, name):
    return next(check for check in result.validation_result.checks if check.name == name)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return {"FileSystemPublisher": {"path": str(tmp_path_factory.mktemp("registry")), "name": "offers"}}


@pytest.fixture(scope="module")
def run(tmp_path_factory, registry):
    return identify_and_train_network(**keys(), publisher=registry, out=tmp_path_factory.mktemp("budget") / "run")


def test_the_files_spend_the_budget_on_those_who_gain_most(run):
    decisions, chances = served(run.policy_path)
    assert 0.37 < (chances @ COSTS).mean() <= 0.41
    assert (decisions.action[FRESH.x < 0.5] == "none").all() and (decisions.action[FRESH.x > 0.8] != "none").all()
    assert served(run.output_paths["onnx"])[1] == pytest.approx(chances)


def test_baselines_that_outspend_the_budget_are_cut_down_to_it(run):
    evaluation = run.evaluation
    assert run.validation_result.should_publish and evaluation.lift.upper < 0 < evaluation.lifts["baseline"].lower
    assert evaluation.baseline.share == pytest.approx(0.4 / 1.083, rel=0.1)
    assert evaluation.baseline.estimate.value == pytest.approx(evaluation.baseline.share * 1.158, abs=0.06)
    constant = evaluation.best_constant_action
    assert (constant.action, constant.share) == ("small", pytest.approx(0.4))


def test_the_curve_is_the_gain_that_each_budget_buys(run):
    spending = Explanation.load(run.run_folder / "explanation.json").spending
    for point in (point for point in spending.targeted if point.spend < 0.7):  # `small`, to those of the highest x
        assert point.gain.value == pytest.approx(3 * (point.spend - point.spend**2 / 2), abs=0.08)
    for point in (point for point in spending.at_random if point.spend < 1):
        assert point.gain.value == pytest.approx(1.5 * point.spend, abs=0.08)
    assert spending.targeted[0].spend == pytest.approx(0) and "Qini" in (run.run_folder / "report.html").read_text()


def test_a_lowered_budget_replaces_a_live_version_that_earns_more(run, registry, tmp_path):
    lowered = identify_and_train_network(**keys(at_most=0.2), publisher=registry, out=tmp_path / "run")
    assert lowered.publishing_result.success and "breaks the budget" in check_of(lowered, "BeatsLive").reason


def test_a_logged_cost_is_modelled_and_kept_in_every_fold(tmp_path):
    output = identify_and_train_network(**keys(costs="spent", cross_fit={"folds": 2}), out=tmp_path / "run")
    spent = served(output.policy_path)[1] @ COSTS * FRESH["size"] * 0.8
    assert 0.33 < spent.mean() <= 0.41 and check_of(output, "BudgetCheck").passed
    assert (spent / FRESH["size"])[FRESH["size"] < 1].mean() > 2 * (spent / FRESH["size"])[FRESH["size"] > 1].mean()


def test_with_nothing_to_go_by_the_actions_are_drawn(tmp_path):
    table = offers(2500).query("action != 'big'").assign(action_probability=0.5).drop(columns="possible_actions")
    registry = {"FileSystemPublisher": {"path": str(tmp_path / "registry"), "name": "offers"}}

    def run_with(at_most):
        config = keys(features=(), costs={"small": 1}, at_most=at_most, table=table)
        return identify_and_train_network(**config, publisher=registry, out=tmp_path / str(at_most))

    output = run_with(0.9)
    decisions = load_policy(output.policy_path)(FRESH[["x"]])
    assert decisions.probability_small.to_numpy() == pytest.approx(0.9)
    assert (decisions.action == "small").mean() == pytest.approx(0.9, abs=0.02)
    assert output.evaluation.sole_action is None
    # It can only be the logger cut down to the budget, and must still replace the version that overspends.
    lowered = run_with(0.3)
    assert lowered.evaluation.lifts["baseline"].lower < 0 and lowered.publishing_result.success


def test_a_tree_spends_the_budget_without_drawing(tmp_path):
    output = identify_and_train_network(**keys("PolicyTree"), out=tmp_path / "run")
    decisions, chances = served(output.policy_path)
    assert 0.35 < (chances @ COSTS).mean() <= 0.41 and chances.max(1).min() > 0.95
    assert (decisions.action[FRESH.x < 0.4] == "none").all() and check_of(output, "BudgetCheck").passed


def test_an_overspender_is_refused():
    always = GivenPolicy(lambda schema: constant_action(("small",), schema, "action"))
    check = check_of(evaluate(make_run_config(keys(at_most=0.95, table=offers(1000))), always), "BudgetCheck")
    assert not check.passed and check.figures["spend"].value == pytest.approx(1)


@pytest.mark.parametrize("costs", [BY_ACTION, "spent"])
def test_a_spend_that_has_lately_risen_above_the_budget_is_refused(costs):
    table = offers(2000).assign(timestamp=lambda own: own.x + 0.1 * np.sin(own.index))
    config = make_run_config(keys(costs=costs, at_most=0.55, table=table))
    rule = GivenPolicy(lambda schema: sql_rule(["if(x > 0.7, 'small', 'none')"], schema))
    check = check_of(evaluate(config, rule, "all"), "BudgetCheck")
    assert check.figures["spend"].upper < 0.55 and not check.passed and "world has changed" in check.reason


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"budget": {"costs": BY_ACTION, "at_most": 0.03}}, "no policy can keep 0.03.*exploration"),
        ({"budget": {"costs": {"smal": 1}, "at_most": 1}}, "Did you mean 'small'"),
        ({"budget": {"costs": "size", "at_most": 1}}, "isn't known before"),
        ({"budget": {"costs": [1, 2], "at_most": 1}}, "budget.costs"),
        ({"model": "DiscreteDQN"}, "budget is for ContextualBandit"),
    ],
)
def test_mistakes_are_refused_before_training(tmp_path, changes, words):
    with pytest.raises(AssayError, match=words):
        prepare_setup(make_run_config(keys(table=offers(200)) | changes), tmp_path)
