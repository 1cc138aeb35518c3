import json
import os
import shutil

import pytest

from assay.core.errors import ConfigError, DataError
from assay.core.results.output import RLTrainingOutput
from assay.registry.registry import Registry
from tests.registry.outputs import UNCHECKED, finished_run, judged, served


@pytest.fixture
def registry(tmp_path):
    """Runs a, b and c went live in turn, as versions 1 to 3."""
    registry = Registry(tmp_path / "registry", "offers")
    for name in "abc":
        registry.promote(registry.add(finished_run(tmp_path, name)))
    return registry


def statuses(registry):
    return [registry.journal().status(number) for number in registry.numbers()]


def damage(path):
    path.chmod(0o644)
    path.write_text("damaged")


def test_a_version_holds_its_files_verdict_and_lineage_without_its_run(registry, tmp_path):
    shutil.rmtree(tmp_path / "run-c")
    version = registry.live()
    assert (version.version, version.parent, version.workflow_id) == (3, 2, "c")
    assert [check.name for check in version.checks] == ["NoValidation"]
    assert (version.value.lower, version.lift.value) == (1.25, 0.5)
    assert {"critic.torchscript", "report.html", "training/best.pt", "result.json"} < set(version.checksums)
    assert version.damaged_files() == []
    result = RLTrainingOutput.load(version.folder / "result.json")
    assert result.output_paths["default_model"] == str(version.policy_path)


def test_a_versions_files_are_read_only(registry):
    files = [path for path in registry.live().folder.rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o222 for path in files} == {0}


def test_a_registry_can_move(registry, tmp_path):
    (tmp_path / "registry").rename(tmp_path / "moved")
    moved = Registry(tmp_path / "moved", "offers")
    assert served(moved) == "c"
    assert moved.rollback() == 2


def test_adding_a_run_twice_makes_one_version_unless_its_policy_changed(registry, tmp_path):
    output = finished_run(tmp_path, "d")
    assert [registry.add(output), registry.add(output)] == [4, 4]
    (output.run_folder / "default_model.torchscript").write_text("trained for longer")
    assert registry.add(judged(output, UNCHECKED)) == 5


def test_each_rollback_goes_further_back(registry):
    assert [registry.rollback(), registry.rollback()] == [2, 1]
    assert served(registry) == "a"
    assert statuses(registry) == ["live", "rolled_back", "rolled_back"]
    with pytest.raises(ConfigError, match="No version that was live before version 1"):
        registry.rollback()


def test_a_rollback_never_returns_to_a_version_that_was_rolled_back(registry, tmp_path):
    registry.rollback()
    registry.promote(registry.add(finished_run(tmp_path, "d")))
    with pytest.raises(ConfigError, match="live before version 4: 1, 2"):
        registry.rollback(3)
    assert registry.rollback() == 2


def test_only_a_named_promotion_brings_a_version_back(registry):
    registry.rollback(1)
    with pytest.raises(ConfigError, match="To bring version 3 back, name it"):
        registry.promote()
    registry.promote(3)
    assert statuses(registry) == ["replaced", "rolled_back", "live"]


def test_the_log_says_who_changed_what_and_why(registry):
    registry.rollback(reason="complaints")
    change = registry.journal().changes[-1]
    assert (change.action, change.version, change.reason) == ("rolled_back_to", 2, "complaints")
    assert "@" in change.who


def test_a_link_that_was_moved_by_hand_is_believed_and_logged(registry, tmp_path):
    registry.live_path.unlink()
    registry.live_path.symlink_to("versions/2")
    registry.add(finished_run(tmp_path, "d"))
    assert statuses(registry) == ["replaced", "live", "rolled_back", "held"]
    logged = json.loads((registry.folder / "log.json").read_text())["changes"][-2]
    assert (logged["who"], logged["action"]) == ("unknown", "rolled_back_to")


def lose(path):
    path.unlink()


def copy_in_place_of_the_link(path):
    target = path.resolve()
    path.unlink()
    shutil.copytree(target, path)


def text_in_place_of_the_link(path):
    path.unlink()
    path.write_text("versions/3")


def link_to_another_registry(path):
    path.unlink()
    path.symlink_to("/elsewhere/versions/3")


@pytest.mark.parametrize(
    "spoil", [lose, copy_in_place_of_the_link, text_in_place_of_the_link, link_to_another_registry]
)
@pytest.mark.parametrize(("mend", "live"), [(lambda registry: registry.promote(3), "c"), (Registry.rollback, "b")])
def test_a_lost_link_is_not_an_empty_registry_and_can_be_made_again(registry, tmp_path, spoil, mend, live):
    spoil(registry.live_path)
    for work in (registry.live, registry.promote, lambda: registry.add(finished_run(tmp_path, "d"))):
        with pytest.raises(DataError, match="`assay models promote CONFIG 3`"):
            work()
    mend(registry)
    assert served(registry) == live
    stood_in_the_way = spoil in (copy_in_place_of_the_link, text_in_place_of_the_link)
    assert len(list(registry.folder.glob("live.*"))) == stood_in_the_way


def test_nor_is_a_link_that_was_lost_with_the_log(registry):
    registry.live_path.unlink()
    (registry.folder / "log.json").unlink()
    with pytest.raises(DataError, match="The log is lost too"):
        registry.live()
    registry.promote(2)
    assert statuses(registry) == ["replaced", "live", "rolled_back"]


def test_nor_is_a_live_version_that_is_gone(registry):
    shutil.rmtree(registry.live().folder)
    with pytest.raises(DataError, match="go back with `assay models rollback`"):
        registry.live()
    assert registry.rollback() == 2


