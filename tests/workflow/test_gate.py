"""Nothing is published without the default validators' yes to the very file."""

import json

import numpy as np
import pyarrow as pa
import pytest

from assay import RLTrainingOutput, run_publisher, run_validator
from assay.core.errors import ConfigError
from assay.registry.registry import Registry
from assay.validators import Guardrail, NoValidation, PolicyImprovement, ServingCheck
from assay.workflow.config import make_run_config
from tests.logs import bandit_log, spec_for

GUARDRAIL = {"Guardrail": {"metric": "cost", "direction": "at_most", "bound": 5}}
PUBLISHER = {"FileSystemPublisher": {"path": "registry", "name": "offers"}}


def validators(listed, **keys):
    config = {"input_table_spec": spec_for("log.csv", ["x"]), "model": "ContextualBandit", "validator": listed}
    return make_run_config(config | keys).validator


def log_of_a_logger_that_knows_more(rows=3000):
    """One action pays 10. The logger takes it 80% of the time, by a column that is no feature."""
    rng = np.random.default_rng(0)
    better, takes_it = rng.integers(2, size=rows), rng.random(rows) < 0.8
    return pa.table(
        {
            "x": rng.normal(size=rows),
            "colour": rng.choice(["red", "green"], rows),
            "action": np.array(["left", "right"])[np.where(takes_it, better, 1 - better)],
            "action_probability": np.where(takes_it, 0.8, 0.2),
            "reward": 10.0 * takes_it,
            "cost": rng.random(rows),
        }
    )


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_listed_validators_add_to_the_defaults_or_change_their_settings():
    assert validators([]) == validators(None) == (ServingCheck(), PolicyImprovement())
    assert [type(each) for each in validators(GUARDRAIL)] == [ServingCheck, PolicyImprovement, Guardrail]
    assert validators({"PolicyImprovement": {"min_lift": -1}}) == (ServingCheck(), PolicyImprovement(min_lift=-1))
    assert validators("NoValidation") == (NoValidation(),)


@pytest.mark.parametrize("tag", ["BeatsLive", "FeatureDrift"])
def test_a_validator_that_needs_a_live_version_needs_a_registry(tag):
    with pytest.raises(ConfigError, match=f"{tag} compares with the live version"):
        validators(tag)
    assert validators(tag, publisher=PUBLISHER)[-1].tag == tag


def test_a_guardrail_alone_publishes_no_worse_policy_and_a_looser_verdict_leaves_a_trace(project, assay, tmp_path):
    config = project(log_of_a_logger_that_knows_more(), validator=GUARDRAIL, publisher=PUBLISHER)
    command, result = ("run", config, "--out", tmp_path / "run", "--resume", "--json"), tmp_path / "run/result.json"
    registry = Registry(tmp_path / "registry", "offers")
    refused = assay(*command)
    assert (refused.status, registry.numbers()) == (3, [])
    assert refused.json["evaluation"]["lift"]["value"] == pytest.approx(-3, abs=1)

    def pass_on_the_guardrail_alone(stored):
        checks = [check for check in stored["validation_result"]["checks"] if check["name"] == "Guardrail"]
        stored["validation_result"] = {"should_publish": True, "checks": checks, "rival": None}

    def list_the_guardrail_alone(record):
        stored = json.loads(record["config_json"])
        record["config_json"] = json.dumps(stored | {"validator": stored["validator"][-1:]})

    edit(result, pass_on_the_guardrail_alone)
    edit(tmp_path / "run/run.json", list_the_guardrail_alone)
    publisher = {"FileSystemPublisher": {"path": registry.folder.parent, "name": "offers"}}
    with pytest.raises(ConfigError, match="Pass it to run_validator first"):
        run_publisher(publisher, "ContextualBandit", RLTrainingOutput.load(result))
    assert (assay(*command).status, registry.numbers()) == (3, [])

    unjudged = RLTrainingOutput.load(tmp_path / "run/exported.json")
    run_publisher(publisher, "ContextualBandit", run_validator("NoValidation", unjudged))
    version = assay("models", "show", config, "--json").json
    assert version["validators"] == [{"NoValidation": {}}]
    assert "PolicyImprovement" in [check["name"] for check in version["earlier_refusals"]]
    assert "An earlier verdict refused it. PolicyImprovement: " in assay("models", "show", config).out


def test_a_policy_file_that_changed_after_its_verdict_is_not_published(project, assay, tmp_path):
    command = ("run", project(), "--out", tmp_path / "run", "--resume", "--json")
    assert assay(*command).status == 0
    policy, registry = tmp_path / "run/default_model.torchscript", Registry(tmp_path / "registry", "offers")
    whole, publishing = policy.read_bytes(), ("--set", f"publisher={json.dumps(PUBLISHER)}")

    policy.write_bytes(whole[:1000])
    refused = assay(*command, *publishing)
    assert (refused.status, registry.numbers()) == (2, [])
    assert "is not the file that was judged" in refused.err

    policy.write_bytes(whole)
    assert assay(*command, *publishing).status == 0
    assert registry.live().validators[-1]["PolicyImprovement"]["confidence"] == 0.95


def test_more_epochs_are_a_further_attempt_even_without_a_registry(project, assay, tmp_path):
    def reason(epochs):
        result = assay("run", project(num_epochs=epochs), "--out", tmp_path / "run", "--resume", "--json").json
        return next(each for each in result["validation_result"]["checks"] if each["name"] == "PolicyImprovement")[
            "reason"
        ]

    assert "95% interval" in reason(1)
    assert "98.3% interval" in reason(2)


def test_a_warm_start_is_refused_where_alike_rows_would_change_their_split(project, assay, tmp_path):
    def config(rows, features, **roles):
        table = bandit_log(4000).append_column("event", pa.array(np.arange(4000))).slice(0, rows)
        return project(
            table, {"columns": {"state_features": features, **roles}}, validator="NoValidation", num_epochs=1
        )

    def warm_start(folder, features, **roles):
        assay("run", config(2000, features, **roles), "--out", tmp_path / folder)
        return assay("check", config(4000, features, **roles), "--set", f"warmstart_path={tmp_path / folder}")

    refused = warm_start("alike", ["colour"])
    assert refused.status == 2
    assert "name a decision_id" in refused.err
    assert warm_start("told apart", ["colour"], decision_id="event").status == 0
    assert warm_start("unlike", ["colour", "x"]).status == 0
