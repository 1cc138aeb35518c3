import numpy as np
import pyarrow as pa
import pytest

from tests.logs import bandit_log


def with_columns(table, **columns):
    return pa.table({name: table[name] for name in table.column_names} | columns)


@pytest.fixture
def check(assay, project):
    def run(table, features=("x", "colour"), **keys):
        finished = assay("check", project(table, {"columns": {"state_features": features}}, **keys), "--json")
        assert finished.status == 0, finished.err
        return finished.json

    return run


def test_a_sound_log_is_described_without_warnings_and_nothing_is_left_behind(assay, project, tmp_path):
    config = project(spec={"staging_path": "staging"})
    result, text = assay("check", config, "--json").json, assay("check", config).out
    assert (result["rows"], result["episodes"], result["actions"]) == (2000, 2000, ["left", "right"])
    assert sum(split["rows"] for split in result["splits"].values()) == 2000
    assert {name: feature["feature_type"] for name, feature in result["features"].items()} == {
        "x": "CONTINUOUS",
        "colour": "ENUM",
    }
    assert result["warnings"] == result["audit"] == []
    assert result["smallest_lift"] == pytest.approx(1.96 * 0.5 / np.sqrt(result["splits"]["test"]["rows"]), rel=0.05)
    assert "ENUM of 2" in text and "could show a lift of about 0.05" in text
    assert "2,000 decisions" in text and "episode" not in text.lower()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["job.json", "log.parquet", "staging"]


def test_a_log_too_small_to_train_on_is_still_described(check):
    steps = np.array([0, 0, 1, 2, 0, 1, 2, 3, 4])
    rows = {"mdp_id": [1, 2, 2, 2, 3, 3, 3, 3, 3], "sequence_number": steps, "x": steps, "action": [0, 2, 3] * 3}
    table = pa.table(rows | {"reward": np.ones(9), "terminal": np.roll(steps == 0, -1)}).take(
        [4, 8, 0, 2, 6, 1, 7, 3, 5]
    )
    result = check(table, ["x"], model={"DiscreteDQN": {"trainer_param": {"rl": {"gamma": 0.5}}}})
    assert [result[key] for key in ("rows", "episodes", "terminals", "logged_value")] == [9, 3, 3, 1.5625]
    assert result["actions"] == ["0", "2", "3"]
    assert "fewer than 30 rows" in " ".join(result["warnings"]) and "no propensities" in " ".join(result["warnings"])


def test_features_that_come_after_the_decision_block_a_verdict(check):
    log, rng = bandit_log(), np.random.default_rng(1)
    reward, went_left = log["reward"].to_numpy(), log["action"].to_numpy() == "left"
    later = {
        "basket": np.where(reward > 0, rng.lognormal(size=2000), np.nan),
        "score": reward + rng.normal(0, 0.05, 2000),
        "page": np.where(went_left, "a.html", "b.html"),
    }
    audit = check(with_columns(log, **later), ["x", "colour", "action_probability", *later])["audit"]
    assert {found["name"] for found in audit if found["blocks"]} == {"leak:basket", "leak:score", "late_feature:page"}


@pytest.mark.parametrize(
    ("propensity", "name"), [(1.0, "no_overlap"), (0.25, "sample_ratio_mismatch"), (0.9, "sample_ratio_mismatch")]
)
def test_propensities_that_show_thin_coverage_or_a_mistake_are_found(check, propensity, name):
    [found] = check(with_columns(bandit_log(), action_probability=np.full(2000, propensity)))["audit"]
    assert (found["name"], found["blocks"]) == (name, True)


def test_what_a_run_would_refuse_is_refused(assay, project):
    config = project(model={"ContextualBandit": {"preprocessing_options": {"feature_overrides": {"color": "ENUM"}}}})
    finished = assay("check", config, "--json")
    assert (finished.status, finished.out) == (2, "")
    assert "Did you mean 'colour'" in finished.err
