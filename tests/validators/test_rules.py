from dataclasses import replace

import numpy as np
import pytest

from assay.core.errors import ConfigError
from assay.data.schema import LogSchema
from assay.policy.states import States
from assay.validators.baselines.rules import constant_action, sql_rule

SCHEMA = LogSchema(
    kind="discrete",
    actions=["007", "7", "it's"],
    numeric=["member", "total spend"],
    categorical=["Tier"],
    has_propensities=True,
    sequential=False,
)
CONTINUOUS = replace(SCHEMA, kind="continuous", actions=["fan", "heat"])
STATES = States(
    numeric={"member": np.array([1.0, 0.0, 1.0]), "total spend": np.array([5.0, 50.0, np.nan])},
    categorical={"Tier": np.array(["new", "loyal", ""], object)},
    allowed=np.ones((3, 3), bool),
)


def chosen(policy):
    return [SCHEMA.actions[index] for index in policy(STATES).probabilities.argmax(1)]


@pytest.mark.parametrize(("written", "name"), [("007", "007"), ("7", "7"), ("7.0", "7"), ("it's", "it's")])
def test_a_constant_action_is_matched_by_name(written, name):
    assert chosen(constant_action([written], SCHEMA)) == [name] * 3


@pytest.mark.parametrize(
    ("rule", "actions"),
    [
        ("CASE WHEN \"total spend\" > 10 THEN '7' ELSE '007' END", ["007", "7", "007"]),
        ("CASE WHEN tier IS NULL THEN 'it''s' WHEN member THEN '007' ELSE '7' END", ["007", "7", "it's"]),
        ("if(NOT member OR tier = 'new', '7', '007')", ["7", "7", "007"]),
        ("if(member = true, '7', '007');", ["7", "007", "7"]),
        ("3.5 * 2", ["7"] * 3),
        ("if(member = 'Yes', '7', '007')", ["7", "007", "7"]),
        ("CASE member WHEN 'no' THEN '7' ELSE '007' END", ["007", "7", "007"]),
        ("if(\"total spend\" > '1970-01-01 00:00:10', '7', '007')", ["007", "7", "007"]),
        ("if(\"total spend\" BETWEEN DATE '1970-01-01' AND '10', '7', '007')", ["7", "007", "007"]),
    ],
)
def test_a_rule_reads_features_as_sql_would(rule, actions):
    assert chosen(sql_rule([rule], SCHEMA)) == actions


def test_where_its_action_is_forbidden_a_rule_takes_an_allowed_one_at_random():
    states = replace(STATES, allowed=np.array([[1, 1, 1], [1, 0, 1], [0, 0, 1]], bool))
    assert constant_action(["7"], SCHEMA)(states).probabilities.tolist() == [[0, 1, 0], [0.5, 0, 0.5], [0, 0, 1]]


def test_a_continuous_action_takes_one_value_or_rule_for_each_column():
    assert constant_action(["-1", "2.5"], CONTINUOUS)(STATES).action.tolist() == [[-1, 2.5]] * 3
    rules = ["2 * member", 'coalesce("total spend", 0)']
    assert sql_rule(rules, CONTINUOUS)(STATES).action.tolist() == [[2, 5], [0, 50], [2, 0]]


@pytest.mark.parametrize(
    ("build", "values", "schema", "cause"),
    [
        (constant_action, ["its"], SCHEMA, "Did you mean 'it's'"),
        (constant_action, ["7", "007"], SCHEMA, "once"),
        (constant_action, ["1"], CONTINUOUS, "in order: fan, heat"),
        (constant_action, ["1", "hot"], CONTINUOUS, "Give a number"),
        (constant_action, ["1"], replace(SCHEMA, kind="parametric"), "--policy"),
        (sql_rule, ["CASE WHEN reward > 0 THEN '7' ELSE '007' END"], SCHEMA, "'reward', which is not among the state_"),
        (sql_rule, ["CASE WHEN member THEN '7' END"], SCHEMA, "ELSE"),
        (sql_rule, ["member", '"total spend"'], CONTINUOUS, "coalesce"),
        (sql_rule, ["if(member = 'gold', '7', '007')"], SCHEMA, "compares 'member'.* with the text 'gold'"),
        (sql_rule, ["(SELECT 7)"], SCHEMA, "no subquery"),
        (sql_rule, ["CASE WHEN"], SCHEMA, "not valid SQL"),
    ],
)
def test_a_mistake_is_named(build, values, schema, cause):
    with pytest.raises(ConfigError, match=cause):
        build(values, schema)(STATES)


def test_a_category_that_no_row_has_is_warned_of_once(capsys):
    policy = sql_rule(["if(tier IN ('nwe', 'loyal'), '7', '007')"], SCHEMA)
    assert chosen(policy) == chosen(policy) == ["007", "7", "007"]
    assert capsys.readouterr().err.splitlines() == [
        "Warning: --rule looks for 'nwe' in tier, and none of 3 rows has it. Did you mean 'new'?"
    ]


def test_a_category_that_the_rows_spell_otherwise_is_refused_until_the_rule_names_it():
    with pytest.raises(ConfigError, match="'New' and 'new' count as different"):
        sql_rule(["if(tier = 'New', '7', '007')"], SCHEMA)(STATES)
    assert chosen(sql_rule(["if(tier IN ('New', 'new'), '7', '007')"], SCHEMA)) == ["7", "007", "007"]
    assert chosen(sql_rule(["if(tier = 'New' AND tier <> 'new', '7', '007')"], SCHEMA)) == ["007"] * 3
