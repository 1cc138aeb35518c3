import itertools
from dataclasses import replace

import duckdb
import numpy as np
import pytest

from assay.core.errors import ConfigError
from assay.core.results.solution import Split, Tree
from assay.rules.parsing import parse_rule
from assay.rules.rule import Rule
from assay.rules.search import best_tree
from assay.rules.sql import SqlWriter
from assay.rules.words import rules_in_words
from assay.serving.export import export
from assay.serving.kinds.rule import RulePolicy
from assay.serving.options import ServingOptions
from assay.validators.baselines.rules import sql_rule
from tests.rules.tables import ACTIONS, ODD, RULES, odd_table, setup_of

TABLE = odd_table()


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return setup_of(TABLE, tmp_path_factory.mktemp("log"))


@pytest.fixture(scope="module")
def states(setup):
    """In the table's order."""
    episodes = setup.log.train.load()
    return episodes.states.take(np.argsort(episodes.columns["id"].astype(int)))


def unmasked(states):
    return replace(states, allowed=np.ones_like(states.allowed))


def likeliest(policy, states):
    return np.array(ACTIONS)[policy(states).probabilities.argmax(1)].tolist()


def served(rule, setup, states):
    return likeliest(RulePolicy(rule, setup.problem(), ServingOptions()).as_policy(), states)


def by_sql(rule, setup, mask=None):
    with duckdb.connect() as connection:
        connection.register("rows", TABLE)
        query = f"SELECT {SqlWriter(rule, setup.log.schema, 'duckdb', mask).expression()} FROM rows ORDER BY id"
        return [action for (action,) in connection.execute(query).fetchall()]


def tree_for(scores, setup, states, **settings):
    settings = {"max_depth": 2, "min_samples_leaf": 10} | settings
    return best_tree(states, scores, setup.log.schema, setup.normalization_data_map["state"], **settings)


@pytest.mark.parametrize("text", RULES)
def test_a_rule_decides_alike_as_tensors_and_as_sql(text, setup, states):
    rule = parse_rule(text, setup.log.schema, "rule")
    assert served(rule, setup, unmasked(states)) == by_sql(rule, setup)
    assert served(rule, setup, states) == by_sql(rule, setup, "may")
    assert len(set(by_sql(rule, setup))) > 1 or text == "'a'"


@pytest.mark.parametrize("text", [RULES[1], RULES[2], RULES[4], RULES[6]])
def test_a_rule_means_what_it_does_as_a_baseline(text, setup, states):
    as_baseline = likeliest(sql_rule([text], setup.log.schema, on_absent=None), unmasked(states))
    assert by_sql(parse_rule(text, setup.log.schema, "rule"), setup) == as_baseline


def test_every_operator_has_an_onnx_form(setup, states, tmp_path):
    rules = [parse_rule(text, setup.log.schema, "rule") for text in RULES[1:]]
    conditions = [part for rule in rules for part in rule.term.operands[:-1]]
    rule = replace(rules[0], term=rules[0].term._replace(operands=(*conditions, rules[0].term.operands[-1])))
    module = RulePolicy(rule, setup.problem(), ServingOptions())
    assert "onnx" in export({"default_model": module}, tmp_path, ServingOptions(formats=("onnx",)), states)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CASE WHEN x > 0 THEN 'a' END", "ELSE"),
        ("CASE WHEN x > 0 THEN 'a' ELSE 'z' END", "'z', which the log never holds"),
        ("CASE WHEN reward > 0 THEN 'a' ELSE 'a' END", "'reward', which is not among"),
        ("CASE WHEN \"order\" LIKE 'p%' THEN 'a' ELSE 'a' END", "can't compute"),
        ("CASE WHEN \"order\" = 3 THEN 'a' ELSE 'a' END", "holds text"),
        ("CASE WHEN v[0] > 0 THEN 'a' ELSE 'a' END", r"from v\[1\] to v\[2\]"),
        ("a", "single quotes"),
    ],
)
def test_a_rule_that_a_file_cannot_hold_is_refused(text, message, setup):
    with pytest.raises(ConfigError, match=message):
        parse_rule(text, setup.log.schema, "rule")


@pytest.mark.parametrize("seed", range(2))
def test_a_tree_of_noise_keeps_its_limits_and_equals_its_sql(seed, setup, states):
    scores = np.random.default_rng(seed).normal(size=(len(states), 3))
    tree = tree_for(scores, setup, states, max_depth=3, min_samples_leaf=25)
    rule, leaves = Rule.of_tree(Tree.from_json(tree.to_json())), list(tree.leaves())
    actions = by_sql(rule, setup)

    assert 4 < len(leaves) <= 8 and min(leaf.rows for leaf in leaves) >= 25
    assert served(rule, setup, unmasked(states)) == actions
    assert [actions.count(name) for name in ACTIONS] == [sum(x.rows for x in leaves if x.action == n) for n in ACTIONS]
    assert tree_for(scores, setup, states, min_gain=4).split is None


def test_it_finds_splits_that_are_worth_nothing_alone(setup, states):
    is_low, is_named = ~(states.numeric[ODD] > 0), np.isin(states.categorical["order"], ["o'neil", "plain"])
    tree = tree_for(np.eye(3)[(is_low ^ is_named) * 1], setup, states, max_depth=3, min_gain=2)

    assert by_sql(Rule.of_tree(tree), setup) == np.array(ACTIONS)[(is_low ^ is_named) * 1].tolist()
    assert len(rules := rules_in_words(tree)) == 4
    assert any("<= 0 (or missing)" in text and "is one of \"o'neil\", 'plain'" in text for text in rules)


def test_a_clear_threshold_is_found_within_its_bin(setup, states):
    is_high = states.numeric["x"] > 0.777
    tree = tree_for(np.eye(3)[is_high * 1] - 0.5, setup, states, max_depth=1)
    assert [leaf.rows for leaf in tree.leaves()] == [is_high.sum(), (~is_high).sum()]


def test_one_split_is_the_best_of_all_by_weight(setup, states):
    rng = np.random.default_rng(1)
    scores, weight, small = (
        rng.normal(size=(len(states), 3)),
        rng.exponential(size=len(states)),
        states.numeric["small"],
    )
    scores[small > 0.3, 1] += 0.6
    tree = tree_for(scores, setup, states, max_depth=1, weight=weight)
    best = max(
        np.average(np.where(small > edge, scores[:, high], scores[:, low]), weights=weight)
        for edge, low, high in itertools.product([0, 0.2, 0.6], range(3), range(3))
    )
    assert sum(leaf.share * max(leaf.scores) for leaf in tree.leaves()) >= best - 1e-12


def test_a_rule_says_once_whether_a_value_is_missing():
    def node(action, split=None, *branches):
        return Tree(action=action, scores=[], rows=1, share=0.5, split=split, branches=list(branches))

    low = Split(feature="days", kind="number", test="<=", numbers=[45], saw_missing=True)
    tree = node("a", low, node("a"), node("b", replace(low, test="given"), node("b"), node("c")))

    assert [text.split(":")[0] for text in rules_in_words(tree)] == [
        "If days <= 45",
        "If days > 45",
        "If days is missing",
    ]
