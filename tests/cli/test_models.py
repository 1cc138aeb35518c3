import json
from dataclasses import replace

import pytest

from assay.cli.main import main
from assay.core.results.evaluation import Interval
from assay.publishers import FileSystemPublisher
from tests.registry.outputs import finished_run, publish


@pytest.fixture
def models(tmp_path, capsys):
    """Runs `assay models COMMAND` on a config with two versions, and returns its exit status and output."""
    config = tmp_path / "config.yaml"
    config.write_text("model: not even valid\npublisher: {FileSystemPublisher: {path: registry, name: offers}}")
    for name in "ab":
        publish(FileSystemPublisher(path=str(tmp_path / "registry"), name="offers"), finished_run(tmp_path, name))

    def models(command, *arguments):
        status = main(["models", command, str(config), *arguments])
        printed = capsys.readouterr()
        return status, printed.err if status else printed.out

    return models


def test_list_names_the_live_version(models):
    document = json.loads(models("list", "--json")[1])
    assert document["live"] == 2
    assert [(entry["version"], entry["status"]) for entry in document["versions"]] == [(1, "replaced"), (2, "live")]
    assert "1.5 (1.25 to 1.75)" in models("list")[1]


def test_a_version_that_beat_a_baseline_shows_that_lift(models, tmp_path):
    assert "baseline" not in models("list")[1] + models("show")[1]
    run = finished_run(tmp_path, "c")
    run = replace(run, evaluation=replace(run.evaluation, lifts={"baseline": Interval(3.5, 3.25, 3.75)}))
    publish(FileSystemPublisher(path=str(tmp_path / "registry"), name="offers"), run)

    for command in ("list", "show"):
        printed = models(command)[1]
        assert "Lift over its baseline" in printed and "3.5 (3.25 to 3.75)" in printed


def test_an_empty_registry_lists_nothing(models):
    elsewhere = ("--set", "publisher.FileSystemPublisher.name=other")
    document = json.loads(models("list", "--json", *elsewhere)[1])
    assert (document["live"], document["versions"]) == (None, [])
    assert models("show", *elsewhere)[0] == 2


def test_rollback_and_promote_are_logged_with_their_reasons(models):
    assert models("rollback", "--reason", "[red]complaints") == (
        0,
        "Version 1 of offers is now live, in place of version 2.\n",
    )
    assert json.loads(models("promote", "2", "--json")[1])["live"] == 2
    assert "live already" in models("promote", "2")[1]
    *_, rollback, promotion = models("log")[1].splitlines()
    assert "rolled back to version 1  [red]complaints" in rollback
    assert promotion.endswith("promoted version 2")


def test_show_gives_the_verdict_and_checks_the_files(models, tmp_path):
    assert "NoValidation: Nothing was checked." in models("show")[1]
    (tmp_path / "registry/offers/versions/1/report.html").unlink()
    assert json.loads(models("show", "1", "--json")[1])["damaged"] == ["report.html"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("promote", "7"), "no version 7. Its versions: 1, 2."),
        (("rollback", "2"), "live before version 2: 1."),
        (("list", "--set", "publisher=NoPublishing"), "publishes to no registry"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(models, arguments, message):
    status, printed = models(*arguments)
    assert status == 2
    assert message in printed


def test_set_json_and_reason_reach_the_commands_that_change_a_registry(models):
    elsewhere = ("--set", "publisher.FileSystemPublisher.name=other")
    assert [models(command, *elsewhere)[0] for command in ("rollback", "promote")] == [2, 2]
    assert json.loads(models("log", "--json", *elsewhere)[1])["changes"] == []
    assert json.loads(models("rollback", "--json")[1])["live"] == 1
    models("promote", "2", "--reason", "a false alarm")
    assert json.loads(models("log", "--json")[1])["changes"][-1]["reason"] == "a false alarm"