@pytest.mark.parametrize(
    "spoil", [lose, damage, lambda path: path.write_text('{"format_version": 1, "changes": [{}]}')]
)
def test_a_rollback_goes_past_a_damaged_log_and_what_was_withdrawn_stays_so(registry, spoil):
    registry.rollback()
    spoil(registry.folder / "log.json")
    assert statuses(registry) == ["replaced", "live", "rolled_back"]
    assert registry.rollback() == 1
    assert statuses(registry) == ["live", "rolled_back", "rolled_back"]


@pytest.mark.parametrize("file", ["version.json", "default_model.torchscript"])
def test_a_rollback_goes_past_a_damaged_version(registry, file):
    damage(registry.version(2).folder / file)
    assert (registry.rollback(), served(registry)) == (1, "a")


def test_a_file_that_is_not_the_one_that_was_judged_is_not_stored(registry, tmp_path):
    output = finished_run(tmp_path, "d")
    (output.run_folder / "critic.torchscript").write_text("")
    with pytest.raises(DataError, match="not the file that was judged"):
        registry.add(output)
    assert registry.numbers() == [1, 2, 3]


def test_a_version_is_no_more_readable_than_other_new_files(registry, tmp_path):
    umask = os.umask(0o077)
    try:
        version = registry.version(registry.add(finished_run(tmp_path, "d")))
    finally:
        os.umask(umask)
    assert version.policy_path.stat().st_mode & 0o777 == 0o400


def test_retention_spares_other_peoples_files_and_what_was_rolled_back(registry, tmp_path):
    registry.rollback()
    for name in "def":
        registry.promote(registry.add(finished_run(tmp_path, name)))
    theirs = [registry.version(1).folder / "training/notes.txt", registry.folder / ".partial-notes"]
    for path in theirs:
        path.touch()
    registry.prune(keep=1)
    assert registry.numbers() == [1, 3, 5, 6]
    assert all(path.exists() for path in theirs)


@pytest.mark.parametrize("spoil", [damage, lambda path: path.unlink()])
@pytest.mark.parametrize("switch", [Registry.promote, Registry.rollback])
def test_a_version_whose_checksum_fails_never_goes_live(registry, spoil, switch):
    spoil(registry.version(2).folder / "critic.torchscript")
    with pytest.raises(DataError, match=r"checksum fails for critic\.torchscript"):
        switch(registry, 2)
    assert served(registry) == "c"


def test_a_rollback_works_when_the_live_version_is_unreadable(registry):
    damage(registry.live().folder / "version.json")
    assert registry.rollback() == 2


def test_retention_spares_the_live_version_and_the_one_before_it(registry, tmp_path):
    for name in "def":
        registry.add(finished_run(tmp_path, name))
    registry.prune(keep=1)
    assert registry.numbers() == [2, 3, 6]
    assert registry.journal().versions("removed") == [1, 4, 5]
    assert registry.rollback() == 2


def test_a_number_is_never_used_again(registry, tmp_path):
    registry.rollback()
    shutil.rmtree(registry.version(3).folder)
    assert registry.add(finished_run(tmp_path, "d")) == 4


@pytest.mark.parametrize("name", ["..", ".", "../other", "/etc", "a/b", "a\\b", "", ".hidden", "a\n", "a\0", "x" * 300])
def test_a_name_cannot_leave_the_registrys_folder(tmp_path, name):
    with pytest.raises(ConfigError, match="can't name a model"):
        Registry(tmp_path, name)


def test_looking_at_an_empty_registry_creates_nothing(tmp_path):
    registry = Registry(tmp_path / "registry", "offers")
    assert (registry.live(), registry.versions()) == (None, [])
    for change in (registry.promote, registry.rollback):
        with pytest.raises(ConfigError):
            change()
    assert not list(tmp_path.iterdir())


def test_a_newer_format_is_refused(registry):
    (registry.folder / "log.json").write_text('{"format_version": 99}')
    with pytest.raises(DataError, match="Upgrade Assay"):
        registry.rollback()


def test_a_retirement_leaves_none_live_and_is_no_lost_link(registry, tmp_path):
    registry.retire("complaints")
    registry.retire("again")
    assert (registry.live(), os.path.lexists(registry.live_path)) == (None, False)
    assert statuses(registry) == ["replaced", "replaced", "retired"]
    change = registry.journal().changes[-1]
    assert (change.action, change.version, change.reason) == ("retired", 3, "complaints")
    for change in (registry.rollback, registry.promote):
        with pytest.raises(ConfigError):
            change()

    registry.promote(registry.add(finished_run(tmp_path, "d")))
    assert (registry.live().parent, registry.rollback_target()) == (None, None)
    registry.prune(keep=1)
    assert statuses(registry) == ["retired", "live"]
    registry.live_path.unlink()
    with pytest.raises(DataError, match="promote CONFIG 4"):
        registry.live()


@pytest.mark.parametrize("lost", [["live"], ["log.json"], ["live", "log.json"], ["versions/3/version.json"]])
def test_a_damaged_registry_can_be_switched_off_and_on(registry, lost):
    for name in lost:
        lose(registry.folder / name)
    registry.retire()
    assert (registry.live(), registry.journal().status(3)) == (None, "retired")
    registry.promote(2)
    assert served(registry) == "b"


def test_a_retirement_that_was_killed_halfway_did_not_happen(registry):
    registry.retire()
    registry.live_path.symlink_to("versions/3")
    assert (registry.live_number(), statuses(registry)[-1]) == (3, "live")
    registry.retire()
    assert registry.live() is None
