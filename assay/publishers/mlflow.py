"""The publisher that logs a run to MLflow registers its policy there, and keeps an alias on the live one."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from assay.core.config.fields import Name, resolve_location
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import DataError, needs_extra
from assay.core.files.atomic import atomic
from assay.core.files.run_files import CONFIG_FILE, RESULT_FILE
from assay.core.redaction import redact
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication
from assay.publishers.base import ModelName
from assay.publishers.remote import RemotePublisher
from assay.registry.damage import Damaged, read_record
from assay.registry.mirrors import switches_due
from assay.registry.owner import DEFAULT_NAME, OWNER_FILE, Owner
from assay.registry.registry import Registry
from assay.registry.version import Version, checksum, copy_results, publication_key

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager

ALIAS = "live"
_SQLITE = "sqlite:///"
_KEY_TAG = "assay_publication"
_OWNER_TAG = "assay_job"
_FOLLOWS_TAG = "assay_follows"
"""Tells a model whose version was retired from one of a release that set no alias."""
_COPY_TAG = "assay_registry"
"""The id of the run whose files are the copy of the registry."""


def _resolve_uri(uri: str, info: ValidationInfo) -> str:
    if uri.startswith(_SQLITE):
        return f"{_SQLITE}{resolve_location(uri.removeprefix(_SQLITE), info)}"
    if uri.lower().startswith("file:"):
        raise ValueError("MLflow keeps no models in a file: store. For a local one, write sqlite:///mlflow.db.")
    if "://" not in uri and uri != "databricks":
        raise ValueError("should be an address, such as http://HOST:5000 or sqlite:///mlflow.db.")
    return uri


@dataclass(frozen=True, kw_only=True)
class MLflowPublisher(RemotePublisher):
    """Logs a run to MLflow and registers its policy. The alias `live` names the live one.

    It needs the extra `mlflow`."""

    tracking_uri: Annotated[str, AfterValidator(_resolve_uri)]
    """A server, such as `http://mlflow:5000`, or a local store, such as `sqlite:///mlflow.db`."""
    experiment: Annotated[Name, Field(min_length=1)] = "assay"
    """It is created if it is missing."""
    name: ModelName = DEFAULT_NAME
    """The registered model's name, which belongs to one job."""
    job: Name | None = None
    """What tells this job from others. The default is the config file's path; give a label where that varies."""

    def check(self) -> None:
        if self.experiment == "Default" and not self._is_served:
            raise ValueError("experiment: without a server, 'Default' keeps its files in ./mlruns. Name another.")
        if self.tracking_uri.startswith("databricks") and not self.experiment.startswith("/"):
            raise ValueError("experiment: Databricks needs a path in the workspace, such as /Shared/assay.")
        if find_spec("mlflow") is None:
            raise ValueError(needs_extra("Publishing to MLflow", "mlflow"))

    @property
    def place(self) -> str:
        return f"MLflow's model '{self.name}' at {redact(self.tracking_uri)}"

    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: RLTrainingOutput,
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        client, fingerprint = self._connect(), setup_data.log.fingerprint if setup_data else None
        key = publication_key(training_output.workflow_id, checksum(training_output.policy_path))
        if (version := self._find(client, key)) is None:
            self._claim_name(client, training_output.run_folder, fingerprint)
            with tempfile.TemporaryDirectory() as folder:
                copy_results(training_output, Path(folder))
                version = self._register(client, Path(folder), key, fingerprint)
        detail = f"Version {version.version} of {self.name} is registered in MLflow, from its run {version.run_id}"
        return Publication(self.tag, True, detail, f"models:/{self.name}/{version.version}", int(version.version))

    def follow(self, leader: Registry, *, by_hand: bool = False, may_fill: bool = False) -> bool:
        if not may_fill:
            self.require_store()
        client, live = self._connect(), leader.last_live_number()
        model, known = self._model(client), leader.journal().publication_keys()
        before = _aliased(model)
        served = client.get_model_version(self.name, before).tags.get(_KEY_TAG, "of no run") if before else None
        is_empty = model is None or next(self._versions(client), None) is None
        if not (
            served in known or is_empty or any(each.tags.get(_KEY_TAG) in known for each in self._versions(client))
        ):
            raise DataError(f"It has no version in common with {leader.folder}. Check its tracking_uri and name.")
        number = before
        for change in switches_due(leader, served, by_hand=by_hand, requires_approval=self.require_approval)[-1:]:
            if change.action == "retired" or change.version not in leader.numbers():
                number = None
            elif (wanted := leader.version(change.version)).publication_key != served:
                number = str((self._find(client, wanted.publication_key) or self._add(client, wanted)).version)
        if number != before:
            client.set_registered_model_tag(self.name, _FOLLOWS_TAG, "true")
            if number:
                client.set_registered_model_alias(self.name, ALIAS, number)
            else:
                client.delete_registered_model_alias(self.name, ALIAS)
        if leader.last_live_number() != live:  # no lock is held while a server answers
            self.follow(leader, may_fill=may_fill)
        return number != before

    def require_store(self) -> None:
        if self._lacks_store:
            raise DataError(f"{self._local_store} is missing. If the store is new, `assay models promote` fills it.")

    def download(self, name: str, folder: Path) -> bool:
        if self._lacks_store or not (model := self._model(client := self._connect())) or _COPY_TAG not in model.tags:
            return False
        run_id, parent = model.tags[_COPY_TAG], name.rpartition("/")[0] or None
        if name not in {each.path for each in client.list_artifacts(run_id, parent)}:
            return False
        with atomic(folder / name) as partial, tempfile.TemporaryDirectory(dir=folder) as scratch:
            Path(client.download_artifacts(run_id, name, scratch)).rename(partial)
        return True

    def upload(self, name: str, folder: Path) -> None:
        client = self._connect()
        model = self._model(client) or client.create_registered_model(self.name)
        if (run_id := model.tags.get(_COPY_TAG)) is None:
            run_id = self._start_run(client, f"{self.name} registry", {}).run_id
            client.set_terminated(run_id)
            client.set_registered_model_tag(self.name, _COPY_TAG, run_id)
        if (folder / name).is_file():
            return client.log_artifact(run_id, str(folder / name))
        with tempfile.TemporaryDirectory() as copy:  # a local store would keep the files read-only, and fail a retry
            shutil.copytree(folder / name, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
            return client.log_artifacts(run_id, copy, name)

    def adopt(self) -> None:
        """Without an alias, servers of the first release loaded the latest version."""
        if self._lacks_store or not (model := self._model(client := self._connect())):
            return
        if number := _aliased(model):
            version = client.get_model_version(self.name, number)
        else:
            version = None if _FOLLOWS_TAG in model.tags else next(self._versions(client), None)
        if version is None or _KEY_TAG not in version.tags:
            return
        registry = self.local.registry
        with tempfile.TemporaryDirectory() as folder, registry.locked():
            output = RLTrainingOutput.load(
                Path(client.download_artifacts(version.run_id, "model", folder), RESULT_FILE)
            )
            assert output.validation_result is not None
            checksums = {name: checksum(Path(path)) for name, path in output.output_paths.items()}
            verdict = replace(output.validation_result, checksums=output.validation_result.checksums or checksums)
            if owner := model.tags.get(_OWNER_TAG):
                Owner.from_json(owner).save(registry.folder / OWNER_FILE)
            adopted = registry.add(replace(output, validation_result=verdict))
            registry.promote(adopted, f"it was version {version.version} in MLflow")
            self.back_up(may_fill=True)

    @property
    def _is_served(self) -> bool:
        return self.tracking_uri.startswith(("http:", "https:", "databricks"))

    @property
    def _local_store(self) -> Path | None:
        return Path(self.tracking_uri.removeprefix(_SQLITE)) if self.tracking_uri.startswith(_SQLITE) else None

    @property
    def _lacks_store(self) -> bool:
        return self._local_store is not None and not self._local_store.exists()

    def _connect(self) -> "MlflowClient":
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # before the import, which would start it
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        from mlflow import MlflowClient

        return MlflowClient(self.tracking_uri)

    def _model(self, client: "MlflowClient") -> Any:
        from mlflow.exceptions import MlflowException

        try:
            return client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def _versions(self, client: "MlflowClient") -> Iterator[Any]:
        """Newest first. Unity Catalog searches by one condition, and leaves out the tags of what it finds."""
        numbers, token = [], None
        while True:
            page = client.search_model_versions(f"name = '{self.name}'", page_token=token)  # a name has no quotes
            numbers += [int(version.version) for version in page]
            if not (token := page.token):
                return (client.get_model_version(self.name, str(number)) for number in sorted(numbers, reverse=True))

    def _find(self, client: "MlflowClient", key: str) -> Any:
        versions = self._versions(client) if self._model(client) else ()
        return next((version for version in versions if version.tags.get(_KEY_TAG) == key), None)

    def _add(self, client: "MlflowClient", version: Version) -> Any:
        """One that was published while the store was away."""
        if damaged := version.damaged_files():
            raise Damaged(f"Version {version.version} is not copied: the checksum fails for {', '.join(damaged)}.")
        self._claim_name(client, version.folder, version.data_fingerprint)
        with tempfile.TemporaryDirectory() as folder:
            version.copy_files(Path(folder))
            return self._register(client, Path(folder), version.publication_key, version.data_fingerprint)

    def _register(self, client: "MlflowClient", folder: Path, key: str, fingerprint: str | None) -> Any:
        """`folder` holds a copy of what is published. The version comes last, so that it always names a whole model."""
        from assay.publishers.mlflow_format import describe_model

        output = RLTrainingOutput.load(folder / RESULT_FILE)
        run = self._start_run(client, output.workflow_id, _tags(output, fingerprint))
        try:
            _log_figures(client, run.run_id, output)
            describe_model(output, run.run_id)
            client.log_artifacts(run.run_id, str(folder), "model")
        except BaseException:
            client.set_terminated(run.run_id, "FAILED")
            raise
        client.set_terminated(run.run_id)
        return client.create_model_version(self.name, f"{run.artifact_uri}/model", run.run_id, {_KEY_TAG: key})

    def _claim_name(self, client: "MlflowClient", folder: Path, fingerprint: str | None) -> None:
        owner = Owner.of(read_config_file(folder / CONFIG_FILE), self.job, None, fingerprint)
        model = self._model(client) or client.create_registered_model(self.name)
        if stored := model.tags.get(_OWNER_TAG):
            owner = Owner.from_json(stored).admit(owner, self.name, self.tag)
        else:
            with suppress(Damaged):  # so that one `job` key answers the refusal of either
                owner = replace(owner, id=read_record(Owner, self.local.registry.folder / OWNER_FILE).id)
        client.set_registered_model_tag(self.name, _OWNER_TAG, json.dumps(owner.to_document()))

    def _start_run(self, client: "MlflowClient", name: str, tags: dict[str, str]) -> Any:
        # Left to itself, a database that no server stands before keeps its files in ./mlruns of whoever writes.
        files = (self._local_store or Path(self.path)).absolute().with_name("mlartifacts")
        if experiment := client.get_experiment_by_name(self.experiment):
            experiment_id = experiment.experiment_id
        else:
            experiment_id = client.create_experiment(self.experiment, None if self._is_served else files.as_uri())
        return client.create_run(experiment_id, tags=tags, run_name=name).info


def _aliased(model: Any) -> str | None:
    return str(model.aliases[ALIAS]) if model and ALIAS in model.aliases else None


def _tags(output: RLTrainingOutput, fingerprint: str | None) -> dict[str, str]:
    verdict = output.validation_result
    tags = {
        "assay_workflow_id": output.workflow_id,
        "assay_validators": ", ".join(check.name for check in verdict.checks) if verdict else None,
        "assay_period": output.recurring_period,
        "assay_data_fingerprint": fingerprint,
    }
    return {key: value for key, value in tags.items() if value is not None}


def _log_figures(client: "MlflowClient", run_id: str, output: RLTrainingOutput) -> None:
    from mlflow.entities import Metric, Param

    [(manager, own)] = read_config_file(output.run_folder / CONFIG_FILE)["model"].items()
    settings = {"model": manager, **own}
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
