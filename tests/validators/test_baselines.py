"""`PolicyImprovement.baseline`, on one experiment whose fitted models are shared."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from assay.audit.auditor import Audit
from assay.commands.check import check
from assay.commands.evaluate import GivenPolicy, evaluate
from assay.core.config.base import dump, parse
from assay.core.errors import ConfigError
from assay.evaluation.evaluator import Evaluator
from assay.reporting.check import describe_check
from assay.reporting.summary import summarize_judgement
from assay.simulators import Catalogue, Heating, Messages
from assay.validators import PolicyImprovement, ValidationContext
from assay.validators.baselines.rules import sql_rule
from assay.validators.union import AnyValidator
from assay.validators.verdict import reach_verdict
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from tests.evaluation.cases import holds
from tests.logs import spec_for
from tests.validators.hearings import NO_OUTPUT, Hearing

BY_SIGN = "if(x > 0, 'mail', 'control')"
TODAY = "if(\"Tier\" = 'gold' AND day >= 0, 'mail', 'control')"


def experiment(rows=3000):
    """`mail` pays 1 where x > 0 and costs 1.4 elsewhere, and `call` costs 1. Since day 75, `call` pays 0.8."""
    rng = np.random.default_rng(0)
    x, action, day = rng.normal(size=rows), rng.choice(["control", "mail", "call"], rows), rng.integers(100, size=rows)
    effect = np.select([action == "mail", action == "call"], [np.where(x > 0, 1, -1.4), np.where(day < 75, -1, 0.8)])
    return {
        "x": x,
        "tier": np.where(x > 1, "gold", "plain"),
        "day": day,
        "opened": (action == "mail") & (rng.random(rows) < 0.5),
        "action": action,
        "action_probability": np.full(rows, 1 / 3),
        "reward": effect + rng.normal(0, 0.3, rows),
    }


def config_of(baseline, log=None, spec=None, **keys):
    table = spec_for(pa.table(log or experiment()), ["x"], **spec or {})
    table["columns"]["timestamp"] = "day"
    validator = {"PolicyImprovement": {"baseline": baseline}}
    return make_run_config({"input_table_spec": table, "model": "ContextualBandit", "validator": validator} | keys)


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    setup = prepare_setup(config_of({"rule": TODAY}), tmp_path_factory.mktemp("experiment"))
    audit = Audit(role_columns=setup.log.summary.role_columns)
    evaluator = Evaluator.from_dataset(setup.log.whole, setup.problem(), 0.0, audit=audit)

    def answer(rule, **settings):
        evidence = {"episodes": evaluator.episodes, "evaluator": evaluator, "setup": setup}
        context = ValidationContext(policy=sql_rule([rule], setup.log.schema), policy_path=None, **evidence)
        return reach_verdict([PolicyImprovement(**settings)], NO_OUTPUT, context).checks[0]

    return answer


def test_a_policy_that_beats_the_coin_is_refused_where_it_loses_to_the_control(ask):
    wasteful = "if(x > -1.5, 'mail', 'control')"
    assert ask(wasteful).figures["lift"].lower > 0
    refused = ask(wasteful, baseline={"action": "control"})
    assert not refused.passed and "is worse" in refused.reason and "'control'" in refused.reason


def test_the_least_lift_is_over_the_baseline(ask):
    passed = ask(BY_SIGN, baseline={"action": "control"}, min_lift=0.4)
    assert passed.passed and holds(passed.figures["lift"], 0.5)
    assert not ask(BY_SIGN, baseline={"action": "control"}, min_lift=0.6).passed


def test_a_rule_may_read_columns_that_are_no_features(ask):
    check = ask(BY_SIGN, baseline={"rule": TODAY})
    assert check.passed and holds(check.figures["lift"], 0.5 - 0.159)


@pytest.mark.parametrize("baseline", ["best_constant", {"action": "call"}])
def test_the_latest_rows_must_bear_out_the_lift_over_the_baseline(ask, baseline):
    check = ask(BY_SIGN, baseline=baseline)
    assert check.figures["lift"].lower > 0 and not check.passed and "world has changed" in check.reason


def test_guardrails_and_segments_compare_with_the_named_baseline_and_not_with_the_coin():
    """The coin mails a third and calls a third, so almost anything opens fewer mails and does less harm than it."""
    validators = [
        {"PolicyImprovement": {"baseline": {"action": "control"}}},
        {"Guardrail": {"metric": "opened", "direction": "at_most", "margin": 0.1}},
        {"SegmentCheck": {"segments": {"lukewarm": "x BETWEEN -0.3 AND 0.2"}}},
    ]
    rule = GivenPolicy(partial(sql_rule, ["if(x > 0.5 OR x BETWEEN -0.1 AND 0, 'mail', 'control')"]))
    checks = evaluate(config_of("logged", validator=validators), rule, "all").validation_result.checks
    assert [check.passed for check in checks[-3:]] == [True, False, False]
    assert all("always 'control'" in check.reason for check in checks[-3:])


def test_a_policy_that_is_the_baseline_is_told_so_first():
    judgement = evaluate(config_of({"action": "control"}), GivenPolicy(partial(sql_rule, ["'control'"])))
    summary = summarize_judgement(judgement.evaluation, judgement.validation_result)
    assert not judgement.validation_result.should_publish and judgement.evaluation.lifts["baseline"].value == 0
    assert all(words in summary.splitlines()[0] for words in ("one action for everyone", "'control'", "baseline"))
    assert "is the baseline" in judgement.validation_result.checks[-1].reason


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [
        ("control", "should be logged, best_constant"),
        ({"action": "control", "rule": BY_SIGN}, "one of"),
        ({"acton": "control"}, "Did you mean 'action'"),
        ({"rule": "CASE WHEN"}, "not valid SQL"),
        ({"action": "contrl"}, "Did you mean 'control'"),
        ({"rule": "if(teir = 'gold', 'mail', 'control')"}, "Did you mean 'tier'"),
        ({"rule": "if(tier = 'glod', 'mail', 'control')"}, "Did you mean 'gold'"),
        ({"rule": "if(reward > 0, 'call', 'control')"}, "an outcome"),
    ],
)
def test_a_mistaken_baseline_is_refused_by_the_check(baseline, cause):
    with pytest.raises(ConfigError, match=cause):
        check(config_of(baseline, experiment(200)))


def test_a_baseline_survives_a_stored_config():
    validator = parse(AnyValidator, {"PolicyImprovement": {"baseline": {"action": 7}}})
    assert parse(AnyValidator, dump(validator)) == validator


def test_the_check_says_that_a_rule_reads_what_came_of_the_decision():
    [refusal] = check(config_of({"rule": "if(opened, 'call', 'control')"})).refusals
    assert "'opened'" in refusal.reason and "late_feature:opened" in refusal.reason


@pytest.mark.parametrize("baseline", ["best_constant", {"action": "call"}])
def test_the_check_says_that_the_log_cannot_value_a_baseline(baseline):
    rng, log = np.random.default_rng(0), experiment(1000)
    log["action"] = rng.choice(["control", "mail", "call"], 1000, p=[0.49, 0.49, 0.02])
    log["action_probability"] = np.where(log["action"] == "call", 0.02, 0.49)
    assert "cannot value always 'call'" in describe_check(check(config_of(baseline, log)))


def test_on_episodes_a_named_action_is_valued_over_whole_episodes(tmp_path):
    messages = Messages()
    hearing, name = Hearing(messages, messages.log(150), tmp_path), messages.schema.actions[0]
    validator, policy = PolicyImprovement(baseline={"action": name}), messages.policy(1, 0.5)
    truth = messages.true_value(policy, 2000) - messages.true_value(validator.baseline_on(messages.schema).policy, 2000)
    assert holds(hearing.ask(validator, policy).figures["lift"], truth)


@pytest.mark.parametrize(
    ("simulator", "baseline", "cause"),
    [
        (
            Messages(),
            {"rule": f"if(messaged, '{Messages().schema.actions[0]}', '{Messages().schema.actions[1]}')"},
            "no feature",
        ),
        (Catalogue(), {"action": 1}, "candidates differ"),
    ],
)
def test_a_baseline_that_does_not_fit_the_kind_of_log_is_refused(simulator, baseline, cause):
    keys = simulator.config(simulator.log(20)) | {"validator": {"PolicyImprovement": {"baseline": baseline}}}
    with pytest.raises(ConfigError, match=cause):
        check(make_run_config(keys))


def test_a_continuous_baseline_must_lie_in_the_logged_range():
    def refusals(amount):
        validator = {"PolicyImprovement": {"baseline": {"action": amount}, "require_propensities": False}}
        return check(make_run_config(keys | {"validator": validator})).refusals

    keys = Heating().config(Heating().log(260))
    assert refusals(2) == [] and "no overlap" in refusals(50)[0].reason
