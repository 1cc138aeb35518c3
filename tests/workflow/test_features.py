"""Hard features, from the table to the served file."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from assay import DataError, load_policy
from assay.core.files.run_files import METRICS_FILE
from assay.data.prepare.identify import require_features
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import spec_for
from tests.serving.policies import mixed_states, problem_for

ROWS = 1500
RNG = np.random.default_rng(0)
FEATURES = {
    "10": 1.7e9 + 10 * RNG.integers(20, size=ROWS),
    "2": RNG.choice([90000001, 90000002], ROWS),
    "1": RNG.choice(["a", "b"], ROWS),
    "constant": np.ones(ROWS),
    "empty": pa.nulls(ROWS, pa.float64()),
    "spike": np.where(np.arange(ROWS) % 300, RNG.normal(size=ROWS), 1e30),
}
ACTION = RNG.integers(2, size=ROWS)
REWARD = ((FEATURES["2"] == 90000002) == ACTION).astype(float)
LOG = pa.table(FEATURES | {"action": ACTION, "action_probability": np.full(ROWS, 0.5), "reward": REWARD})


def train(assay, project, folder, table, features):
    spec = {"columns": {"state_features": features}, "table_sample": 100}
    return assay("run", project(table, spec, validator="NoValidation"), "--out", folder)


def test_hard_features_are_reported_learned_from_and_served_in_any_order(assay, project, tmp_path):
    finished = train(assay, project, tmp_path / "run", LOG, list(FEATURES))
    assert finished.status == 0, finished.err
    for warning in ("'constant' is constant", "'empty' is empty", "'spike' has 5 extreme values, such as 1e+30"):
        assert warning in finished.err
    assert np.isfinite(pd.read_csv(tmp_path / "run" / METRICS_FILE).filter(like="train").to_numpy()).all()

    policy = load_policy(tmp_path / "run/default_model.torchscript")
    decided = policy(LOG)
    assert (decided["action"] == np.where(FEATURES["2"] == 90000002, "1", "0")).mean() > 0.99
    one_row = LOG.slice(1, 1).to_pylist()[0]
    assert policy([one_row, one_row | {"10": one_row["10"] + 10}])["score_0"].nunique() == 2

    train(assay, project, tmp_path / "backward", LOG.select(LOG.column_names[::-1]), list(FEATURES)[::-1])
    backward = load_policy(tmp_path / "backward/default_model.torchscript")(LOG)
    pd.testing.assert_frame_equal(backward.filter(like="score"), decided.filter(like="score"), check_exact=True)


def test_an_infinite_reward_among_them_is_refused_by_row(assay, project, tmp_path):
    table = LOG.drop_columns("reward").append_column(
        "reward", pa.array(np.where(np.arange(ROWS) == 41, np.inf, REWARD))
    )
    finished = train(assay, project, tmp_path / "run", table, list(FEATURES))
    assert (finished.status, "row 42 has 'inf'" in finished.err) == (2, True), finished.err


def test_a_normalization_file_of_reagents_sets_the_features_that_it_names(tmp_path):
    entry = {"feature_type": "CONTINUOUS", "mean": 1.7e9, "stddev": 0.5}
    (tmp_path / "norm.json").write_text(json.dumps({"10": json.dumps(entry)}))
    model = {"ContextualBandit": {"preprocessing_options": {"normalization_files": {"state": "norm.json"}}}}
    config = make_run_config({"input_table_spec": spec_for(LOG, ["10", "2"]), "model": model}, tmp_path)
    features = prepare_setup(config, tmp_path).normalization_data_map["state"].features
    assert (features["10"].stddev, features["2"].feature_type) == (0.5, "ENUM")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"categorical": ["town"]}, "'segment' as text, and that column is not in state_features"),
        ({"numeric": [], "categorical": ["flag"]}, "'flag' as numbers, and that column holds something else"),
        ({"vector_sizes": {"taste": 3}}, "'taste' to hold 2 numbers"),
        ({"actions": ["price"]}, "describe a candidate by price, size"),
    ],
)
def test_given_features_that_the_log_lacks_are_named(change, cause):
    problem = problem_for(mixed_states("parametric"), "parametric")
    require_features(problem.normalization, problem.schema)
    with pytest.raises(DataError, match=cause):
        require_features(problem.normalization, replace(problem.schema, **change))
