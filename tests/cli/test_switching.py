import json
import shutil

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


def test_a_mirror_that_lacks_the_version_gets_a_copy(registries, assay, tmp_path):
    registries[1].prune(1)
    assert assay("models", "rollback", tmp_path / "config.json", 1).status == 0
    assert list(map(served, registries)) == ["a", "a"]
    assert registries[1].live().damaged_files() == []


@pytest.mark.parametrize(("absent", "arguments"), [("mirror", []), ("mirror", [2]), ("first", [])])
def test_a_rollback_that_misses_a_registry_exits_1_and_a_retry_finishes_it(
    registries, assay, tmp_path, absent, arguments
):
    command = ("models", "rollback", tmp_path / "config.json", *arguments)
    (tmp_path / absent).rename(tmp_path / "unmounted")
    for _ in range(2):
        finished = assay(*command)
        assert (finished.status, served(registries[absent == "first"])) == (1, "b")
        assert f"{tmp_path / absent}/policy is unchanged" in finished.err
    (tmp_path / "unmounted").rename(tmp_path / absent)
    assert (assay(*command).status, list(map(served, registries))) == (0, ["b", "b"])
    assert (assay(*command[:3]).status, list(map(served, registries))) == (0, ["a", "a"])


def test_a_mirror_that_is_gone_does_not_stop_a_further_rollback_that_names_its_version(registries, assay, tmp_path):
    shutil.rmtree(tmp_path / "mirror")
    assert [assay("models", "rollback", tmp_path / "config.json", *named).status for named in ([], [1])] == [1, 1]
    assert served(registries[0]) == "a"
    assert assay("models", "promote", tmp_path / "config.json", 1).status == 0
    assert served(registries[1]) == "a"


def test_a_damaged_live_version_can_be_rolled_back_in_every_registry(registries, assay, tmp_path):
    for registry in registries:
        (registry.live_path / "version.json").unlink()
    finished = assay("models", "rollback", tmp_path / "config.json", "--json")
    assert (finished.status, finished.json["live"], finished.json["unreadable"]) == (0, 2, [3])
    assert (list(map(served, registries)), registries[1].journal().status(4)) == (["b", "b"], "rolled_back")


def test_a_version_that_was_live_twice_stays_withdrawn(registries):
    registry = registries[0]
    registry.promote(2)
    assert registry.rollback() == 3
    assert registry.journal().status(2) == "rolled_back"
    assert registry.rollback() == 1
