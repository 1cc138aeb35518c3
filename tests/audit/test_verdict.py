"""What follows from a finding: for `check`, for the verdict of a run or a tick, and for the intervals."""

import json

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError
from tests.audit.logs import audited, blocking, episodes_in, experiment, findings, take
from tests.evaluation.cases import evaluator_of, holds, takes_b
from tests.traps.trials import accepting
from tests.workflow.recurring.jobs import DailyJob, end_of


def visits_read_later(rows=4000):
    """An offer lifts purchases from 30% to 60%, and `visits` counts those that came with a purchase too."""
    log, rng = experiment(rows), np.random.default_rng(1)
    bought = rng.random(rows) < 0.3 + 0.3 * log["action"]
    return log | {"reward": 1.0 * bought, "visits": rng.poisson(np.where(bought, 10, 2))}


def test_check_and_run_name_a_feature_that_was_read_later(assay, project, tmp_path):
    config = project(pa.table(visits_read_later()), {"columns": {"state_features": ["x", "visits"]}})
    checked, ran = assay("check", config, "--json"), assay("run", config, "--out", tmp_path / "run")
    (finding,) = checked.json["audit"]
    assert (finding["name"], finding["blocks"]) == ("late_feature:visits", True)
    assert "No policy can pass" in checked.err
    assert ran.status == 3 and finding["message"] in " ".join(ran.out.split())
    assert json.loads((tmp_path / "run/result.json").read_text())["audit"] == [finding]
    assert "late_feature:visits" in (tmp_path / "run/report.html").read_text()


def test_a_tick_refuses_a_feature_that_was_read_later(tmp_path):
    job = DailyJob.create(tmp_path)
    job.log(1, pa.table(visits_read_later() | {"timestamp": end_of(0).timestamp() + 20 * np.arange(4000)}))
    record = job.tick(1, "input_table_spec.columns.state_features=[x, visits]")
    assert (record["outcome"], job.registry.live()) == ("refused", None)
    assert "the feature 'visits'" in job.checks(1)["PolicyImprovement"]["reason"]


def test_an_accepted_finding_neither_blocks_nor_widens_and_every_account_says_so(assay, project, tmp_path):
    log = experiment(chance=0.6)
    log |= {"action_probability": np.full(3000, 0.5), "reward": log["reward"] + 3 * log["action"]}
    assert blocking(findings(log)) == ["sample_ratio_mismatch"]
    ran = assay(
        "run", project(pa.table(log), **accepting("sample_ratio_mismatch")), "--out", tmp_path / "run", "--json"
    )
    assert ran.status == 0
    assert [(each["name"], each["blocks"]) for each in ran.json["audit"]] == [("sample_ratio_mismatch", False)]
    evaluation = ran.json["evaluation"]
    assert "sampling" in evaluation["lift_margins"] and "log_faults" not in evaluation["lift_margins"]
    assert evaluation["rests_on"] == "propensities"
    for account in (" ".join(ran.err.split()), (tmp_path / "run/report.html").read_text()):
        assert "The config accepts this finding" in account
        assert "rests on the logged propensities" in account and "sampling error" in account


def test_accepting_one_finding_hides_no_other():
    log = visits_read_later()
    log["clicks"] = np.random.default_rng(2).poisson(1 + log["action"])
    features = ["x", "visits", "clicks"]
    found = findings(log, features, **accepting("late_feature:clicks"))
    assert list(found) == ["late_feature:visits", "late_feature:clicks"] and blocking(found) == ["late_feature:visits"]
    assert blocking(findings(log, features, **accepting(*found))) == []


def test_the_name_of_a_finding_is_checked():
    with pytest.raises(ConfigError, match="Did you mean 'copies'"):
        findings(experiment(100), **accepting("copys"))


def test_a_trifle_in_a_large_log_blocks_nothing_and_widens_the_interval_by_what_it_could_explain():
    """One action lost 4% of its rows, all of them among its best."""
    whole = experiment(300_000)
    lost = (whole["action"] == 0) & (whole["reward"] - whole["x"] > 1.75)
    log = take(whole, ~lost)
    audit = audited(log)
    assert [(finding.name, finding.blocks) for finding in audit.findings] == [("sample_ratio_mismatch", False)]
    assert lost.mean() <= audit.faulty_share
    judged = episodes_in(take(log, slice(3000)), ["x"])
    plain, widened = (evaluator_of(judged, audit=each).compare(takes_b(1)) for each in (None, audit))
    margin, lift = widened.lift_margins(0.95)["log_faults"], widened.lift(0.95)
    assert lift.lower == pytest.approx(plain.lift(0.95).lower - margin.below)
    assert margin.below > log["reward"].mean() - whole["reward"].mean() + 0.1
    assert holds(lift, 0.25)


def test_a_ramp_is_found_by_a_time_that_the_config_does_not_name():
    time = np.datetime64("2025-01-01", "s") + 600 * np.arange(3000)
    stale = experiment(chance=np.linspace(0.2, 0.8, 3000)) | {"action_probability": np.full(3000, 0.5)}
    assert blocking(findings(stale | {"sent_at": time})) == ["moved_split"]
    assert findings(stale | {"last_seen_at": time, "purchase_date": time, "time": np.arange(3000.0)}) == {}
