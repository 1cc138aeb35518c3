"""Secrets stay out of what a run stores and prints, and its copies of rows are as private as the log."""

import json
import os
import socket
import stat
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from assay import identify_and_train_network
from assay.core import redaction
from assay.core.config.base import dump, dump_redacted
from assay.publishers import Publisher
from assay.workflow.config import make_run_config
from assay.workflow.run_folder.config_changes import changes_since
from assay.workflow.run_folder.stored_secrets import without_secrets
from tests.folders import holding
from tests.logs import bandit_log, spec_for

QUICK = {
    "model": {"ContextualBandit": {"eval_parameters": {"calc_cpe_in_training": False}}},
    "num_epochs": 1,
    "trainer_options": {"updates_per_epoch": 5},
    "validator": "NoValidation",
}
COPIES = ("splits/rows/part-0.parquet", "predictions/test.parquet", "parity.pt")


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())


@dataclass(frozen=True, kw_only=True)
class Shop(Publisher):
    token: str

    def do_publish(self, *_):
        raise RuntimeError(f"The shop refused {self.token}.")


def with_spark(conf):
    spec = spec_for("log.parquet", ["x"], engine={"Spark": {"conf": conf}})
    return make_run_config({"input_table_spec": spec, "model": "ContextualBandit"})


def test_a_password_and_a_webhook_are_in_no_file_or_message_and_may_be_rotated(assay, project, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    run, printed = tmp_path / "run", ""
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{down.getsockname()[1]}"
        for secret in ("s3cr3t-one", "s3cr3t-two"):
            publishers = [{"MLflowPublisher": {"tracking_uri": f"http://assay:{secret}@{server}"}}]
            publishers += [{"FileSystemPublisher": {"path": "registry", "name": "offers"}}]
            recurring = {"schedule": "0 0 * * *", "reward_delay": "0", "webhook": f"http://{server}/T0/{secret}"}
            config = project(bandit_log(400), **QUICK, publisher=publishers, recurring=recurring)
            finished = assay("run", config, "--out", run, "--resume", "--json")
            assert [each["success"] for each in finished.json["publishing_result"]["publications"]] == [False, True]
            printed += finished.out + finished.err

    assert "s3cr3t" not in printed
    assert holding("s3cr3t", run, tmp_path / "registry") == []
    own = assay("run", run / "config.yaml", "--out", run, "--resume")
    assert (own.status, "publisher.0.MLflowPublisher.tracking_uri" in own.err) == (2, True)


def test_a_plug_ins_token_is_in_no_file_or_result(tmp_path):
    table = spec_for(bandit_log(400), ["x"])

    output = identify_and_train_network(table, **QUICK, publisher=Shop(token="s3cr3t-one"), out=tmp_path)

    assert output.publishing_result.publications[0].detail == f"RuntimeError: The shop refused {redaction.HIDDEN}."
    assert holding("s3cr3t", tmp_path) == []
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in COPIES} == {0o600}, "of a table in memory"


@pytest.mark.parametrize(
    "key",
    [
        "spark.hadoop.fs.s3a.secret.key",
        "spark.hadoop.fs.s3a.session.token",
        "spark.hadoop.fs.azure.account.key.shop.dfs.core.windows.net",
        "spark.executorEnv.AWS_SECRET_ACCESS_KEY",
        "spark.ssl.keyStorePassword",
        "spark.authenticate.secret",
    ],
)
def test_a_secret_in_sparks_conf_may_change_and_is_never_told(key):
    def conf(secret, memory="1g"):
        return {key: secret, "spark.driver.extraJavaOptions": f"-Ddb.password={secret}", "spark.driver.memory": memory}

    began, rotated = with_spark(conf("s3cr3t-one")), with_spark(conf("s3cr3t-two"))
    other = with_spark(conf("s3cr3t-two") | {"spark.a": "1"})

    assert without_secrets(dump(began), None) == dump_redacted(began)
    assert "s3cr3t" not in json.dumps(dump_redacted(began))
    for stored in (dump_redacted(began), dump(began)):  # the second is as the first release stored it
        assert changes_since(stored, rotated).firm == []
        assert "was '1g', is '2g'" in changes_since(stored, with_spark(conf("s3cr3t-two", "2g"))).firm[0]
        assert "s3cr3t" not in changes_since(stored, other).firm[0]


def test_a_plug_in_models_secret_is_found_in_a_stored_config():
    config = replace(with_spark({}), model=Shop(token="s3cr3t-one"))

    assert without_secrets(dump(config), config) == dump_redacted(config) != dump(config)


def test_an_unforeseen_error_is_printed_without_secrets(assay, project, monkeypatch):
    def fail(*_, **__):
        raise KeyError("http://assay:" + "s3cr3t".upper() + "@host")

    monkeypatch.setattr("assay.workflow.pipeline.run_pipeline", fail)
    finished = assay("run", project())

    assert (finished.status, "KeyError" in finished.err, "S3CR3T" in finished.err) == (1, True, False)


def test_copies_of_rows_have_the_logs_readers_and_the_policy_has_any(assay):
    def modes(*names):
        return {stat.S_IMODE((run / name).stat().st_mode) for name in names}

    earlier_umask = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # pytest's own folders admit nobody
        log, config, run = Path(folder, "log.parquet"), Path(folder, "job.json"), Path(folder, "run")
        pq.write_table(bandit_log(400), log)
        config.write_text(json.dumps({"input_table_spec": spec_for("log.parquet", ["x"]), **QUICK}))
        found = []
        for of_folder, of_log in ((0o755, 0o644), (0o755, 0o640), (0o700, 0o644)):
            Path(folder).chmod(of_folder)
            log.chmod(of_log)
            assay("run", config, "--out", run, "--resume")
            found.append(modes(*COPIES))
        assay("run", config, "--out", run, "--reset")
        found += [modes(*COPIES), modes("default_model.torchscript")]
    os.umask(earlier_umask)

    assert found == [{0o644}, {0o640}, {0o600}, {0o600}, {0o644}]
