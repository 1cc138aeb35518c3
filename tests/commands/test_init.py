from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from assay.core.config.yaml_file import read_config_file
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
    overrides = {"feature_overrides": {"store_id": "ENUM"}}
    assert model == {"ContextualBandit": {"trainer_param": {"method": "Auto"}, "preprocessing_options": overrides}}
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
    rows = visits()[["weight", "action", "reward"]].assign(a=lambda rows: rows.index % 7 / 2)
    rows["b"] = (rows["reward"] - rows["a"]) / -5
    assert init(rows)[0]["state_features"] == ["weight"]


def test_a_guessed_action_is_pointed_out(assay, tmp_path):
    campaign().to_parquet(tmp_path / "log.parquet")
    warnings = assay("init", tmp_path / "log.parquet", "--out", tmp_path / "job.yaml").err
    assert "'Variant' as the action is a guess" in warnings


def test_odd_names_stay_names_and_flags_say_what_can_not_be_guessed(assay, init):
    odd = ["no", "1e3", "a: b # c", 'say "é"', "x_*", "[0]"]
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 8)), columns=[*odd, "knob", "yield"])
    rows.to_parquet("log.parquet")
    finished = assay("init", "log.parquet")
    assert (finished.status, "--action COLUMN --reward COLUMN" in finished.err) == (2, True)
    columns, model = init(rows, "--action", "knob", "--reward", "yield")
    assert (columns["state_features"], model) == (odd, {"IQL": {"trainer_param": {"rl": {"gamma": 0}}}})


def test_a_decimal_comma_that_the_table_proves_is_written_into_the_config(init):
    columns, _ = init(campaign(), name="log.csv", sep=";", decimal=",", index=False)
    assert columns["action_probability"] == "Assignment Prob"
    assert read_config_file(Path("configs/job.yaml"))["input_table_spec"]["file_options"] == {"decimal_mark": ","}


@pytest.mark.parametrize(
    ("whole", "other", "mark"), [("850", "7", None), ("850", "0.5", None), ("850", "0,5", ","), ("1", "0.5", ".")]
)
def test_a_point_that_may_mark_thousands_is_asked_about_unless_the_table_shows_it(assay, tmp_path, whole, other, mark):
    rows = [f"{row % 7};{other};{'ab'[row % 2]};{whole if row % 3 else f'1.{101 + row}'}" for row in range(90)]
    table, config = tmp_path / "log.csv", tmp_path / "job.yaml"
    table.write_text("\n".join(["x;rate;action;reward", *rows]))
    finished = assay("init", table, "--out", config)
    if mark is None:
        assert (finished.status, "decimal_mark" in finished.err, "--file-option" in finished.err) == (2, True, True)
        assert assay("init", table, "--out", config, "--file-option", "decimal_mark=,").status == 0
    assert read_config_file(config)["input_table_spec"]["file_options"] == {"decimal_mark": mark or ","}


@pytest.mark.parametrize("last", [None, "is_last"])
def test_what_follows_an_episode_is_asked_and_not_guessed(assay, tmp_path, last):
    rows, config = visits(who="episode", order="step"), tmp_path / "job.yaml"
    (rows.rename(columns={"last": last}) if last else rows.drop(columns="last")).to_parquet(tmp_path / "log.parquet")
    assert "episode_end" in assay("init", tmp_path / "log.parquet", "--out", config).out
    assert read_config_file(config)["input_table_spec"]["columns"]["state_features"] == ["weight"]
    refused = assay("check", config)
    assert (refused.status, "episode_end" in refused.err) == (2, True)
    assert assay("check", config, "--set", "input_table_spec.episode_end=cutoff").status == 0


def test_actions_that_differ_only_in_case_are_asked_about(assay, tmp_path):
    campaign().replace({"Variant": {"sms": "Email"}}).to_parquet(tmp_path / "log.parquet")
    finished = assay("init", tmp_path / "log.parquet", "--out", tmp_path / "job.yaml")
    assert (finished.status, "action_aliases" in finished.err, "could not be audited" in finished.out) == (
        0,
        True,
        True,
    )
    assert "action_aliases" not in read_config_file(tmp_path / "job.yaml")["input_table_spec"]


def test_each_job_gets_a_registry_name_of_its_own_and_no_reward_delay(assay, tmp_path):
    names = set()
    for country in ("de", "fr"):
        (folder := tmp_path / country).mkdir()
        campaign().to_parquet(folder / "log.parquet")
        assay("init", folder / "log.parquet", "--out", folder / "job.yaml")
        text = (folder / "job.yaml").read_text()
        (folder / "job.yaml").write_text(text.replace("# publisher:", "publisher:"))
        names.add(load_run_config(folder / "job.yaml").publisher[0].name)
    assert len(names) == 2
    (folder / "job.yaml").write_text(text.replace("# recurring:", "recurring:"))
    refused = assay("tick", folder / "job.yaml")
    assert (refused.status, "reward_delay" in refused.err) == (2, True)


def test_personal_columns_are_no_features_even_with_few_values(init):
    who = np.arange(ROWS) % 12
    people = {"contact": [f"p{n}@example.org" for n in who], "phone": 4915100000000 + 7919 * who}
    assert init(visits()[["weight", "action", "reward"]].assign(**people))[0]["state_features"] == ["weight"]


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
    checked = assay("check", tmp_path / "job.yaml")
    assert checked.status == 0, checked.err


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
