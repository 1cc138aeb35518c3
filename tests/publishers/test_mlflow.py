"""On a real local store."""

import json
import os
import shutil
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from assay import load_policy, run_publisher
from assay.cli.main import main
from assay.core.config.base import parse
from assay.core.errors import ConfigError
from assay.core.results.output import RLTrainingOutput
from assay.publishers import MLflowPublisher
from assay.publishers.switching import catch_up
from assay.publishers.union import AnyPublisher
from assay.registry.registry import Registry
from assay.workflow.run import with_setup
from tests.logs import bandit_log
from tests.registry.outputs import finished_run, publish
from tests.test_docs import ROOT
from tests.workflow.recurring.jobs import CONFIG, DailyJob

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


def test_publishing_a_run_again_registers_nothing_more(published, tmp_path):
    unpublished = replace(published.output, publishing_result=None)
    publisher = {"MLflowPublisher": {"tracking_uri": published.uri, "name": "offers", "path": tmp_path / "registry"}}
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


@pytest.mark.parametrize("uri", ["mlruns", "file:///tmp/mlruns"])
def test_a_store_must_be_a_server_or_a_database(uri):
    with pytest.raises(ConfigError, match=r"sqlite:///mlflow\.db"):
        parse(AnyPublisher, {"MLflowPublisher": {"tracking_uri": uri}})


