"""One config for several logs, and an earlier release's features and verdicts, publish nothing wrong."""

import json
import re
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from assay import query_and_train, run_publisher, run_validator
from assay.core.errors import ConfigError
from assay.core.results.publishing import Publication, PublishingResult
from assay.core.results.validation import Check, ValidationResult
from assay.registry.registry import Registry
from assay.workflow.run_folder.folder import discard
from tests.folders import holding, plant
from tests.logs import bandit_log, spec_for

QUICK = {
    "model": {"ContextualBandit": {"eval_parameters": {"calc_cpe_in_training": False}}},
    "num_epochs": 1,
    "trainer_options": {"updates_per_epoch": 5},
    "validator": "NoValidation",
}
ADDRESSES = [f"user{number}@shop.example" for number in range(20)]


@pytest.mark.parametrize(
    ("key", "stated", "first", "newer", "other"),
    [
        ("table_name", None, "de-1.parquet", "de-2.parquet", "fr-1.parquet"),
        ("row_filter", "colour = 'red'", "colour = 'red'", "colour = 'red' AND x > -2", "colour = 'green'"),
    ],
)
def test_one_config_is_another_job_where_set_gives_it_another_log(
    assay, project, tmp_path, key, stated, first, newer, other
):
    for seed, name in enumerate(("de-1", "de-2", "fr-1")):
        pq.write_table(bandit_log(400, seed + 1), tmp_path / f"{name}.parquet")
    keys = QUICK | {"publisher": "FileSystemPublisher"}
    config = project(bandit_log(400), {"row_filter": stated}, **keys)

    def reading(value):
        return f"--set=input_table_spec.{key}={value}"

    assert assay("run", config, reading(first), "--out", tmp_path / "first").status == 0
    refused = assay("run", config, reading(other), "--out", tmp_path / "other")

    assert (refused.status, f"another {key} from --set" in refused.err) == (2, True)
    assert Registry(tmp_path / "registry", "policy").numbers() == [1]
    assert assay("check", config, reading(newer)).status == 0
    for advice in ("name=fr", "job=" + re.search(r"job: (\S+)", refused.err)[1]):
        assert assay("check", config, reading(other), f"--set=publisher.FileSystemPublisher.{advice}").status == 0
    assert assay("check", project(bandit_log(400), {key: other}, **keys)).status == 0, "an edit is the same job"


@pytest.fixture(scope="module")
def with_addresses(tmp_path_factory):
    """Its features store them, as the first release's did by default."""
    table = spec_for(bandit_log(400).append_column("contact", [ADDRESSES * 20]), ["x", "contact"])
    model = {"ContextualBandit": {"preprocessing_options": {"feature_overrides": {"contact": "ENUM"}}}}
    return table, model, query_and_train(table, **QUICK | {"model": model}, out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("argument", ["setup_data", "saved_setup_data", "normalization_data_map"])
def test_features_that_are_reused_bring_no_addresses_along(with_addresses, tmp_path, argument):
    table, _, earlier = with_addresses
    assert holding("@shop.example", earlier.run_folder) != []
    given = earlier.setup_data.normalization_data_map if argument == "normalization_data_map" else earlier.setup_data
    publisher = {"FileSystemPublisher": {"path": tmp_path / "registry"}}

    output = query_and_train(table, **QUICK, **{argument: given}, publisher=publisher, out=tmp_path / "run")

    assert output.publishing_result.success
    assert holding("@shop.example", tmp_path / "registry") == []
    features = [each.setup_data.normalization_data_map["state"].features for each in (earlier, output)]
    assert (features[0]["x"], features[1]["contact"].categories) == (features[1]["x"], [])


def test_a_policy_that_holds_addresses_is_published_only_if_its_model_declares_them(with_addresses, tmp_path):
    _, model, earlier = with_addresses
    publisher, output = {"FileSystemPublisher": {"path": tmp_path}}, replace(earlier, publishing_result=None)

    with pytest.raises(ConfigError, match=r"'contact' that look like personal data.*feature_overrides"):
        run_publisher(publisher, "ContextualBandit", output)

    assert list(tmp_path.iterdir()) == []
    assert run_publisher(publisher, model, output).publishing_result.success


@pytest.mark.parametrize(("publisher", "stays"), [("NoPublishing", False), ("FileSystemPublisher", True)])
def test_a_new_refusal_keeps_only_what_was_really_published_on_record(tmp_path, publisher, stays):
    output = query_and_train(spec_for(bandit_log(400, noise_only=True), ["x"]), **QUICK, out=tmp_path)
    passed = ValidationResult(True, [Check("Guardrail", True, "It holds.")])
    published = PublishingResult(True, [Publication(publisher, True, "Done.")])

    judged = run_validator(None, replace(output, validation_result=passed, publishing_result=published))

    assert not judged.validation_result.should_publish
    assert bool(json.loads((tmp_path / "result.json").read_text())["publishing_result"]) == stays


def test_discarding_a_run_spares_a_users_copy_of_the_one_that_it_replaced(tmp_path):
    query_and_train(spec_for(bandit_log(400), ["x"]), **QUICK, out=tmp_path)
    plant(tmp_path, ".replaced-run.bak/notes.txt")
    discard(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == [".replaced-run.bak", "notes.txt"]
