import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay.validators import PolicyImprovement
from assay.workflow.config import load_run_config


@pytest.mark.parametrize(
    ("arms", "targets", "baselines"),
    [
        (["No E-Mail", "Mens E-Mail"], False, ["No E-Mail"]),
        ([0, 1], False, ["0"]),
        (["pest control", "lawn care"], False, ["logged"]),
        (["Control", "offer"], True, ["Control", "logged"]),
        (["no_offer", "offer"], True, ["logged"]),
    ],
)
def test_the_control_arm_is_proposed_as_the_baseline(assay, tmp_path, arms, targets, baselines):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    chance = np.where(x > 0, 0.8, 0.2) if targets else np.full(300, 0.7)
    treated = rng.random(300) < chance
    log = {"x": x, "treatment": np.array(arms)[treated * 1], "propensity": np.where(treated, chance, 1 - chance)}
    pq.write_table(pa.table(log | {"reward": rng.random(300)}), tmp_path / "log.parquet")
    assert assay("init", tmp_path / "log.parquet", "--out", tmp_path / "job.yaml").status == 0
    gates = [each for each in load_run_config(tmp_path / "job.yaml").validator if isinstance(each, PolicyImprovement)]
    assert [gate.baseline if gate.baseline == "logged" else gate.baseline.action[0] for gate in gates] == baselines
