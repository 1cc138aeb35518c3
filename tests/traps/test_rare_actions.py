"""An action that the logger seldom took: because it was seldom allowed, or by accident."""

import numpy as np
import pyarrow as pa

from assay.serving.load import load_policy
from tests.logs import bandit_log


def test_no_draw_gives_an_action_of_one_stray_row(assay, project, tmp_path):
    log = bandit_log(3000).to_pydict()
    log["action"][7], log["reward"][7] = "QA_refund_all", 1.0
    serving = {"exploration": 0.3, "temperature": 1.0}
    ran = assay("run", project(pa.table(log), serving_options=serving), "--out", tmp_path / "run")
    assert ran.status == 0
    drawn = load_policy(tmp_path / "run/default_model.torchscript")(bandit_log(3000), sample=True, seed=0)
    assert set(drawn["action"]) == {"left", "right"}
    assert not drawn["probability_QA_refund_all"].any()


def test_bcq_keeps_an_action_that_is_seldom_allowed_and_then_always_taken(assay, project, tmp_path):
    log, eligible = bandit_log().to_pydict(), np.arange(2000) % 20 == 0
    log |= {
        "action": np.where(eligible, "upgrade", log["action"]),
        "action_probability": np.where(eligible, 1, 0.5),
        "reward": np.where(eligible, 2, log["reward"]),
        "possible_actions": [["left", "right", "upgrade"][: 2 + each] for each in eligible.tolist()],
    }
    model = {"DiscreteDQN": {"trainer_param": {"bcq": {}}, "eval_parameters": {"calc_cpe_in_training": False}}}
    assert assay("run", project(pa.table(log), model=model, num_epochs=4), "--out", tmp_path / "run").status == 0
    decided = load_policy(tmp_path / "run/default_model.torchscript")(pa.table(log))
    assert ((decided["action"] == "upgrade") == eligible).all()
