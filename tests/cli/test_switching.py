import json
import shutil
from dataclasses import replace

import pytest

from assay.publishers import FileSystemPublisher
from assay.publishers.publish import publish_all
from assay.publishers.switching import catch_up, promote, withdraw
from tests.registry.outputs import finished_run, publish, served, verdict_against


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


def test_with_the_first_registry_away_a_refusal_is_the_mirrors(registries, assay, tmp_path):
    assay("models", "retire", tmp_path / "config.json")
    assay("models", "promote", tmp_path / "config.json", 3)
    shutil.rmtree(tmp_path / "first")
    assert "No version that was live before version 4" in assay("models", "rollback", tmp_path / "config.json").err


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


@pytest.fixture
def publishers(registries):
    return [FileSystemPublisher(path=str(registry.folder.parent)) for registry in registries]


def live_runs(registries):
    return [registry.live() and served(registry) for registry in registries]


@pytest.mark.parametrize(
    ("absent", "command", "live"),
    [
        ("mirror", ["retire"], None),
        ("mirror", ["rollback"], "b"),
        ("first", ["retire"], None),
        ("first", ["rollback"], "b"),
    ],
)
def test_one_that_was_away_catches_up_at_the_next_command(registries, assay, tmp_path, absent, command, live):
    (tmp_path / absent).rename(tmp_path / "unmounted")
    assert assay("models", command[0], tmp_path / "config.json", *command[1:]).status == 1
    assert not (tmp_path / absent).exists()
    (tmp_path / "unmounted").rename(tmp_path / absent)
    assert assay("models", "list", tmp_path / "config.json").status == 0
    assert live_runs(registries) == [live, live]


def test_a_mirror_whose_disk_was_not_mounted_at_a_promotion_catches_up_too(registries, publishers, assay, tmp_path):
    promote(publishers[:1], 1, "")
    assay("models", "log", tmp_path / "config.json")
    assert live_runs(registries) == ["a", "a"]


def test_a_withdrawal_goes_back_as_far_as_it_can_and_may_be_repeated(registries, publishers):
    for version, live in [(3, "b"), (3, "b"), (2, "a"), (1, None), (1, None)]:
        assert not withdraw(publishers, version, "harm").missed
        assert live_runs(registries) == [live, live]


def test_a_mirror_learns_of_a_withdrawal_although_a_new_version_has_come_since(registries, publishers, tmp_path):
    withdraw(publishers[:1], 3, "harm")
    publish_all(publishers[:1], None, finished_run(tmp_path, "d", verdict_against("b")))
    assert catch_up(publishers) == []
    assert (live_runs(registries), registries[1].journal().status(4)) == (["d", "d"], "rolled_back")


def test_catching_up_undoes_no_withdrawal_in_a_mirror_alone(registries, publishers):
    registries[1].rollback()
    [warning] = catch_up(publishers)
    assert "withdrawn there alone" in warning
    assert live_runs(registries) == ["c", "b"]


@pytest.mark.parametrize(("asks", "meanwhile"), [(0, ["c", "c"]), (1, ["d", "c"])])
def test_approval_holds_a_registry_and_those_that_follow_it(registries, publishers, tmp_path, asks, meanwhile):
    publishers[asks] = replace(publishers[asks], require_approval=True)
    publish_all(publishers, None, finished_run(tmp_path, "d", verdict_against("c")))
    assert (catch_up(publishers), live_runs(registries)) == ([], meanwhile)
    promote(publishers, None, "approved")
    assert (catch_up(publishers), live_runs(registries)) == ([], ["d", "d"])


def test_a_run_that_was_judged_before_a_retirement_does_not_switch_it_back_on(registries, publishers, assay, tmp_path):
    assert "no version is live" in assay("models", "retire", tmp_path / "config.json").out
    result = publish_all(publishers, None, finished_run(tmp_path, "d", verdict_against("c")))
    assert "retired after its verdict" in result.publications[0].detail
    assert live_runs(registries) == [None, None]
