"""Two runs, or two versions, on rows that neither learned from."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import assay as api
from assay.commands.compare import command
from assay.core.errors import ConfigError, DataError
from assay.workflow.config import make_run_config
from assay.workflow.pipeline import fit_policy
from assay.workflow.run import RunInputs
from assay.workflow.run_folder.opening import open_run
from tests.logs import bandit_log, spec_for

RELEASE = Path(__file__).parents[1] / "release"
LOG = bandit_log(3000).to_pandas().assign(visit=np.arange(3000), z=np.random.default_rng(1).normal(size=3000))
OLD, NEW = LOG[:2000], LOG[2000:]
TREE = {"ContextualBandit": {"trainer_param": {"method": {"PolicyTree": {"max_depth": 1}}}}}
LINEAR = {"ContextualBandit": {"trainer_param": {"method": "LinUCB"}}}
WIDE, BY_ID = {"test_table_sample": 40}, {"columns": {"state_features": ["x"], "decision_id": "visit"}}
SPECS = {
    "plain": spec_for(OLD, ["x"], **WIDE),
    "blind": spec_for(OLD, ["z"], **WIDE),
    "seeded": spec_for(OLD.assign(more=1), ["x", "z"], split_seed=1, **WIDE),
    "shuffled": spec_for(LOG.sample(frac=1, random_state=0), ["x"], split_seed=2, **WIDE),
    "tables": spec_for(OLD, ["x"], test_table=NEW),
    "mixture": spec_for(OLD, ["x"], split_seed=4, cross_fit={"folds": 2}) | BY_ID,
    "grown": spec_for(LOG, ["x"], split_seed=5, **WIDE) | BY_ID,
    "folds": spec_for(OLD, ["x"], folds={"outer": 2, "inner": 1}),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return cache(lambda name: fitted(SPECS[name], folder / name))


def fitted(spec, folder, **keys):
    config = make_run_config({"input_table_spec": spec, "model": LINEAR, **keys})
    with open_run(config, RunInputs(), folder, reset=True) as opened:
        return fit_policy(opened)


def xs(dataset):
    return set(dataset.load().states.numeric["x"])


def learned_from(output):
    log = output.setup_data.log
    return xs(log.whole) - xs(log.judged)


@pytest.mark.parametrize(
    "names",
    [
        "plain seeded",
        "shuffled seeded",
        "plain tables",
        "mixture seeded",
        "mixture grown",
        "mixture folds",
    ],
)
def test_every_row_that_one_held_back_and_the_other_never_saw_compares_them(names, run, monkeypatch):
    a, b = map(run, names.split())
    monkeypatch.setattr(command, "paired_difference", lambda pairing: pairing)

    pairing = api.compare(a, b)

    offers = [xs(own.setup_data.log.judged) - learned_from(other) for own, other in ((a, b), (b, a))]
    states = pairing.episodes.states
    assert set(states.numeric["x"]) in offers
    assert len(states) > 200
    if names.startswith("mixture"):
        own = a.setup_data.log.whole.load().states
        folds = dict(zip(own.numeric["x"], own.draw % 2, strict=True))
        chosen = zip(states.numeric["x"], pairing.policies[0].folds(states), strict=True)
        assert all(folds.get(x, fold) == fold for x, fold in chosen)


def test_the_difference_holds_the_truth_and_names_whose_decisions_change(run, tmp_path, assay):
    """Neither's rows have the other's feature. The best policy earns 0.88 with its exploration, and a blind one 0.5."""
    OLD.to_parquet(tmp_path / "log.parquet")
    (tmp_path / "job.json").write_text(json.dumps({"input_table_spec": spec_for("log.parquet", ["colour"])}))
    blind, plain = run("blind").run_folder, shutil.copytree(run("plain").run_folder, tmp_path / "moved")

    refused = assay("compare", blind, plain)
    found = assay("compare", blind, plain, "--config", tmp_path / "job.json", "--json").json

    assert (refused.status, "needs the feature 'z'" in refused.err, "--config" in refused.err) == (2, True, True)
    assert found["difference"]["lower"] < 0.38 < found["difference"]["upper"]
    assert found["better"] == "b"
    assert found["decisions"]["share"] == pytest.approx(0.475, abs=0.05)
    assert found["decisions"]["groups"][0]["conditions"][0].startswith("x ")


def test_a_run_does_not_differ_from_itself(run):
    found = api.compare(run("mixture"), run("mixture").run_folder)

    assert (found.difference.value, found.better, found.episodes) == (0, None, 2000)
    assert repr(found).endswith("No decision changes.")


@pytest.mark.parametrize(("name", "split", "rows"), [("tables", "test", 1000), ("plain", "all", None)])
def test_a_model_of_ones_own_is_compared_on_the_rows_that_judged_it(name, split, rows, run):
    def backwards(frame):
        return np.where(frame.x > 0, "left", "right")

    own = api.evaluate({"input_table_spec": SPECS[name]}, backwards, split=split)

    found = api.compare(run(name), own)

    assert (found.better, found.episodes) == ("a", rows or run(name).setup_data.log.test.rows)
    assert found.difference.lower < -0.78 < found.difference.upper
    assert "b: Assay can't know which rows" in found.warnings[0]


def test_what_cannot_be_compared_is_refused(run, tmp_path):
    with pytest.raises(DataError, match="one learned from what the other held back"):
        api.compare(run("plain"), run("folds"))
    doubled = fitted(SPECS["plain"], tmp_path, reward_options={"custom_reward_expression": "2 * reward"})
    with pytest.raises(ConfigError, match=r"the reward is reward for one, and 2 \* reward"):
        api.compare(run("plain"), doubled)
    by_unit = fitted(SPECS["plain"] | {"columns": {"state_features": ["x"], "unit_id": "visit"}}, tmp_path)
    with pytest.raises(DataError, match="split by row, and the other by visit"):
        api.compare(run("plain"), by_unit)
    with pytest.raises(DataError, match="a later run has replaced it"):
        api.compare(doubled, by_unit)
    logged = dict(zip(OLD.x, OLD.action, strict=True))
    by_heart = api.evaluate({"input_table_spec": SPECS["plain"]}, lambda frame: frame.x.map(logged).fillna("left"))
    with pytest.raises(DataError, match="b: The model seems to have learned from the rows that judge it"):
        api.compare(run("plain"), by_heart)
    with pytest.raises(DataError, match="is no run's folder"):
        api.load_run(run("plain").run_folder.parent)


@pytest.mark.parametrize("project", ["format_1", "workflows_1/episodes"])
def test_a_stored_run_opens_where_it_was_moved_and_equals_its_version(project, tmp_path):
    folder = shutil.copytree(RELEASE / project, tmp_path / "copy", symlinks=True)

    output = api.load_run(str(folder / "run"))
    found = api.compare(folder / "registry/offers/live", output)

    assert output.policy_path.parent == folder / "run"
    assert (found.difference.value, found.episodes) == (0, output.evaluation.episodes)


def test_versions_are_told_apart_after_their_runs_are_gone(tmp_path, assay):
    def publish(table, features):
        table.to_parquet(tmp_path / "log.parquet")
        spec = {"table_name": "log.parquet", "columns": {"state_features": features, "decision_id": "visit"}, **WIDE}
        publisher = {"FileSystemPublisher": {"path": "registry"}}
        keys = {"input_table_spec": spec, "model": TREE, "validator": "NoValidation", "publisher": publisher}
        config.write_text(json.dumps(keys))
        assert assay("run", config, "--out", tmp_path / "run").status == 0
        shutil.rmtree(tmp_path / "run")

    config = tmp_path / "job.json"
    publish(OLD, ["z"])
    publish(LOG, ["x"])

    found = assay("models", "diff", config, 1, 2, "--json").json
    pq.write_table(bandit_log(), tmp_path / "log.parquet")
    without_table = assay("models", "diff", config, 1, 2).out

    assert found["config"] == [{"name": "input_table_spec.columns.state_features", "a": ["z"], "b": ["x"]}]
    assert [(edit["name"], bool(edit["a"]), bool(edit["b"])) for edit in found["features"]] == [
        ("x", False, True),
        ("z", True, False),
    ]
    assert {"name": "rows", "a": 2000, "b": 3000} in found["data"]
    assert found["comparison"]["better"] == "b"
    assert found["comparison"]["episodes"] == pytest.approx(0.4 * 3000, rel=0.1)
    assert "3,000" in without_table
    assert "can't be compared" in without_table
