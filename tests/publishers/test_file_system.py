import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from assay.core.config.base import parse
from assay.core.errors import ConfigError
from assay.publishers import FileSystemPublisher
from assay.publishers.union import AnyPublisher
from tests.registry.outputs import UNCHECKED, finished_run, judged, publish, served, stored_config, verdict_against


@pytest.fixture
def publisher(tmp_path):
    """Run a is live as version 1."""
    publisher = FileSystemPublisher(path=str(tmp_path / "registry"), name="offers")
    publish(publisher, finished_run(tmp_path, "a", verdict_against(None)))
    return publisher


def test_a_policy_that_beat_the_live_version_replaces_it(publisher, tmp_path):
    publication = publish(publisher, finished_run(tmp_path, "b", verdict_against("a")))
    assert (publication.success, publication.version) == (True, 2)
    assert str(tmp_path / "registry/offers/live/default_model.torchscript") in publication.detail
    assert served(publisher.registry) == "b"


def test_a_policy_is_held_where_the_live_version_changed_after_its_verdict(publisher, tmp_path):
    publish(publisher, finished_run(tmp_path, "b", verdict_against("a")))
    publication = publish(publisher, finished_run(tmp_path, "c", verdict_against("a")))
    assert "did not compare it with version 2" in publication.detail
    assert (publisher.registry.numbers(), served(publisher.registry)) == ([1, 2, 3], "b")


def test_a_held_policy_that_a_looser_verdict_releases_is_stored_with_that_verdict(publisher, tmp_path):
    output = finished_run(tmp_path, "b", verdict_against(None))
    assert [publish(publisher, output).version for _ in range(2)] == [2, 2]
    assert publish(publisher, judged(output, UNCHECKED)).version == 3
    assert [check.name for check in publisher.registry.live().checks] == ["NoValidation"]


def test_another_job_is_refused_when_it_publishes_too(publisher, tmp_path):
    output = finished_run(tmp_path, "b")
    (output.run_folder / "config.yaml").write_text(json.dumps(stored_config("/logs/fr.parquet")))
    with pytest.raises(ConfigError, match="belongs to another job"):
        publish(replace(publisher, job=str(tmp_path / "fr.yaml")), output)
    assert publisher.registry.numbers() == [1]


def test_approval_holds_a_version_until_a_person_promotes_it(publisher, tmp_path):
    output = finished_run(tmp_path, "b", verdict_against("a"))
    assert "waits for approval" in publish(replace(publisher, require_approval=True), output).detail
    assert served(publisher.registry) == "a"
    publisher.registry.promote()
    assert served(publisher.registry) == "b"


def test_publishing_again_does_not_bring_back_a_version_that_was_rolled_back(publisher, tmp_path):
    output = finished_run(tmp_path, "b", verdict_against("a"))
    publish(publisher, output)
    publisher.registry.rollback()
    assert "has been rolled back" in publish(publisher, output).detail
    assert (publisher.registry.numbers(), served(publisher.registry)) == ([1, 2], "a")


def test_nor_does_running_its_config_again_on_the_same_rows(publisher, tmp_path):
    def run(name, fingerprint):
        output = finished_run(tmp_path, name, setup_data=SimpleNamespace(log=SimpleNamespace(fingerprint=fingerprint)))
        (output.run_folder / "config.yaml").write_text(json.dumps(stored_config("/logs/offers.parquet")))
        return publish(publisher, output)

    run("b", "monday")
    publisher.registry.rollback()
    assert "config and data of version 2" in run("c", "monday").detail
    assert served(publisher.registry) == "a"
    run("d", "tuesday")
    assert served(publisher.registry) == "d"


def test_a_version_that_retention_removed_is_not_published_again(publisher, tmp_path):
    keeping = replace(publisher, keep=1)
    outputs = [finished_run(tmp_path, name) for name in "bcd"]
    for output in [*outputs, outputs[0]]:
        publication = publish(keeping, output)
    assert "has been removed" in publication.detail
    assert publisher.registry.numbers() == [3, 4]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "../up"}, "FileSystemPublisher.name: '../up' can't name"),
        ({"path": "s3://bucket"}, "must be a folder"),
    ],
)
def test_a_config_that_points_elsewhere_is_refused(fields, message):
    with pytest.raises(ConfigError, match=message):
        parse(AnyPublisher, {"FileSystemPublisher": fields})
