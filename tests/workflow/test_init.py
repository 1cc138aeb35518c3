from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from assay.core.config_file import read_config_file
from assay.simulators.heating import Heating
from assay.simulators.messages import Messages
from assay.simulators.offers import Offers
from assay.workflow.config import load_run_config

ROWS = 1200


@pytest.fixture
def init(assay, tmp_path, monkeypatch):
    """The proposed roles and model for a frame. `assay check` must accept them."""
    monkeypatch.chdir(tmp_path)

    def run(frame, *flags, name="log.parquet", **csv_options):
        frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, **csv_options)
        finished = assay("init", name, "--out", "configs/job.yaml", *flags)
        assert finished.status == 0, finished.err
        checked = assay("check", "configs/job.yaml")
        assert checked.status == 0, checked.err
        config = read_config_file(Path("configs/job.yaml"))
        return config["input_table_spec"]["columns"], config["model"]

    return run


def campaign():
    rng = np.random.default_rng(0)
    customer, converted = rng.integers(300, size=ROWS), rng.random(ROWS) < 0.3
    variant, sent = rng.choice(["none", "email", "sms"], ROWS), pd.date_range("2025-03-01", periods=ROWS, freq="min")
    return pd.DataFrame(
        {
            "Request ID": [f"r{number}" for number in range(ROWS)],
            "customerId": customer,
            "Email": [f"c{number}@example.org" for number in customer],
            "Sent At": sent,
            "Age": rng.integers(18, 80, ROWS),
            "Sales Region": rng.choice(["NA", "EU"], ROWS),
            "store_id": rng.integers(100, 115, ROWS),
            "clicks_last_30d": rng.poisson(2, ROWS),
            "last_action": rng.choice(["none", "email"], ROWS),
            "Remark": [f"rang about the order {number % 40}" for number in range(ROWS)],
            "Tenant": "shop",
            "Variant": variant,
            "Assignment Prob": 1 / 3,
            "prob_email": 1 / 3,
            "Postage": pd.Series(variant).map({"none": 0, "email": 0.01, "sms": 0.05}),
            "Converted": converted,
            "Basket": np.where(converted, rng.lognormal(3, 1, ROWS).round(2), np.nan),
            "Unsubscribed": rng.random(ROWS) < 0.02,
            "Seen": sent + pd.Timedelta(hours=2),
        }
    )


def visits(**renamed):
    rng = np.random.default_rng(0)
    step = np.tile(np.arange(6), ROWS // 6)
    columns = {"who": np.arange(ROWS) // 6, "order": step, "weight": rng.normal(70, 9, ROWS), "last": step == 5}
    columns |= {"action": rng.integers(3, size=ROWS), "reward": rng.normal(size=ROWS)}
    return pd.DataFrame(columns).rename(columns=renamed).sample(frac=1, random_state=0).reset_index(drop=True)


def test_an_everyday_table_gets_its_roles_and_loses_its_ids_text_and_outcomes(init):
    columns, model = init(campaign(), name="log.csv")
    assert columns == {
        "unit_id": "customerId",
        "timestamp": "Sent At",
        "action": "Variant",
        "action_probability": "Assignment Prob",
        "reward": "Converted",
        "state_features": ["Age", "Sales Region", "store_id", "clicks_last_30d", "last_action"],
    }
    assert model == {"ContextualBandit": {"preprocessing_options": {"feature_overrides": {"store_id": "ENUM"}}}}
    remarks = Path("configs/job.yaml").read_text().partition("# Left out:")[2]
    for name in ("Request ID", "Email", "Remark", "Tenant", "prob_email", "Postage", "Basket", "Unsubscribed", "Seen"):
        assert name in remarks


@pytest.mark.parametrize(
    ("who", "order", "last"),
    [
        ("episode", "step", "done"),
        ("patient_id", "visit", "discharged"),
        ("Session", "t", "End"),
        ("batch", "step", "done"),
    ],
)
def test_episodes_are_found_under_other_names(init, who, order, last):
    columns, model = init(visits(who=who, order=order, last=last))
    assert [columns[role] for role in ("mdp_id", "sequence_number", "terminal")] == [who, order, last]
    assert (columns["state_features"], list(model)) == (["weight"], ["DiscreteDQN"])


def test_actions_that_look_like_percentages_are_names(init):
    rows = campaign().assign(Variant=lambda rows: rows["Variant"].map({"none": "0%", "email": "5%", "sms": "10%"}))
    assert list(init(rows, name="log.csv")[1]) == ["ContextualBandit"]


def test_a_column_that_is_only_named_like_a_role_is_kept_out_of_it(init):
    columns, _ = init(campaign().assign(terminal=lambda rows: rows["Age"] % 3))
    assert (columns["terminal"], columns["unit_id"]) == ("", "customerId")


def test_rows_that_hold_their_next_state_are_sequential_without_ids(init):
    columns, model = init(visits(last="done").drop(columns=["who", "order"]).assign(next_weight=70.0))
    assert (columns["next_state_features"], columns["terminal"], list(model)) == ("next_*", "done", ["DiscreteDQN"])


def test_the_parts_of_a_reward_are_left_out_whatever_they_are_called(init):
    rows = visits(who="episode", order="step", last="done").assign(a=lambda rows: rows.index % 7 / 2)
    rows["b"] = (rows["reward"] - rows["a"]) / -5
    assert init(rows)[0]["state_features"] == ["weight"]


def test_a_guess_and_a_name_that_could_be_an_outcomes_are_pointed_out(assay, tmp_path):
    campaign().rename(columns={"clicks_last_30d": "revenue_7d"}).to_parquet(tmp_path / "log.parquet")
    warnings = assay("init", tmp_path / "log.parquet", "--out", tmp_path / "job.yaml").err
    assert "'Variant' as the action is a guess" in warnings and "Kept as known beforehand: revenue_7d." in warnings


def test_odd_names_stay_names_and_flags_say_what_can_not_be_guessed(assay, init):
    odd = ["no", "1e3", "a: b # c", 'say "é"', "x_*", "[0]"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 8)), columns=[*odd, "knob", "yield"])
    rows.to_parquet("log.parquet")
    finished = assay("init", "log.parquet")
    assert (finished.status, "--action COLUMN --reward COLUMN" in finished.err) == (2, True)
    columns, model = init(rows, "--action", "knob", "--reward", "yield")
    assert (columns["state_features"], model) == (odd, {"IQL": {"trainer_param": {"rl": {"gamma": 0}}}})


