"""Tables in other forms, and limits, as the commands meet them."""

import json

import numpy as np
import pandas as pd
import pytest

from assay.core.config.yaml_file import read_config_file
from tests.data.test_formats import workbook
from tests.logs import bandit_log

DAYS = pd.date_range("2025-03-01", periods=120, freq="h")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decisions():
    draws = np.random.default_rng(0)
    columns = {"decision_id": [f"d{i}" for i in range(120)], "timestamp": DAYS, "age": draws.integers(18, 70, 120)}
    return pd.DataFrame(columns | {"action": draws.choice(["a", "b"], 120), "action_probability": 0.5})


def test_init_takes_and_writes_the_options_of_each_table(assay, tmp_path):
    log = decisions()
    events = [[id, time.to_pydatetime(), 2.5] for id, time in zip(log.decision_id[::3], DAYS[1::3], strict=True)]
    rows = [list(log), *log.astype(object).to_numpy().tolist()]
    workbook(tmp_path / "shop.xlsx", Sent=rows, Orders=[["decision_id", "timestamp", "revenue"], *events])
    (tmp_path / "items.csv").write_text("id;price\na;1,5\nb;2,25\n")
    command = ["init", "shop.xlsx", "--outcomes", "shop.xlsx", "--item-table", "items.csv", "--file-option=sheet=Sent"]
    assert assay(*command).err.endswith("--file-option outcomes.KEY=VALUE.\n")
    finished = assay(*command, "--file-option=outcomes.sheet=Orders")
    assert finished.status == 0
    assert "could not be audited" not in finished.err
    spec = read_config_file(tmp_path / "assay.yaml")["input_table_spec"]
    options = [table["file_options"] for table in (spec, spec["outcomes"], spec["item_table"])]
    assert options == [{"sheet": "Sent"}, {"sheet": "Orders"}, {"decimal_mark": ","}]


def test_a_nested_name_that_check_prints_can_be_listed(assay, tmp_path):
    rows = [row | {"context": {"user": {"age": 20 + row.pop("x")}}} for row in bandit_log(200).to_pylist()]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    spec = {"table_name": "log.jsonl", "columns": {"state_features": ["context"]}}
    (tmp_path / "c.json").write_text(json.dumps({"input_table_spec": spec, "model": "ContextualBandit"}))
    printed = list(assay("check", "c.json", "--json").json["features"])
    listed = assay("check", "c.json", "--json", "--set", f"input_table_spec.columns.state_features={printed}")
    assert list(listed.json["features"]) == printed == ["context.user.age"]


@pytest.mark.parametrize("command", [["check"], ["run", "--out", "run"]], ids=["check", "run"])
def test_a_network_that_no_memory_holds_is_refused(assay, tmp_path, command):
    decisions().assign(reward=np.arange(120) % 3).to_csv("log.csv", index=False)
    model = {"DiscreteDQN": {"net_builder": {"FullyConnected": {"sizes": [10**7, 10**7]}}}}
    spec = {"table_name": "log.csv", "columns": {"state_features": ["age"]}}
    (tmp_path / "c.json").write_text(json.dumps({"input_table_spec": spec, "model": model}))
    finished = assay(*command, "c.json")
    assert finished.status == 2
    assert "net_builder has 100,000,030,000,000 weights" in finished.err


def test_memory_that_runs_out_later_shows_no_traceback(assay, monkeypatch):
    import torch

    monkeypatch.setattr("assay.commands.init.command.init", lambda *_: torch.empty(2**58))
    finished = assay("init", "log.csv")
    assert (finished.status, finished.err[:22]) == (1, "Error: Memory ran out.")


def test_events_are_not_counted_in_place_of_amounts_that_cannot_be_read(assay, tmp_path):
    decisions().to_csv("log.csv", index=False)
    events = decisions()[["decision_id", "timestamp"]][::3]
    events.assign(revenue="5.00 CHF").to_csv("events.csv", index=False)
    assert "outcomes: 'revenue' is no plain number" in assay("init", "log.csv", "--outcomes", "events.csv").err
    events.assign(revenue=["1,200.50", "7.25"] * 20).to_csv("events.csv", index=False)
    assert assay("init", "log.csv", "--outcomes", "events.csv").status == 0
    outcomes = read_config_file(tmp_path / "assay.yaml")["input_table_spec"]["outcomes"]
    assert (outcomes["values"], outcomes["file_options"]) == ({"revenue": "sum"}, {"decimal_mark": "."})