def test_the_model_has_a_signature_and_an_environment(published):
    from mlflow.models import Model

    folder = Path(
        published.client.get_model_version_download_uri("offers", "1").removeprefix("file://").replace("%20", " ")
    )
    signature = Model.load(folder).signature
    assert signature.inputs.required_input_names() == ["x", "colour"]
    assert signature.outputs.input_names() == list(load_policy(published.output.policy_path)({"x": 0, "colour": "red"}))
    *pins, wheel = (folder / "requirements.txt").read_text().split()
    assert all("==" in pin for pin in pins)
    assert "assay/publishers/mlflow_model.py" in zipfile.ZipFile(folder / wheel).namelist()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tracking_uri": "sqlite:///mlflow.db", "experiment": "Default"}, r"keeps its files in \./mlruns"),
        ({"tracking_uri": "databricks"}, "a path in the workspace"),
    ],
)
def test_an_experiment_that_would_go_wrong_after_training_is_refused_before(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        parse(AnyPublisher, {"MLflowPublisher": settings})


def test_mlflow_s_server_answers_a_request(published):
    from mlflow.pyfunc import load_model, scoring_server

    model = load_model(published.client.get_model_version_download_uri("offers", "1"))
    rows = [{"x": 1, "colour": "red"}, {"x": None, "colour": "blue"}]
    body, schema = json.dumps({"dataframe_records": rows}), model.metadata.get_input_schema()
    answer = json.loads(scoring_server.invocations(body, "application/json", model, schema).response)
    policy = load_policy(published.output.policy_path)
    assert [row["action"] for row in answer["predictions"]] == [policy(row)["action"][0] for row in rows]


def test_it_searches_by_one_condition_and_leaves_the_retries_to_mlflow(published, monkeypatch):
    from mlflow import MlflowClient

    filters, search = [], MlflowClient.search_model_versions
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", raising=False)
    monkeypatch.setattr(
        MlflowClient,
        "search_model_versions",
        lambda own, text, **more: filters.append(text) or search(own, text, **more),
    )
    assert publish(MLflowPublisher(tracking_uri=published.uri, name="offers"), published.output).version == 1
    assert (filters, os.environ.get("MLFLOW_HTTP_REQUEST_MAX_RETRIES")) == (["name = 'offers'"], None)


@dataclass
class Store:
    """A job with a model and an experiment of its own in the shared store."""

    job: DailyJob
    client: object
    file: Path
    name: str

    def publish_to(self, *others, **keys):
        own = {"tracking_uri": f"sqlite:///{self.file}", "name": self.name, "experiment": self.name, **keys}
        self.job.config.write_text(json.dumps(CONFIG | {"publisher": [{"MLflowPublisher": own}, *others]}))

    def aliased_run(self):
        if number := self.client.get_registered_model(self.name).aliases.get("live"):
            return self.client.get_run(self.client.get_model_version(self.name, number).run_id).info.run_name
        return None

    @contextmanager
    def away(self):
        aside = self.file.rename(self.file.with_name("away"))
        try:
            yield
        finally:
            aside.rename(self.file)


@pytest.fixture
def store(published, tmp_path):
    job = DailyJob.create(tmp_path / "job")
    job.log(1)
    job.log(2, reversed_world=True)
    return Store(job, published.client, Path(published.uri.removeprefix("sqlite:///")), tmp_path.name)


def test_the_registry_a_mirror_and_the_alias_agree_after_each_switch_even_if_one_was_away(store, assay):
    job, mirror = store.job, Registry(store.job.folder / "mirror", "offers")
    store.publish_to(CONFIG["publisher"], {"FileSystemPublisher": {"path": "mirror", "name": "offers"}})
    assert job.tick(1)["version"] == 1
    assert job.tick(2, f"publisher={json.dumps(CONFIG['publisher'])}")["version"] == 2  # which the others miss

    def assert_live(number):
        run = number and job.registry.version(number).workflow_id
        assert [each.live() and each.live().workflow_id for each in (job.registry, mirror)] == [run, run]
        assert store.aliased_run() == run

    assert job.tick(2)["outcome"] == "skipped"
    assert_live(2)
    switches = [(["rollback"], 1), (["retire"], None), (["promote", 2], 2)]
    for (command, *version), live in switches:
        assert assay("models", command, job.config, *version).status == 0
        assert_live(live)
    for (command, *version), live in [(["promote", 1], 1), (["rollback"], 2), (["retire"], None)]:
        with store.away():
            assert assay("models", command, job.config, *version).status == 1
            assert "may not serve the live version" in job.tick(2)["warnings"][0]
        assert job.tick(2)["warnings"] == []
        assert_live(live)


def test_alone_it_has_the_contest_and_approval_even_on_machines_that_keep_nothing(store, assay):
    job = store.job

    def on_a_new_machine():
        for folder in ("registry", "runs"):
            shutil.rmtree(job.folder / folder, ignore_errors=True)

    store.publish_to(require_approval=True)
    assert ("waits for approval" in job.tick(1)["reason"], store.aliased_run()) == (True, None)
    first = job.result(1)["workflow_id"]
    on_a_new_machine()
    assert (assay("models", "promote", job.config).status, store.aliased_run()) == (0, first)
    for day in (3, 4):
        on_a_new_machine()
        job.log(day)
        assert "the policy is worse" in job.tick(day, "serving_options.exploration=0.4")["reason"]
    assert "Attempts share one error budget" in job.checks(4)["BeatsLive"]["reason"]
    assert store.aliased_run() == first

    assert (assay("models", "retire", job.config).status, store.aliased_run()) == (0, None)
    on_a_new_machine()
    listed = assay("models", "list", job.config, "--json").json
    assert (listed["live"], [each["status"] for each in listed["versions"]]) == (None, ["retired"])


def test_what_the_first_release_registered_last_is_the_version_to_beat(published, tmp_path):
    publisher = MLflowPublisher(tracking_uri=published.uri, name="earlier", path=str(tmp_path / "registry"))
    publish(publisher, with_setup(published.output))  # it sets no alias
    assert catch_up([publisher]) == []
    assert publisher.local.registry.live().workflow_id == published.output.workflow_id
    assert int(published.client.get_registered_model("earlier").aliases["live"]) == 1


@pytest.mark.parametrize("manager", ["IQL", "ParametricDQN"])
def test_each_kind_of_action_has_a_signature(published, tmp_path, manager):
    from mlflow.models import Model

    from assay.publishers.mlflow_format import describe_model

    Registry(ROOT / "tests/release/workflows_1/managers/registry", manager).live().copy_files(tmp_path)
    describe_model(RLTrainingOutput.load(tmp_path / "result.json"), "run")
    assert Model.load(tmp_path).signature.outputs.input_names()[-1] == "policy_version"
