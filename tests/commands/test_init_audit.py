"""What `assay init` makes of the audit's findings, and of outcomes that are losses."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from assay.commands.init.names import is_loss
from assay.core.config.yaml_file import read_config_file

ROWS = 4000
KNOWN = ["age", "basket", "tier"]


@pytest.fixture
def init(assay, tmp_path):
    """What init proposes for a frame, beside what `assay check` then finds."""

    def run(frame, *flags):
        table, config = tmp_path / "log.csv", tmp_path / "job.yaml"
        frame.to_csv(table, index=False)
        finished = assay("init", table, "--out", config, "--overwrite", *flags)
        assert finished.status == 0, finished.err
        checked = assay("check", config, "--json")
        assert checked.status == 0, checked.err
        result = json.loads(checked.out)
        return SimpleNamespace(
            columns=read_config_file(config)["input_table_spec"]["columns"],
            text=config.read_text(),
            out=finished.out,
            findings=[finding["name"] for finding in result["audit"]],
            logged_value=result["logged_value"],
        )

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def people(rng, rows=ROWS):
    tiers = rng.choice(["new", "regular", "gold"], rows)
    return pd.DataFrame({"age": rng.integers(18, 80, rows), "basket": rng.gamma(2, 30, rows).round(2), "tier": tiers})


def decided(known, offered, bought):
    return known.assign(action=np.where(offered, "offer", "none"), propensity=0.5, reward=bought * 1)


def offers(rng):
    offered = rng.random(ROWS) < 0.5
    return decided(people(rng), offered, rng.random(ROWS) < 0.3 + 0.3 * offered)


@pytest.mark.parametrize("has_propensities", [True, False])
def test_features_that_count_the_purchase_are_left_out_whatever_their_name_and_place(init, rng, has_propensities):
    rows = offers(rng)
    for name in ("x1", "x2"):
        rows.insert(0, name, rng.poisson(2 + 8 * rows["reward"]))
    found = init(rows if has_propensities else rows.drop(columns="propensity"))
    assert (found.columns["state_features"], found.findings) == (KNOWN, [])
    assert "# - x1" in found.text and "Left out x2, x1" in found.out


def test_activity_that_the_action_raised_is_left_out(init, rng):
    rows = offers(rng)
    rows.insert(0, "sessions_7d", rng.poisson(2 + 2 * (rows["action"] == "offer")))
    found = init(rows)
    assert (found.columns["state_features"], found.findings) == (KNOWN, [])


@pytest.mark.parametrize("has_propensities", [True, False])
def test_a_step_on_the_way_to_the_reward_is_left_out(init, rng, has_propensities):
    offered = rng.random(ROWS) < 0.5
    came = rng.random(ROWS) < 0.15 + 0.03 * offered
    rows = decided(people(rng), offered, came * (rng.random(ROWS) < 0.1) * rng.gamma(2, 50, ROWS)).assign(came=came)
    assert init(rows if has_propensities else rows.drop(columns="propensity")).columns["state_features"] == KNOWN


@pytest.mark.parametrize("kind", ["one-sided rule", "balanced rule", "targeting"])
def test_a_feature_that_the_logger_went_by_stays_and_its_finding_is_shown(init, rng, kind):
    """Without the feature the last two logs would look sound, and the offer would seem to work."""
    level = rng.random(ROWS).round(3)
    chance = {
        "one-sided rule": np.where(level > 0.8, 1, 0.5),
        "balanced rule": np.select([level > 0.8, level < 0.2], [1, 0], 0.5),
        "targeting": 0.2 + 0.6 * level,
    }[kind]
    name = "level" if kind == "targeting" else "visits"
    found = init(decided(people(rng).assign(**{name: level}), rng.random(ROWS) < chance, rng.random(ROWS) < level))
    assert found.columns["state_features"] == [*KNOWN, name]
    assert found.findings == [f"late_feature:{name}"]
    assert f"late_feature:{name} (blocks)" in found.out and f"late_feature:{name}" in found.text


@pytest.mark.parametrize(
    ("name", "as_text", "has_propensities"),
    [("school", False, True), ("school_id", False, False), ("site", True, True)],
)
def test_schools_that_were_assigned_whole_become_the_unit(init, rng, name, as_text, has_propensities):
    school = np.repeat(np.arange(40), 100)
    known = people(rng).assign(
        funds=rng.normal(size=40)[school], **{name: [f"s{n}" for n in school] if as_text else school}
    )
    rows = decided(known, rng.permutation(40)[school] < 20, rng.normal(size=40)[school] + rng.normal(size=ROWS))
    found = init(rows if has_propensities else rows.drop(columns="propensity"))
    assert (found.columns["unit_id"], found.columns["state_features"], found.findings) == (name, [*KNOWN, "funds"], [])


def test_an_assigned_household_replaces_the_customer_as_the_unit(init, rng):
    customer = np.arange(ROWS) // 2
    known = people(rng).assign(customer_id=customer, hh_id=customer // 2)
    found = init(decided(known, (rng.random(ROWS) < 0.5)[customer // 2], rng.random(ROWS) < 0.3))
    assert (found.columns["unit_id"], found.columns["state_features"], found.findings) == ("hh_id", KNOWN, [])


def test_a_group_with_gaps_is_not_made_the_unit(init, rng):
    group = np.arange(ROWS) // 4
    known = people(rng).assign(hh_id=np.where(group < 5, np.nan, group))
    found = init(decided(known, (rng.random(ROWS) < 0.5)[group], rng.random(ROWS) < 0.3))
    assert "unit_id" not in found.columns and "assigned_groups:hh_id" in found.out


@pytest.mark.parametrize("name", ["event_id", "ref"])
def test_the_id_that_copies_share_becomes_the_decision_id(init, rng, name):
    rows = offers(rng).assign(**{name: [f"e{number}" for number in range(ROWS)]})
    rows = rows.loc[rows.index.repeat(rng.integers(1, 4, ROWS))]
    if name == "event_id":
        rows["received_at"] = pd.date_range("2025-03-01", periods=len(rows), freq="s")
    found = init(rows)
    assert (found.columns["decision_id"], found.columns["state_features"], found.findings) == (name, KNOWN, [])
    assert "unit_id" not in found.columns


def test_copies_without_an_id_are_reported(init, rng):
    found = init(pd.concat([offers(rng)] * 2))
    assert "decision_id" not in found.columns and "copies (blocks)" in found.out


def test_a_segment_is_the_action_only_where_it_has_a_control(init, rng):
    rows = offers(rng).rename(columns={"tier": "channel", "action": "segment"})
    assert init(rows.replace({"segment": {"none": "No Mail"}})).columns["action"] == "segment"
    rows = offers(rng).rename(columns={"tier": "segment", "action": "coupon"})
    assert init(rows[["age", "coupon", "segment", "propensity", "reward"]]).columns["action"] == "coupon"


def test_a_cost_is_minimised_even_with_no_feature(init, rng):
    action = rng.integers(1, 5, 400)
    rows = pd.DataFrame({"action": action, "cost": np.where(action == 3, 0.1, 1), "probability": 0.25})
    found = init(rows)
    assert (found.logged_value, found.findings) == (pytest.approx(-rows["cost"].mean()), [])
    assert "lower is better" in found.out


def test_a_duration_is_asked_about(assay, init, rng, tmp_path):
    rows = offers(rng).drop(columns="reward").assign(minutes=rng.gamma(2, 3, ROWS))
    rows.to_csv(tmp_path / "log.csv", index=False)
    refused = assay("init", tmp_path / "log.csv", "--out", tmp_path / "job.yaml", "--reward", "minutes")
    assert (refused.status, "--better" in refused.err) == (2, True)
    assert init(rows, "--reward", "minutes", "--better", "lower").logged_value == pytest.approx(-rows["minutes"].mean())


def test_names_say_which_way_is_better():
    losses = "loss totalCost latency_ms churned is_fraud cost_per_click click_cost lost_sales response_time ad_spend"
    gains = "spend revenue_after_cost revenue_minus_cost cost_saved neg_cost not_churned weight_loss response yield"
    assert [name for name in (losses + " " + gains).split() if is_loss(name)] == losses.split()
