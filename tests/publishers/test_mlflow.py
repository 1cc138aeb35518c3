"""On a real local store."""

import json
import os
from dataclasses import replace
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from assay import load_policy, run_publisher
from assay.cli.main import main
from assay.core.config.base import parse
from assay.core.errors import ConfigError
from assay.core.results.output import RLTrainingOutput
from assay.publishers import MLflowPublisher
from assay.publishers.union import AnyPublisher
from tests.logs import bandit_log
from tests.registry.outputs import finished_run, publish
from tests.workflow.recurring.jobs import CONFIG

pytestmark = pytest.mark.filterwarnings("ignore:.*noload")  # MLflow's use of SQLAlchemy

STORE = "my store/mlflow.db"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A run whose store could not be opened at first, and which was then resumed."""
    folder = tmp_path_factory.mktemp("project")
    pq.write_table(bandit_log(), folder / "log.parquet")
    settings = {"tracking_uri": f"sqlite:///{STORE}", "experiment": "spring", "name": "offers"}
    publishers = [{"MLflowPublisher": settings}, CONFIG["publisher"]]
    config = CONFIG | {"publisher": publishers, "recurring": None}
    (folder / "job.json").write_text(json.dumps(config))
    command = ["run", str(folder / "job.json"), "--out", str(folder / "run"), "--resume"]
    command += ["--set", "input_table_spec.table_name=log.parquet"]

    obstacle = (folder / STORE).parent
    obstacle.write_text("a file where the folder should be")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("elsewhere"))
        statuses, first = [main(command)], RLTrainingOutput.load(folder / "run/result.json")
        obstacle.unlink()
        statuses.append(main(command))
        assert not os.listdir()

    import mlflow  # after the publisher, which turns its telemetry off

    uri = f"sqlite:///{folder / STORE}"
    output = RLTrainingOutput.load(folder / "run/result.json")
    return SimpleNamespace(statuses=statuses, first=first, output=output, uri=uri, client=mlflow.MlflowClient(uri))


def test_a_failed_publisher_exits_1_and_a_resume_retries_only_it(published):
    assert published.statuses == [1, 0]
    before, after = (output.publishing_result.publications for output in (published.first, published.output))
    assert [publication.success for publication in (*before, *after)] == [False, True, True, True]
    assert (after[0].location, after[1]) == ("models:/offers/1", before[1])


def test_the_run_has_the_parameters_and_the_estimates(published):
    run = published.client.get_run(published.client.get_model_version("offers", "1").run_id)
    assert run.info.status == "FINISHED"
    assert published.client.get_experiment(run.info.experiment_id).name == "spring"
    assert run.data.params["model"] == "ContextualBandit"
    assert run.data.params["eval_parameters.calc_cpe_in_training"] == "False"
    assert run.data.metrics["lift.lower"] == published.output.evaluation.lift.lower
    assert run.data.tags["assay_workflow_id"] == published.output.workflow_id


def test_the_registered_model_decides_as_the_policy_does(published):
    from mlflow.pyfunc import load_model

    rows = bandit_log(20).select(["x", "colour"]).to_pandas()
    model = load_model(published.client.get_model_version_download_uri("offers", "1"))
    assert model.predict(rows).equals(load_policy(published.output.policy_path)(rows))


def test_publishing_a_run_again_registers_nothing_more(published):
    unpublished = replace(published.output, publishing_result=None)
    publisher = {"MLflowPublisher": {"tracking_uri": published.uri, "name": "offers"}}
    assert run_publisher(publisher, CONFIG["model"], unpublished).publishing_result.success
    assert len(published.client.search_model_versions()) == 1


def test_the_registered_name_belongs_to_one_job(published, tmp_path):
    output = finished_run(tmp_path, "another job")
    publisher = MLflowPublisher(tracking_uri=published.uri, name="offers")
    with pytest.raises(ConfigError, match="belongs to another job"):
        publish(publisher, output)
    assert len(published.client.search_model_versions()) == 1


def test_its_telemetry_is_off(published):
    from mlflow.telemetry import get_telemetry_client

    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert get_telemetry_client() is None


def test_a_store_must_be_an_address():
    with pytest.raises(ConfigError, match=r"such as http://HOST:5000 or sqlite:///mlflow\.db"):
        parse(AnyPublisher, {"MLflowPublisher": {"tracking_uri": "mlruns"}})
