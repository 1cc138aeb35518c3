"""What is sure to be refused is said before training, and a changed validator needs no new policy."""

import json

import numpy as np
import pyarrow as pa
import pytest

from assay.registry.attempts import Attempts
from tests.logs import bandit_log

PUBLISHER = {"FileSystemPublisher": {"path": "registry", "name": "offers"}}


def changed(rows=400, **columns):
    log = bandit_log(rows).to_pydict() | columns
    return pa.table({name: values for name, values in log.items() if values is not None})


@pytest.mark.parametrize(
    ("log", "validator", "cause"),
    [
        (changed(action_probability=None), None, "no propensities"),
        (changed(action_probability=np.ones(400)), None, "no overlap"),
        (changed(30), None, "independent decisions"),
        (changed(2), None, "test split"),
        (changed(reward=np.ones(400)), None, "Every reward is 1"),
        (changed(action=["left"] * 400, action_probability=np.ones(400)), None, "more than one action"),
        (changed(), {"PolicyImprovement": {"min_lift": 5}}, "Lower min_lift"),
        (changed(), {"Guardrail": {"metric": "reward", "direction": "at_least", "bound": 20}}, "every policy breaks"),
        (changed(), {"SegmentCheck": {"segments": {"huge": "x > 99"}}}, "'huge'"),
    ],
)
def test_the_check_foresees_a_refusal(project, assay, log, validator, cause):
    [refusal] = assay("check", project(log, validator=validator), "--json").json["refusals"]
    assert cause in refusal["reason"]


def test_a_sure_refusal_is_free_and_each_later_validator_is_an_attempt_with_the_same_policy(project, assay, tmp_path):
    cost = np.random.default_rng(0).random(2000)
    config = project(changed(2000, action_probability=None, cost=cost), publisher=PUBLISHER)
    policy, attempts = tmp_path / "run/default_model.torchscript", tmp_path / "registry/offers/attempts.json"

    def run(*validators):
        settings = ("--set", f"validator={json.dumps(validators)}")
        return assay("run", config, "--out", tmp_path / "run", "--resume", "--json", *settings)

    def gate(**settings):
        return {"PolicyImprovement": {"require_propensities": False, **settings}}

    refused = run()
    assert refused.status == 3 and (tmp_path / "run/report.html").exists() and not attempts.exists()
    assert refused.err.index("no propensities") < refused.err.index("Fitting")
    trained = policy.stat().st_mtime_ns

    assert run(gate(baseline={"action": "lft"})).status == 2
    strict = run(gate(min_lift=0.9))
    assert strict.status == 3 and "95% interval" in strict.json["validation_result"]["checks"][1]["reason"]

    last = gate(baseline={"action": "left"}), {"Guardrail": {"metric": "cost", "direction": "at_most", "bound": 0.9}}
    passed = run(*last)
    verdict = passed.json["validation_result"]
    assert passed.status == 0 and "98.3% interval" in verdict["checks"][1]["reason"]
    assert passed.json["evaluation"]["lifts"].keys() == {"logged", "best_constant", "baseline"}
    assert "always 'left'" in (tmp_path / "run/report.html").read_text().replace("&#39;", "'")
    assert len(verdict["earlier_refusals"]) == 2 and policy.stat().st_mtime_ns == trained

    assert run(*last).json["validation_result"] == verdict
    assert [attempt.number for attempt in Attempts.load(attempts).attempts] == [1, 2]
