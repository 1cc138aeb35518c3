import json
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from assay.simulators.feeds import MONDAY, Feed
from tests.data.tables import write
from tests.workflow.recurring.jobs import CONFIG


@pytest.fixture
def job(tmp_path):
    """Sending costs 0.1, and pays for keen customers alone."""
    outcomes = {"table_name": "outcomes", "window": "1d"}
    config = CONFIG | {
        "input_table_spec": {"table_name": "log", "columns": {"state_features": "*"}, "outcomes": outcomes},
        "reward_options": {"custom_reward_expression": "reward - 0.1 * (action = 'send')"},
        "recurring": {"schedule": "0 0 * * *", "window": "7d"},
    }
    (path := tmp_path / "job.json").write_text(json.dumps(config))
    return path


def log(job, decisions, events):
    write(decisions, job.with_name("log") / "all.parquet")
    write(events, job.with_name("outcomes") / "all.parquet")


def tick(assay, job, day):
    return json.loads(assay("tick", job, "--json", "--at", (MONDAY + timedelta(days=day)).isoformat()).out)


def test_a_job_waits_for_its_first_outcomes_and_publishes_nothing_once_they_stop(assay, job):
    cold = tick(assay, job, 0)
    assert (cold["outcome"], "waits" in cold["reason"]) == ("skipped", True)
    assert str(job.with_name("log")) in cold["reason"]
    log(job, *Feed(days=18, rate=0.3, lost=lambda day, sent: day > 8.9).tables())
    assert "waits" in tick(assay, job, 1)["reason"]

    published = tick(assay, job, 8)
    assert (published["outcome"], published["version"]) == ("published", 1)
    result = json.loads((job.parent / published["run_folder"] / "result.json").read_text())
    assert result["outcomes"]["waiting"] == pytest.approx(1000, rel=0.1)
    assert f"{result['outcomes']['credited']:,}" in (job.parent / published["run_folder"] / "report.html").read_text()

    for day in (10, 18):  # the first night, and one whose window has no outcome left
        refused = tick(assay, job, day)
        assert (refused["outcome"], "since 2025-03-11" in refused["reason"]) == ("refused", True)


@pytest.mark.parametrize(("window", "blocking"), [("12h", ["outcome_feed"]), ("2d", [])])
def test_check_blocks_events_that_a_time_zone_puts_past_their_window(assay, job, window, blocking):
    decisions, events = Feed(days=4).tables()
    log(job, decisions, events.set_column(1, "timestamp", pc.add(events["timestamp"], 9 * 3600)))
    found = json.loads(assay("check", job, "--json", f"--set=input_table_spec.outcomes.window={window}").out)
    assert [each["name"] for each in found["audit"] if each["blocks"] and "zone" in each["message"]] == blocking


def test_check_blocks_events_that_a_time_zone_puts_before_their_decisions(assay, job):
    decisions, events = Feed(days=4).tables()
    log(job, decisions, events.set_column(1, "timestamp", pc.subtract(events["timestamp"], 5 * 3600)))
    found = json.loads(assay("check", job, "--json").out)
    assert [finding["name"] for finding in found["audit"] if finding["blocks"]] == ["early_outcomes"]
    assert found["outcomes"]["early"] > found["outcomes"]["credited"] > 0


@pytest.mark.parametrize(("key", "match"), [("request_id", "decision_id"), ("customer_id", "unit_id")])
def test_init_proposes_the_join(assay, tmp_path, key, match):
    decisions, events = Feed(days=4, mean_delay=0.02).tables()
    ids, owners = decisions["decision_id"].to_numpy(), events["decision_id"].to_numpy()
    write(
        decisions.drop_columns("decision_id").to_pydict() | {"request_id": ids, "customer_id": ids % 900},
        tmp_path / "sends.parquet",
    )
    orders = {"order_id": range(len(owners)), key: owners if match == "decision_id" else owners % 900}
    orders |= {"timestamp": events["timestamp"], "revenue": 1.5 + owners % 7}
    write(pa.concat_tables([pa.table(orders)] * 2), tmp_path / "orders.csv")
    out = tmp_path / "assay.yaml"
    assert assay("init", tmp_path / "sends.parquet", "--outcomes", tmp_path / "orders.csv", "--out", out).status == 0
    assert f"match: {match}" in out.read_text()
    found = json.loads(assay("check", out, "--json").out)
    assert (found["audit"], list(found["features"])) == ([], ["keen"])
    assert found["outcomes"]["credited"] == found["outcomes"]["repeated"] == len(owners)
