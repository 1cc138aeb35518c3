import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay.core.results.cross_validation import FoldEstimate
from assay.core.results.evaluation import Interval, Margin
from assay.workflow.stages.cross_validate import pool
from tests.logs import bandit_log
from tests.victims import signalled

ROWS = 1200


def held_out_ids(fold):
    return pq.read_table(fold / "predictions/test.parquet")["mdp_id"].to_pylist()


def test_a_nested_run_tests_every_episode_once_and_resumes_in_mid_fold(assay, project, tmp_path):
    table = bandit_log(ROWS).append_column("mdp_id", pa.array(range(ROWS)))
    publisher = {"FileSystemPublisher": {"path": "registry", "name": "offers"}}
    config, out = project(table, {"folds": {"outer": 2, "inner": 2}}, publisher=publisher), tmp_path / "run"

    alone = assay("run", config, "--out", out, "--json", "--set", "input_table_spec.folds.only={outer: 1, inner: 1}")
    assert not (tmp_path / "registry").exists()
    assert signalled(["run", config, "--out", out, "--resume"], signal.SIGKILL, "last.pt", 4) == -signal.SIGKILL
    finished_alone = (out / "folds/outer1_inner1/default_model.torchscript").stat().st_mtime_ns
    result = assay("run", config, "--out", out, "--resume", "--json").json

    folds = result["cross_validation"]["folds"]
    for inner in (0, 1):
        ids = [each for fold in folds if fold["inner"] == inner for each in held_out_ids(out / fold["folder"])]
        assert sorted(ids) == list(range(ROWS))
    assert (out / "folds/outer1_inner1/default_model.torchscript").stat().st_mtime_ns == finished_alone
    assert len(list(out.rglob("splits"))) == 2, "the run's own, and that of the fold that ran alone"
    assert folds[-1]["lift"] == alone.json["evaluation"]["lift"]
    assert folds[0]["lift"] == result["evaluation"]["lift"]
    assert result["cross_validation"]["lift"]["lower"] > 0.2
    assert result["publishing_result"]["success"]


@pytest.mark.parametrize(("shared", "margin"), [(Margin(0, 0), 0.5), (Margin(0.6, 0.6), 0.8), (None, 1)])
def test_pooling_narrows_only_the_sampling_error_and_only_over_outer_folds(shared, margin):
    def fold(outer, inner):
        interval = Interval(1.0 + outer, outer, 2.0 + outer)
        return FoldEstimate(
            outer=outer,
            inner=inner,
            folder="",
            episodes=10,
            value=interval,
            logged=interval,
            lift=interval,
            shared_margin=shared,
        )

    pooled = pool([fold(outer, inner) for outer in range(4) for inner in range(3)]).lift

    assert (pooled.lower, pooled.value, pooled.upper) == pytest.approx((2.5 - margin, 2.5, 2.5 + margin))