def test_a_decimal_comma_is_asked_for_and_then_written_into_the_config(assay, init):
    rows, dress = campaign(), {"sep": ";", "decimal": ",", "index": False}
    rows.to_csv("log.csv", **dress)
    finished = assay("init", "log.csv")
    assert (finished.status, "decimal_mark" in finished.err, "--file-option" in finished.err) == (2, True, True)
    columns, _ = init(rows, "--file-option", "decimal_mark=,", name="log.csv", **dress)
    assert columns["action_probability"] == "Assignment Prob"


def test_an_existing_config_is_kept(assay, init):
    init(campaign())
    Path("configs/job.yaml").write_text("mine")
    assert assay("init", "log.parquet", "--out", "configs/job.yaml").status == 2
    assert Path("configs/job.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("simulator", "manager"), [(Offers(), "ContextualBandit"), (Messages(), "DiscreteDQN"), (Heating(), "IQL")]
)
def test_a_simulators_log_gets_its_own_features_and_a_fitting_manager(assay, tmp_path, simulator, manager):
    pq.write_table(simulator.log(200), tmp_path / "log.parquet")
    assert assay("init", tmp_path / "log.parquet", "--out", tmp_path / "job.yaml").status == 0
    config, schema = load_run_config(tmp_path / "job.yaml"), simulator.schema
    assert sorted(config.input_table_spec.columns.state_features) == sorted(schema.numeric + schema.categorical)
    assert config.model.tag == manager


def test_a_propensity_in_percent_is_no_feature(init):
    columns, _ = init(campaign().assign(**{"Assignment Prob": 33.3, "P(variant)": np.resize([30, 40], ROWS)}))
    assert "action_probability" not in columns
    assert "P(variant)" not in columns["state_features"]


def test_a_spreadsheets_day_numbers_and_blank_rows_leave_episodes_whole(assay, tmp_path):
    rows = [f"{row // 2},{45717 + row / 2},{row % 7},{'ab'[row % 3 > 0]},{row % 5}" for row in range(40)]
    (tmp_path / "log.csv").write_text("\n".join(["mdp_id,timestamp,x,action,reward", *rows, ",,,,", ",,,,"]))
    finished = assay("init", tmp_path / "log.csv", "--out", tmp_path / "job.yaml")
    columns = read_config_file(tmp_path / "job.yaml")["input_table_spec"]["columns"]
    assert (columns["mdp_id"], columns["timestamp"], columns["state_features"]) == ("mdp_id", "timestamp", ["x"])
    assert "day numbers" in " ".join(finished.err.split())
