"""The publisher that logs a run to MLflow and registers its policy there."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from assay.core.config.base import dump_redacted
from assay.core.config.fields import Name, resolve_location
from assay.core.config.yaml_file import read_config_file
from assay.core.files.run_files import CONFIG_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication
from assay.publishers.base import ModelName, Publisher
from assay.registry.owner import DEFAULT_NAME, Owner
from assay.registry.version import checksum, copy_results, publication_key

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager

_SQLITE = "sqlite:///"
_KEY_TAG = "assay_publication"
_OWNER_TAG = "assay_job"


def _resolve_uri(uri: str, info: ValidationInfo) -> str:
    if uri.startswith(_SQLITE):
        return f"{_SQLITE}{resolve_location(uri.removeprefix(_SQLITE), info)}"
    if "://" not in uri and uri != "databricks":
        raise ValueError("should be an address, such as http://HOST:5000 or sqlite:///mlflow.db.")
    return uri


@dataclass(frozen=True, kw_only=True)
class MLflowPublisher(Publisher):
    """Logs parameters, metrics and the policy to MLflow, and registers a version. It needs the extra `mlflow`."""

    tracking_uri: Annotated[str, AfterValidator(_resolve_uri)]
    """A server, such as `http://mlflow:5000`, or a local store, such as `sqlite:///mlflow.db`."""
    experiment: Annotated[Name, Field(min_length=1)] = "assay"
    """It is created if it is missing."""
    name: ModelName = DEFAULT_NAME
    """The registered model's name, which belongs to one job."""
    job: Name | None = None
    """What tells this job from others. The default is the config file's path; give a label where that varies."""

    def check(self) -> None:
        if find_spec("mlflow") is None:
            raise ValueError("MLflow is not installed. Install Assay with its extra `mlflow`.")

    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: RLTrainingOutput,
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        client = self._connect()
        key = publication_key(training_output.workflow_id, checksum(training_output.policy_path))
        # Both values are safe in a filter: the name has no quotes, and the key is hexadecimal.
        registered = client.search_model_versions(f"name = '{self.name}' AND tags.{_KEY_TAG} = '{key}'")
        version = registered[0] if registered else self._register(client, model_manager, training_output, key)
        detail = f"Version {version.version} of {self.name} is registered in MLflow, from its run {version.run_id}"
        return Publication(self.tag, True, detail, f"models:/{self.name}/{version.version}", int(version.version))

    def _connect(self) -> "MlflowClient":
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # before the import, which would start it
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # its own default waits minutes for a dead server
        from mlflow import MlflowClient

        return MlflowClient(self.tracking_uri)

    def _register(self, client: "MlflowClient", manager: "ModelManager", output: RLTrainingOutput, key: str) -> Any:
        """The version comes last, so that it always names a whole model."""
        self._claim_name(client, output)
        run = client.create_run(self._experiment_id(client), tags=_tags(output), run_name=output.workflow_id).info
        try:
            _log_figures(client, run.run_id, manager, output)
            _log_model(client, run.run_id, output)
        except BaseException:
            client.set_terminated(run.run_id, "FAILED")
            raise
        client.set_terminated(run.run_id)
        return client.create_model_version(self.name, f"{run.artifact_uri}/model", run.run_id, {_KEY_TAG: key})

    def _claim_name(self, client: "MlflowClient", output: RLTrainingOutput) -> None:
        from mlflow.exceptions import MlflowException

        fingerprint = output.setup_data.log.fingerprint if output.setup_data else None
        owner = Owner.of(read_config_file(output.run_folder / CONFIG_FILE), self.job, None, fingerprint)
        try:
            client.create_registered_model(self.name, {_OWNER_TAG: json.dumps(owner.to_document())})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            if stored := client.get_registered_model(self.name).tags.get(_OWNER_TAG):
                owner = Owner.from_json(stored).admit(owner, self.name, self.tag)
            client.set_registered_model_tag(self.name, _OWNER_TAG, json.dumps(owner.to_document()))

    def _experiment_id(self, client: "MlflowClient") -> str:
        experiment = client.get_experiment_by_name(self.experiment)
        if experiment is not None:
            return experiment.experiment_id
        # Left to itself, a local store keeps its files under whichever folder the process runs in.
        local = self.tracking_uri.startswith(_SQLITE)
        beside_store = Path(self.tracking_uri.removeprefix(_SQLITE)).absolute().with_name("mlartifacts")
        return client.create_experiment(self.experiment, beside_store.as_uri() if local else None)


def _tags(output: RLTrainingOutput) -> dict[str, str]:
    verdict = output.validation_result
    tags = {
        "assay_workflow_id": output.workflow_id,
        "assay_validators": ", ".join(check.name for check in verdict.checks) if verdict else None,
        "assay_period": output.recurring_period,
        "assay_data_fingerprint": output.setup_data.log.fingerprint if output.setup_data else None,
    }
    return {key: value for key, value in tags.items() if value is not None}


def _log_figures(client: "MlflowClient", run_id: str, manager: "ModelManager", output: RLTrainingOutput) -> None:
    from mlflow.entities import Metric, Param

    settings = {"model": manager.tag, **dump_redacted(manager)[manager.tag]}
    if output.tuning_result:
        settings["tuned"] = output.tuning_result.best_params
    milliseconds = int(time.time() * 1000)
    metrics = [Metric(name, value, milliseconds, 0) for name, value in _metrics(output).items()]
    client.log_batch(run_id, metrics, [Param(key, value) for key, value in _flatten(settings)], synchronous=True)


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if key == "preprocessing_options":
            continue  # its keys are column names, which MLflow may refuse; config.yaml among the artifacts has them
        if isinstance(value, Mapping) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)


def _metrics(output: RLTrainingOutput) -> dict[str, float]:
    evaluation = output.evaluation
    if evaluation is None:
        return {}
    intervals = {
        "value": evaluation.estimates[evaluation.primary],
        "logged": evaluation.logged,
        "lift": evaluation.lift,
        **{f"lifts.{name}": lift for name, lift in evaluation.lifts.items()},
        **evaluation.estimates,
    }
    metrics = {"effective_sample_size": evaluation.effective_sample_size}
    for name, interval in intervals.items():
        metrics |= {name: interval.value, f"{name}.lower": interval.lower, f"{name}.upper": interval.upper}
    return {name: value for name, value in metrics.items() if value is not None}


def _log_model(client: "MlflowClient", run_id: str, output: RLTrainingOutput) -> None:
    from mlflow.models import Model
    from mlflow.pyfunc import add_to_model

    with tempfile.TemporaryDirectory() as folder:
        copy_results(output, Path(folder))
        model = Model(artifact_path="model", run_id=run_id)
        add_to_model(model, "assay.publishers.mlflow_model", data=output.policy_path.name)
        model.save(Path(folder, "MLmodel"))
        client.log_artifacts(run_id, folder, "model")
