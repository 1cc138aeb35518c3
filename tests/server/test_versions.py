"""Each kind of action: a cold log trains a version, which is then served beside a holdback."""

import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from assay import DataError, Decider, load_policy
from assay.registry.version import checksum
from tests.server.shops import SHARES, eventually, logged, publish, registry_of, write_config

QUICK = {"eval_parameters": {"calc_cpe_in_training": False}}


def features(i):
    return {"x": i % 17 / 17, "zip": ["7", "12", None][i % 3], "taste": [i % 5, i % 7], "later": None}


def trained(folder, reward, fallback, columns=(), request=lambda i: {}, **keys):
    config = write_config(
        folder,
        {"state_features": list(features(0)), **dict(columns)},
        serve={"fallback": fallback, "holdback": 0.25},
        reward_options={"custom_reward_expression": reward},
        **keys,
    )
    with Decider(config) as decider:
        for i in range(400):
            decider.decide(features(i), decision_id=f"cold-{i}", **request(i))
    return config, load_policy(publish(config).policy_path)


def served(config, count, request=lambda i: {}, state=features):
    with Decider(config) as decider:
        return [decider.decide(state(i), decision_id=f"warm-{i}", **request(i)) for i in range(count)]


def warm_rows(config):
    return [row for row in logged(config.parent / "log") if row["decision_id"].startswith("warm")]


@pytest.fixture(scope="module")
def two_versions(tmp_path_factory):
    config, _ = trained(tmp_path_factory.mktemp("shop"), "CASE WHEN action = 'mail' THEN x ELSE 0.3 END", SHARES)
    publish(config, "seed=1")
    return config


@pytest.fixture
def shop(two_versions, tmp_path):
    return shutil.copytree(two_versions.parent, tmp_path / "shop", symlinks=True) / two_versions.name


def test_under_a_holdback_the_mixtures_probability_is_logged_and_drawn_by(shop):
    state, allowed = features(4), ["mail", "push"]
    own = load_policy(registry_of(shop).live().policy_path)(state | {"possible_actions": allowed})
    chances = {name: 0.75 * own[f"probability_{name}"][0] + 0.25 * SHARES[name] / 0.5 for name in allowed}
    decisions = served(shop, 1000, lambda i: {"allowed": allowed}, lambda i: state)
    rows, counts = warm_rows(shop), Counter(each.action for each in decisions)

    assert [each.probability for each in decisions] == pytest.approx([chances[each.action] for each in decisions])
    assert [row["action_probability"] for row in rows] == [each.probability for each in decisions]
    assert stats.binomtest(counts["mail"], 1000, chances["mail"]).pvalue > 0.001
    arms = Counter((row["policy_version"], row["held_back_from"], row["holdback_share"]) for row in rows)
    assert arms.keys() == {("2", None, 0.25), (None, "2", 0.25)}
    assert stats.binomtest(arms[None, "2", 0.25], 1000, 0.25).pvalue > 0.001


def test_a_feature_that_was_always_empty_may_begin_as_text(shop):
    assert {each.policy_version for each in served(shop, 20, state=lambda i: features(i) | {"later": "a"})} == {2, None}


def test_numbers_in_quotes_are_learned_and_served_as_numbers(tmp_path):
    config = write_config(tmp_path, reward_options={"custom_reward_expression": "x * (action = 'mail')::INT"})
    with Decider(config) as decider:
        for i in range(300):
            decider.decide({"x": f"{i / 100 - 1.5:.2f}"})
    policy = load_policy(publish(config).policy_path)
    sent = [("1.25", 1.25), (-1, -1.0), ("unknown", np.nan)] * 5

    assert policy.description.numeric == ["x"]
    for decision, (_, x) in zip(served(config, 15, state=lambda i: {"x": sent[i][0]}), sent, strict=True):
        own = policy({"x": x}, possible_actions="", insist=True)
        assert decision.probability == pytest.approx(own[f"probability_{decision.action}"][0])


def test_a_rollback_is_taken_up_and_a_damaged_version_is_never_served(shop):
    registry = registry_of(shop)
    with Decider(shop) as decider:
        registry.rollback()
        eventually(lambda: decider.health().policy_version == 1)
        damaged = registry.version(2).folder / "default_model.onnx"
        damaged.chmod(0o644)
        damaged.write_bytes(registry.version(1).folder.joinpath(damaged.name).read_bytes())  # it would load
        (registry.folder / "next").symlink_to("versions/2")
        (registry.folder / "next").replace(registry.live_path)
        problems = eventually(lambda: decider.health().problems)

        assert "checksum" in problems[0]
        assert decider.health().ready
        assert {decider.decide(features(i)).policy_version for i in range(20)} <= {1, None}
    assert {each.policy_version for each in served(shop, 20)} == {None}


def test_after_a_retirement_the_fallback_decides(shop, assay):
    with Decider(shop) as decider:
        assert assay("models", "retire", shop).status == 0
        eventually(lambda: decider.health().policy_version is None)
        decision = decider.decide(features(0))

        assert decider.health().problems == []
    assert (decision.policy_version, decision.probability) == (None, SHARES[decision.action])


