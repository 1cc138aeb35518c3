"""`assay.evaluate`, on functions and estimators."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import assay
from assay.commands.evaluate import read_config
from assay.commands.own_policy.answers import Answers
from assay.commands.own_policy.function import estimator_policy, function_policy
from assay.data.schema import LogSchema
from assay.policy.states import States
from assay.simulators import Offers
from assay.validators import Check, Validator
from assay.validators.seen_rows import SeenRows
from assay.workflow.stages.prepare import temporary_log
from tests.logs import bandit_log, spec_for, two_step_log

FEATURES = ["x", "colour"]
LOG, EARLIER = bandit_log(1000).to_pandas(), bandit_log(600, seed=1).to_pandas()
BEST = np.where(EARLIER.x > 0, "right", "left")
CONFIG = {"input_table_spec": spec_for(LOG, FEATURES)}


def best(frame):
    return np.where(frame.x > 0, "right", "left")


def prepared(table, features):
    """The spec, the schema and the states, in the table's order."""
    config, _ = read_config({"input_table_spec": spec_for(table, features)})
    with temporary_log(config) as log:
        episodes = log.whole.load()
    return config.input_table_spec, log.schema, episodes.states.take(np.argsort(episodes.row_number))


@pytest.fixture(scope="module")
def bandit():
    return prepared(LOG, FEATURES)


def test_a_function_is_judged_as_the_same_rule_is_but_for_the_rows_that_it_may_have_seen():
    function, rule = (
        assay.evaluate(CONFIG, policy, split="all") for policy in (best, "CASE WHEN x > 0 THEN 'right' ELSE 'left' END")
    )
    first, *others = function.evaluation.warnings

    assert (
        function.validation_result.should_publish and function.evaluation.lift.lower < 0.4 < rule.evaluation.lift.upper
    )
    assert "can't know which rows" in first and "1,000 rows" in first
    assert replace(function.evaluation, warnings=others) == rule.evaluation
    assert "never saw" in repr(function) and "never saw" in function._repr_html_() and "never saw" not in repr(rule)
    assert function.to_frame("segments")["policy/right"].round(1).tolist()[:2] == [0.5, 0]


def test_an_action_is_judged_from_a_config_file_without_a_model(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "c.yaml").write_text("input_table_spec: {table_name: log.csv, columns: {state_features: [x]}}")

    assert assay.evaluate(tmp_path / "c.yaml", "left").evaluation.sole_action.action == "left"
    with pytest.raises(assay.ConfigError, match="Did you mean 'left'"):
        assay.evaluate(tmp_path / "c.yaml", "lefft")


def test_the_audit_blocks_a_function_that_reads_the_reward():
    config = {"input_table_spec": spec_for(LOG, ["x", "reward"])}
    result = assay.evaluate(config, lambda frame: np.where((frame.x > 0) & (frame.reward > 0), "right", "left"))

    assert any(finding.blocks for finding in result.audit) and not result.validation_result.should_publish


@pytest.mark.parametrize(("rate", "words"), [(0.2, "as often as"), (0.5, "by heart")])
def test_a_model_that_was_fitted_on_the_judged_noise_is_refused(rate, words):
    noise = LOG.assign(reward=np.random.default_rng(1).random(len(LOG)) < rate)
    other = noise.action.map({"left": "right", "right": "left"})
    model = DecisionTreeClassifier().fit(noise[["x"]], noise.action.where(noise.reward, other))
    result = assay.evaluate({"input_table_spec": spec_for(noise, ["x"], cross_fit={})}, model)

    assert not result.validation_result.should_publish and words in result.to_frame("checks").reason["SeenRows"]


def test_actions_that_the_logger_never_took_are_no_sign_of_seen_rows():
    offers = Offers()
    for exploration in (0, 0.02, 0.5):
        for seed in range(5):
            episodes = offers.episodes(2000, seed, offers.policy(0.4, exploration))
            assert SeenRows(offers.policy(1), episodes, offers.schema).by_mean_weight() is None


def test_a_validator_of_the_users_own_takes_part():
    @dataclass(frozen=True, kw_only=True)
    class Never(Validator):
        def do_validate(self, output, context):
            return Check(self.tag, False, "No.")

    assert "refused by Never" in repr(assay.evaluate(CONFIG | {"validator": Never()}, best))


def test_episodes_need_a_model_for_their_discount():
    with pytest.raises(assay.ConfigError, match="gamma"):
        assay.evaluate({"input_table_spec": spec_for(two_step_log(50), ["stage"])}, "take")


