"""What is logged before any version is live, and what is refused."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import assay
from tests.server.shops import OUTCOMES, SHARES, logged, write_config

FEATURES = {"n": 3, "zip": "007", "code": "7", "flag": True, "taste": [0.5, None], "seen": "2025-03-01T09:00:00+01:00"}


def test_each_role_is_logged_under_its_name_and_each_feature_as_it_was_seen(tmp_path):
    roles = {"decision_id": "event", "unit_id": "who", "timestamp": "at", "action": "offer", "action_probability": "p"}
    config = write_config(tmp_path, roles | {"possible_actions": "open", "state_features": [*FEATURES, "gap"]})
    noon = datetime(2025, 3, 2, 12, tzinfo=UTC)
    with assay.Decider(config, clock=lambda: noon) as decider:
        decision = decider.decide(FEATURES | {"gap": None}, decision_id=7, unit_id="c1", allowed=["push", "mail"])
        missing = decider.decide(dict.fromkeys([*FEATURES, "gap"]) | {"n": np.float32("nan"), "extra": np.int8(2)})
    first, second = logged(tmp_path / "log")

    assert decision.policy_version is None
    assert decision.probability == pytest.approx(SHARES[decision.action] / 0.5)
    assert [first[name] for name in roles.values()] == ["7", "c1", noon, decision.action, decision.probability]
    assert {name: first[name] for name in FEATURES} == FEATURES | {"seen": datetime(2025, 3, 1, 8, tzinfo=UTC)}
    assert (first["open"], second["open"]) == (["mail", "push"], list(SHARES))
    assert [second[name] for name in FEATURES] == [None] * len(FEATURES)
    assert (second["who"], second["extra"]) == (missing.decision_id, 2)
    assert second["at"] > noon


@pytest.mark.parametrize("name", [lambda i: i, lambda i: f"order-{i * 1024:020b}"])
def test_draws_follow_the_shares_and_are_independent_however_ids_are_named(tmp_path, name):
    with assay.Decider(write_config(tmp_path)) as decider:
        actions = [decider.decide({"x": 1}, decision_id=name(i)).action for i in range(3000)]
    pairs = Counter(zip(actions[::2], actions[1::2], strict=True))

    assert stats.chisquare(list(pairs.values()), [1500 * SHARES[a] * SHARES[b] for a, b in pairs]).pvalue > 0.001


def test_a_retry_gets_the_same_draw_from_any_worker_and_counts_once(tmp_path):
    config = write_config(tmp_path)
    with assay.Decider(config) as one, assay.Decider(config) as other:
        first, again = ([each.decide({"x": i}, decision_id=i) for i in range(40)] for each in (one, other))

    assert first == again
    assert sorted(int(row["decision_id"]) for row in logged(tmp_path / "log")) == list(range(40))


def test_workers_agree_on_a_features_type_and_a_refused_request_settles_none(tmp_path):
    config = write_config(tmp_path)
    with assay.Decider(config) as one, assay.Decider(config) as other:
        with pytest.raises(assay.DataError, match="allowed"):
            one.decide({"x": "text"}, allowed=["nonsense"])
        one.decide({"x": 1})
        with pytest.raises(assay.DataError, match=r"features\.x"):
            other.decide({"x": "one"})
        other.decide({"x": 2.5})

    assert sorted(row["x"] for row in logged(tmp_path / "log")) == [1, 2.5]


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ([1, "2.5", "-3", True], [1, 2.5, -3, 1]),
        ([True, "False", 1], [True, False, True]),
        (["19.90", "5"], [19.9, 5]),
        (["7", 8, 9.5], [7, 8, 9.5]),
        (["unknown", *range(20)], [None, *range(20)]),
        (["7", "12"], ["7", "12"]),
        (["new", 7, 7.0, False], ["new", "7", "7", "false"]),
        (["1.10", "1.9.1"], ["1.10", "1.9.1"]),
        ([Decimal("1.5"), pd.NA], [1.5, None]),
        (
            [np.datetime64("2025-03-01", "ns"), pd.NaT, "2025-03-01 02:00:00+02"],
            [datetime(2025, 3, 1, tzinfo=UTC), None, datetime(2025, 3, 1, tzinfo=UTC)],
        ),
    ],
)
def test_a_feature_is_read_as_it_was_meant_however_it_was_sent(tmp_path, sent, read):
    with assay.Decider(write_config(tmp_path)) as decider:
        for value in sent:
            decider.decide({"x": value})

    assert [row["x"] for row in logged(tmp_path / "log")] == read


def test_ids_may_come_from_a_frame_and_features_may_be_named_like_roles_that_are_not_read(tmp_path):
    with assay.Decider(write_config(tmp_path)) as decider:
        for name in (np.int64(7), "007", UUID(int=1), 0.5):
            decider.decide({"x": 1, "position": 2, "candidate": "a"}, decision_id=name)

    assert [row["decision_id"] for row in logged(tmp_path / "log")] == ["7", "007", str(UUID(int=1)), "0.5"]


def test_another_spelling_of_an_action_is_refused_where_any_name_may_be_allowed(tmp_path):
    config = write_config(tmp_path, serve={"fallback": "uniform"})
    with assay.Decider(config) as decider, pytest.raises(assay.DataError, match=r"^allowed.*'Mail' and 'mail'"):
        decider.decide({"x": 1}, allowed=["mail", "Mail"])


@pytest.mark.parametrize(
    ("field", "arguments"),
    [
        ("features.x", {"features": {}}),
        ("features.x", {"features": {"x": float("inf")}}),
        ("features.x", {"features": {"x": [1]}}),
        ("features.v", {"features": {"x": 1, "v": [1, 2, 3]}}),
        ("features.X", {"features": {"x": 1, "X": 1}}),
        ("features.map", {"features": {"x": 1, "map": {"a": 1}}}),
        ("features.action", {"features": {"x": 1, "Action": "mail"}}),
        ("features.reward", {"features": {"x": 1, "reward": 1}}),
        ("features.terminal", {"features": {"x": 1, "terminal": "till 3"}}),
        ("decision_id", {"decision_id": " "}),
        ("decision_id", {"decision_id": float("nan")}),
        ("unit_id", {"unit_id": 1.234567890123456e18}),
        ("features.x", {"features": {"x": "007"}}),
        ("mdp_id", {"mdp_id": "visit"}),
        ("allowed", {"allowed": []}),
        ("allowed.*'mail'", {"allowed": ["control", "Mail"]}),
        ("candidates", {"candidates": [[1]]}),
    ],
)
def test_a_bad_request_names_its_field_and_is_not_logged(tmp_path, field, arguments):
    with assay.Decider(write_config(tmp_path, spec={"outcomes": OUTCOMES})) as decider:
        decider.decide({"x": 1, "v": [1, 2]})
        with pytest.raises(assay.DataError, match=f"^{field}"):
            decider.decide(**{"features": {"x": 1}} | arguments)

    assert sum(len(path.read_text().splitlines()) for path in tmp_path.glob("log/*.jsonl")) == 1


@pytest.mark.parametrize(
    ("cause", "keys"),
    [
        ("folder", {"spec": {"table_name": "log.csv"}}),
        ("traffic_split", {"spec": {"traffic_split": "uniform"}}),
        ("folder", {"spec": {"outcomes": OUTCOMES | {"table_name": "log/outcomes"}}}),
        ("'x'", {"columns": {"unit_id": "x"}}),
        ("decision_id", {"columns": {"state_features": ["*"]}}),
        ("email=VALUE", {"columns": {"action": ["email", "sms"]}}),
        ("range", {"model": "IQL"}),
        ("fallback", {"serve": {"holdback": 0.1}}),
        ("range", {"serve": {"fallback": {"price": [5, 5]}}}),
        ("nothing to decide by", {"serve": None, "publisher": None}),
    ],
)
def test_a_config_whose_log_would_be_wrong_is_refused_at_the_start(tmp_path, cause, keys):
    with pytest.raises(assay.ConfigError, match=cause):
        assay.Decider(write_config(tmp_path, **keys))


def test_with_no_version_and_no_fallback_nothing_is_decided(tmp_path):
    with assay.Decider(write_config(tmp_path, serve=None)) as decider:
        assert not decider.health().ready
        with pytest.raises(assay.AssayError, match="fallback"):
            decider.decide({"x": 1})


def test_an_outcome_counts_once_for_each_decision_even_where_the_config_names_no_id(tmp_path):
    with assay.Decider(write_config(tmp_path, spec={"outcomes": OUTCOMES | {"id": None}})) as decider:
        for decision, outcome in [("a", "click"), ("a", "click"), ("b", "click"), ("b", None), ("b", None)]:
            decider.outcome(decision, {"reward": True}, outcome_id=outcome)
        for field, values in [("values.rewrad", {"rewrad": 1}), ("values.reward", {"reward": "1,5"})]:
            with pytest.raises(assay.DataError, match=f"^{field}"):
                decider.outcome("a", values)

    assert [row["decision_id"] for row in logged(tmp_path / "outcomes")] == ["a", "b", "b", "b"]