def test_a_version_without_an_onnx_file_decides_alike(shop):
    by_onnx, version = served(shop, 30), registry_of(shop).live()
    record = version.folder / "version.json"
    (version.folder / version.modules["onnx"]).unlink()
    kept = {name: checksum(version.folder / name) for name in version.checksums if not name.endswith(".onnx")}
    replace(version, modules={"default_model": version.policy_path.name}, checksums=kept).save(record)

    assert served(shop, 30) == by_onnx


def test_episodes_hold_back_whole_units_and_log_their_arms_probability(tmp_path):
    def request(i):
        return {"unit_id": f"u{i % 100}"}

    columns = {"mdp_id": "customer", "unit_id": "customer", "sequence_number": "step"}
    keys = {"model": {"DiscreteDQN": QUICK}, "spec": {"episode_end": "cutoff"}}
    config, policy = trained(tmp_path, "x", SHARES, columns, request, **keys)
    decisions = served(config, 300, request)
    own = policy([features(i) for i in range(300)], possible_actions="", insist=True)

    assert [each.policy_version for each in decisions] == [each.policy_version for each in decisions[:100]] * 3
    assert {each.policy_version for each in decisions} == {1, None}
    for i, each in enumerate(decisions):
        expected = own[f"probability_{each.action}"][i] if each.policy_version else SHARES[each.action]
        assert each.probability == pytest.approx(expected)
    assert (np.diff([row["step"] for row in warm_rows(config)]) > 0).all()
    with pytest.raises(DataError, match="unit_id"):
        served(config, 1)


def test_an_action_of_several_columns_is_logged_in_them(tmp_path):
    shares = {"email=0&sms=0": 0.5, "email=1&sms=0": 0.25, "email=0&sms=1": 0.25}
    config, policy = trained(tmp_path, "CASE WHEN sms = '1' THEN x ELSE 0 END", shares, {"action": ["email", "sms"]})

    assert set(policy.description.actions) == set(shares)
    for decision, row in zip(served(config, 20), warm_rows(config), strict=True):
        assert decision.action == "email={email}&sms={sms}".format(**row)
        assert decision.columns == {"email": int(row["email"]), "sms": int(row["sms"])}


def test_candidates_with_the_same_numbers_are_one_action(tmp_path):
    def request(i):
        return {"candidates": [{"name": f"item {k}", "size": i % 3, "price": (i + k) % 4} for k in range(2 + i % 4)]}

    config, policy = trained(tmp_path, "x", "uniform", request=request, model={"ParametricDQN": QUICK})
    decisions, rows = served(config, 80, request), warm_rows(config)
    own = policy(
        [features(i) | {"possible_actions": row["possible_actions"]} for i, row in enumerate(rows)], insist=True
    )

    assert {each.candidate for each in decisions} == set(range(5))
    for i, (decision, row) in enumerate(zip(decisions, rows, strict=True)):
        sent = request(i)["candidates"]
        assert decision.action == sent[decision.candidate] == row["action"]
        assert len(row["possible_actions"]) == min(len(sent), 4)
        by_fallback = np.mean([each["price"] == decision.action["price"] for each in sent])
        by_version = own["probabilities"][i][row["possible_actions"].index(row["action"])]
        assert decision.probability == pytest.approx(0.75 * by_version + 0.25 * by_fallback)


def test_a_continuous_action_is_logged_with_the_mixtures_density(tmp_path):
    keys = {"model": {"IQL": QUICK}, "serving_options": {"exploration": 0.05}}
    box = {"heat": [0, 4], "fan": [10, 15]}
    config, policy = trained(tmp_path, "x * heat", box, {"action": ["fan", "heat"]}, **keys)
    cold = logged(tmp_path / "log")
    decisions, own = served(config, 400, state=lambda i: features(1)), policy(features(1))
    gaussians = {name: stats.norm(own[name][0], own["spread"][0]) for name in box}
    described = policy.description
    ranges = list(zip(described.actions, described.action_low, described.action_high, strict=True))

    assert {row["action_probability"] for row in cold} == {1 / 20}
    assert stats.kstest([row["fan"] for row in cold], stats.uniform(10, 5).cdf).pvalue > 0.001
    drawn = [each.action["fan"] for each in decisions if each.policy_version]
    assert stats.kstest(drawn, gaussians["fan"].cdf).pvalue > 0.001
    for decision, row in zip(decisions, warm_rows(config), strict=True):
        density = np.prod([gaussians[name].pdf(row[name]) for name in box])
        assert decision.action == {name: row[name] for name in box}
        is_inside = all(low < row[name] < high for name, low, high in ranges)
        is_clipped = any(row[name] in ends for name, *ends in ranges)
        expected = 0.75 * density * (is_inside or is_clipped) + 0.25 / 20 * (not is_clipped)
        assert row["action_probability"] == pytest.approx(expected, rel=1e-3)