@pytest.mark.parametrize("source", ["pandas", "polars", "csv"])
def test_the_frame_has_the_features_alone_in_the_tables_own_types(source, tmp_path):
    rng, rows = np.random.default_rng(0), 60
    features = pd.DataFrame(
        {
            "z_count": rng.integers(5, size=rows),
            "z_10": rng.random(rows) < 0.5,
            "z_2": rng.choice(["a", "b", None], rows),
            "gaps": rng.choice([0.5, np.nan], rows),
            "when": pd.date_range("2025-03-01 08:00:00.25", periods=rows, freq="h", unit="us"),
        }
    )
    if source == "pandas":
        features = features.assign(
            z_small=features.z_count.astype("int8"),
            z_kind=pd.Categorical(features.z_2, ["b", "unseen", "a"], ordered=True),
            z_code=features.z_count.astype("category"),
            z_maybe=features.z_count.astype("Int64").mask(features.z_10),
            z_flag=features.z_10.astype("boolean").mask(features.z_count == 1),
            z_blank=features.z_2.fillna(""),
            z_single=rng.random(rows, np.float32),
            z_local=features.when.dt.tz_localize("Asia/Tokyo"),
        )
    table = features.join(LOG[["action", "action_probability", "reward"]])
    table.to_csv(tmp_path / "log.csv", index=False)
    table = pl.from_pandas(table) if source == "polars" else table if source == "pandas" else tmp_path / "log.csv"
    spec, schema, states = prepared(table, ["when", "z_*", "gaps"])
    seen = []
    function_policy(lambda frame: seen.append(frame) or ["left"] * len(frame), spec, schema)(states)

    pd.testing.assert_frame_equal(seen[0], features[["when", *features.filter(like="z_"), "gaps"]])


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1), EARLIER[["colour", "x"]].astype({"colour": "category"})),
        (DecisionTreeClassifier(), EARLIER[["x"]]),
        (
            make_pipeline(
                make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough"), LogisticRegression()
            ),
            EARLIER[["colour", "x"]],
        ),
    ],
    ids=["lightgbm", "tree", "pipeline"],
)
def test_an_estimator_gets_the_columns_that_it_was_fitted_on(bandit, estimator, columns):
    spec, schema, states = bandit
    chosen = estimator_policy(estimator.fit(columns, BEST), spec, schema)(states).probabilities.argmax(1)

    assert (np.array(schema.actions)[chosen] == estimator.predict(LOG[columns.columns].astype(columns.dtypes))).all()


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (lambda: LinearRegression().fit(EARLIER[["x"]], EARLIER.reward), "is a regressor"),
        (lambda: LGBMRegressor(n_estimators=2, verbose=-1).fit(EARLIER[["x"]], EARLIER.reward).booster_, "no actions"),
        (lambda: LogisticRegression().fit(EARLIER[["x", "reward"]], BEST), "reads 'reward'"),
        (lambda: LogisticRegression().fit(EARLIER[["x"]].to_numpy(), BEST), "without names"),
        (lambda: LogisticRegression().fit(EARLIER[["x"]], EARLIER.x > 0), "map it to that name"),
        (LogisticRegression, "not fitted"),
    ],
)
def test_an_estimator_that_is_no_policy_here_is_refused(bandit, estimator, words):
    spec, schema, states = bandit
    with pytest.raises(assay.AssayError, match=words):
        estimator_policy(estimator(), spec, schema)(states)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda frame: frame.reward, "AttributeError.*x, colour"),
        (lambda frame: None, "returns None"),
        (lambda frame: "left", "1 answer for 1,000 rows"),
        (lambda frame: BEST, "600 answers"),
        (lambda frame: ["Left"] * len(frame), "Did you mean 'left'"),
        (lambda frame: frame.colour.map({"red": "left"}), "no action for some rows"),
        (lambda frame: frame.x, "best score"),
        (lambda frame: np.full((len(frame), 2), 0.4), "sum to 0.8"),
        (lambda frame: np.full((len(frame), 4), 0.25), "4 columns"),
        (lambda frame: {"left": frame.x, "right": 1 - frame.x}, "as a probability"),
        (lambda frame: {"left": np.nan, "right": 1}, "finite"),
        (lambda frame: LOG.action[frame.index], "another order"),
    ],
)
def test_a_wrong_answer_names_its_cause(bandit, function, words):
    spec, schema, states = bandit
    with pytest.raises(assay.ConfigError, match=words):
        function_policy(function, spec, schema)(states)


@pytest.mark.parametrize(
    ("actions", "answer", "expected"),
    [
        (["0", "1"], [True, False], [[0, 1], [1, 0]]),
        (["False", "True"], np.array([1, 0]), [[0, 1], [1, 0]]),
        (["10", "2"], [2.0, 10.0], [[0, 1], [1, 0]]),
        (["0.5", "2"], [2, 0.5], [[0, 1], [1, 0]]),
        (["10", "2"], np.array([[0.9, 0.1]] * 2), [[0.1, 0.9]] * 2),
        (["a", "b"], pd.Series(["a", "b"], index=[1, 0]), [[0, 1], [1, 0]]),
        (["a", "b"], pd.Categorical(["bee", "a"]), [[0, 1], [1, 0]]),
        (["a", "b"], pl.DataFrame({"b": [0.75, 1.0], "a": [0.25, 0.0]}), [[0.25, 0.75], [0, 1]]),
        (["a", "b"], {"b": 1}, [[0, 1], [0, 1]]),
        (["0", "1"], pd.DataFrame({1: [0.75, 1.0], 0: [0.25, 0.0]}), [[0.25, 0.75], [0, 1]]),
        (["a", "b", "forbidden"], {"a": 0.1, "b": 0.3, "forbidden": 0.6}, [[0.25, 0.75, 0]] * 2),
    ],
)
def test_answers_match_actions_as_a_user_means_them(actions, answer, expected):
    schema = LogSchema(
        kind="discrete", actions=actions, numeric=[], categorical=[], has_propensities=True, sequential=False
    )
    states = States({}, {}, np.array([[name != "forbidden" for name in actions]] * 2))

    assert Answers(schema, {"bee": "b"}, "It").decisions(answer, states).probabilities == pytest.approx(
        np.array(expected)
    )
