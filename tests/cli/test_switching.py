import json

import pytest

from assay.publishers import FileSystemPublisher
from tests.registry.outputs import finished_run, publish, served


@pytest.fixture
def registries(tmp_path):
    """Runs a, b and c are in both. The mirror had another before them, so its numbers differ."""
    publishers = [FileSystemPublisher(path=str(tmp_path / path)) for path in ("first", "mirror")]
    publish(publishers[1], finished_run(tmp_path, "older"))
    for name in "abc":
        output = finished_run(tmp_path, name)
        for publisher in publishers:
            publish(publisher, output)
    config = {"publisher": [{"FileSystemPublisher": {"path": path}} for path in ("first", "mirror")]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return [publisher.registry for publisher in publishers]


def test_a_mirror_follows_a_rollback_and_a_promotion(registries, assay, tmp_path):
    assay("models", "rollback", tmp_path / "config.json")
    assert list(map(served, registries)) == ["b", "b"]
    assert registries[1].journal().status(4) == "rolled_back"
    assay("models", "promote", tmp_path / "config.json", 1)
    assert list(map(served, registries)) == ["a", "a"]


def test_a_mirror_that_lacks_the_version_is_named_and_the_rollback_stands(registries, assay, tmp_path):
    registries[1].prune(1)
    finished = assay("models", "rollback", tmp_path / "config.json", 1)
    assert (finished.status, list(map(served, registries))) == (0, ["a", "c"])
    assert "is unchanged" in finished.err


def test_a_damaged_live_version_can_be_rolled_back(registries, assay, tmp_path):
    (registries[0].live_path / "version.json").unlink()
    finished = assay("models", "rollback", tmp_path / "config.json", "--json")
    assert (finished.status, finished.json["live"], served(registries[0])) == (0, 2, "b")
    assert "Version 3 is left out" in finished.err


def test_a_version_that_was_live_twice_stays_withdrawn(registries):
    registry = registries[0]
    registry.promote(2)
    assert registry.rollback() == 3
    assert registry.journal().status(2) == "rolled_back"
    assert registry.rollback() == 1
