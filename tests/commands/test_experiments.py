"""Experiments as they are exported, from `init` to the verdict."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from assay import load_policy
from assay.core.config.yaml_file import read_config_file

CONFIG = Path("assay.yaml")


@pytest.fixture
def init(assay, tmp_path, monkeypatch):
    """The `input_table_spec` that is proposed for a frame."""
    monkeypatch.chdir(tmp_path)

    def run(columns, *flags):
        pd.DataFrame(columns).to_csv("log.csv", index=False)
        finished = assay("init", "log.csv", "--overwrite", *flags)
        assert finished.status == 0, finished.err
        return read_config_file(CONFIG)["input_table_spec"]

    return run


@pytest.fixture
def run(assay):
    def run(*settings):
        brief = ["num_epochs=1", "resource_options.cpu=1", *settings]
        return assay("run", CONFIG, "--out", "run", "--json", *(part for each in brief for part in ("--set", each)))

    return run


def ab_test(rows=2000, shares=(0.75, 0.25)):
    rng = np.random.default_rng(0)
    age, arm = rng.integers(18, 80, rows), rng.choice(["control", "offer"], rows, p=shares)
    return {"age": age, "variant": arm, "reward": rng.normal(size=rows) + (arm == "offer")}


def test_a_split_is_proposed_for_the_user_to_confirm_and_the_audit_holds_it_to_the_log(assay, init):
    assert "traffic_split" not in init(ab_test())
    CONFIG.write_text(CONFIG.read_text().replace("  # traffic_split:", "  traffic_split:"))
    checked = assay("check", CONFIG, "--json").json
    assert (checked["propensity_low"], checked["propensity_high"], checked["audit"]) == (0.25, 0.75, [])
    [finding] = assay("check", CONFIG, "--json", "--set", "input_table_spec.traffic_split=uniform").json["audit"]
    assert (finding["name"], finding["blocks"]) == ("sample_ratio_mismatch", True)
    assert "traffic_split" in finding["message"]


def test_an_experiment_is_shown_how_to_treat_only_a_share(assay, init):
    log = ab_test()
    init(log | {"variant": np.where(log["variant"] == "offer", "10% off, by e-mail", "control")})
    CONFIG.write_text(CONFIG.read_text().replace("# budget:", "budget:"))
    assert read_config_file(CONFIG)["budget"]["costs"] == {"10% off, by e-mail": 1}
    assert assay("check", CONFIG).status == 0


def test_no_split_is_proposed_where_the_action_goes_with_a_feature(init):
    log = ab_test(shares=(0.5, 0.5))
    init(log | {"variant": np.where(log["age"] > 70, "offer", log["variant"])})
    assert "traffic_split" not in CONFIG.read_text()


def test_costs_without_a_feature_give_the_cheapest_arm(assay, init, run):
    arm = np.random.default_rng(0).integers(1, 5, 1000)
    spec = init({"action": arm, "cost": np.where(arm == 3, 0.1, 1.0), "probability": 0.25})
    assert spec["columns"]["state_features"] == []
    finished = run("serving_options.formats=[onnx]")
    assert (finished.status, finished.json["audit"]) == (0, [])
    assert assay("predict", "run/default_model.torchscript", "log.csv", "--out", "decisions.csv").status == 0
    assert pd.read_csv("decisions.csv")["action"].tolist() == [3] * 1000
    assert load_policy("run/default_model.onnx")([{}, {}])["action"].tolist() == ["3", "3"]


def test_two_flags_are_four_actions_that_are_served_as_two_columns(assay, init, run):
    rng = np.random.default_rng(0)
    email, sms = rng.integers(2, size=(2, 800))
    reward = email + sms - 1.5 * email * sms + rng.normal(0, 0.1, 800)
    spec = init({"x": rng.normal(size=800), "send_email": email, "send_sms": sms, "propensity": 0.25, "reward": reward})
    assert (spec["columns"]["action"], run().status) == (["send_email", "send_sms"], 0)
    policy = load_policy("run/default_model.torchscript")
    served = policy({"x": [-1.0, 0.0, 1.0]})
    assert (len(policy.description.actions), (served["send_email"] + served["send_sms"]).tolist()) == (4, [1, 1, 1])
    both = assay("evaluate", CONFIG, "--action", 1, "--action", 1, "--json").json["evaluation"]
    assert both["estimates"]["snips"]["value"] == pytest.approx(0.5, abs=0.1)


def test_a_log_of_every_buyer_and_some_of_the_rest_is_judged_as_the_whole(assay, init):
    """A mailing costs 0.02, and lifts sales from 2% to 3%."""
    rng = np.random.default_rng(0)
    mailed = rng.random(100_000) < 0.5
    bought = rng.random(100_000) < 0.02 + 0.01 * mailed
    columns = {"x": rng.normal(size=100_000), "action": np.where(mailed, "mail", "wait"), "propensity": 0.5}
    log = pd.DataFrame(columns | {"reward": bought - 0.02 * mailed, "weight": np.where(bought, 1, 20)})
    assert init(log[bought | (rng.random(100_000) < 0.05)])["columns"]["sample_weight"] == "weight"
    checked = assay("check", CONFIG, "--json").json
    assert (checked["logged_value"], checked["audit"]) == (pytest.approx(0.015, abs=0.001), [])
    judged = assay("evaluate", CONFIG, "--action", "mail", "--split", "all", "--json")
    lift = judged.json["evaluation"]["lift"]
    assert (judged.status, lift["lower"] < -0.005 < lift["upper"] < 0) == (3, True)


def test_keeping_rows_for_their_reward_makes_no_feature_look_late(init):
    rng = np.random.default_rng(0)
    keen, mailed = rng.integers(2, size=(2, 30_000))
    bought = rng.random(30_000) < 0.02 + 0.3 * keen * mailed
    log = pd.DataFrame({"keen": keen, "arm": mailed, "reward": bought, "sample_weight": np.where(bought, 1, 20)})
    assert init(log[bought | (rng.random(30_000) < 0.05)])["columns"]["state_features"] == ["keen"]
    assert "# traffic_split: uniform" in CONFIG.read_text()


def test_counts_are_recognised_and_without_the_key_show_nothing(assay, init):
    cells = {"arm": list("aabb"), "propensity": 0.5, "converted": [0, 1, 0, 1], "users": [900, 100, 700, 300]}
    assert init(cells)["weights_are_counts"] is True
    always_b = ["evaluate", CONFIG, "--action", "b", "--split", "all", "--json"]
    assert assay(*always_b).status == 0
    as_a_sample = assay(*always_b, "--set", "input_table_spec.weights_are_counts=false")
    assert (as_a_sample.status, [finding["name"] for finding in as_a_sample.json["audit"]]) == (3, ["aggregated_rows"])


def test_an_empty_control_arm_gets_a_name_and_a_question(assay, init):
    log = ab_test(shares=(0.5, 0.5))
    assert init(log | {"variant": np.where(log["variant"] == "offer", "offer", None)})["action_aliases"] == {
        "": "control"
    }
    assert "were lost" in CONFIG.read_text().replace("\n#  ", "")
    assert assay("check", CONFIG, "--json").json["actions"] == ["control", "offer"]


def test_a_policy_that_was_published_with_capitals_still_meets_its_booleans(assay, init, run):
    log = ab_test(600, shares=(0.5, 0.5))
    init({"age": log["age"], "action": log["variant"] == "offer", "propensity": 0.5, "reward": log["reward"]})
    registry = "publisher={FileSystemPublisher: {path: registry}}"
    assert run(registry, "input_table_spec.file_options={text_columns: [action]}").status == 0
    assert assay("check", CONFIG, "--json").json["actions"] == ["false", "true"]
    assert assay("check", CONFIG, "--json", "--set", registry).json["actions"] == ["False", "True"]
    assert assay("evaluate", CONFIG, "--policy", "run/default_model.torchscript").status == 0


@pytest.mark.parametrize("lengths", [np.full(200, 5), np.random.default_rng(0).geometric(0.2, 200)])
def test_flags_and_row_order_make_episodes_unless_the_rows_were_moved(assay, init, lengths):
    rng, episode = np.random.default_rng(0), np.arange(200).repeat(lengths)
    last, action = np.diff(episode, append=200) > 0, rng.integers(2, size=len(episode))
    log = pd.DataFrame({"stock": rng.normal(size=200)[episode] + rng.normal(0, 0.1, len(episode)), "actions": action})
    log = log.assign(rewards=rng.normal(action), terminals=last & (episode % 4 > 0), timeouts=last & (episode % 4 == 0))
    assert init(log)["columns"]["state_features"] == ["stock"]
    checked = assay("check", CONFIG, "--json").json
    assert (checked["episodes"], checked["terminals"], list(read_config_file(CONFIG)["model"])) == (
        200,
        150,
        ["DiscreteDQN"],
    )
    for moved in (log.sample(frac=1, random_state=0), log.sort_values("stock")):
        moved.to_csv("moved.csv", index=False)
        refused = assay("init", "moved.csv", "--overwrite")
        assert (refused.status, "no order" in " ".join(refused.err.split())) == (2, True)
