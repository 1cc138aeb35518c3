"""Real processes, killed and side by side: a reader always finds one whole model, and no version is lost or doubled."""

import itertools
import os
import shutil
import signal
import sys
from functools import partial

from assay.publishers import FileSystemPublisher
from tests.registry.outputs import finished_run, publish, served, verdict_against
from tests.victims import PROCESSES

CHANGES_TO_THE_DISK = {"os.rename", "os.symlink", "os.chmod", "os.rmdir", "shutil.copyfile", "shutil.rmtree"}


def start(work, *arguments):
    """Not by forking this process, in which another test may have run Ray."""
    process = PROCESSES.Process(target=work, args=arguments)
    process.start()
    return process


def die_at(step, work):
    changes = itertools.count()

    def watch(event, _):
        if event in CHANGES_TO_THE_DISK and next(changes) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    work()


def roll_back(publisher):
    publisher.registry.rollback()


def killed_at(step, work):
    """Do `work` in a process that is killed just before its change to the disk number `step`, if it makes so many."""
    process = start(die_at, step, work)
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def each_kill(registry, tmp_path, work):
    """Yield after a kill at each step of `work`, each time from the registry as it is now."""
    shutil.copytree(registry.folder, tmp_path / "before", symlinks=True)
    for step in itertools.count():
        shutil.rmtree(registry.folder)
        shutil.copytree(tmp_path / "before", registry.folder, symlinks=True)
        if not killed_at(step, work):
            return
        assert registry.live().workflow_id == served(registry)
        assert not any(version.damaged_files() for version in registry.versions())
        yield


def test_a_kill_at_any_step_of_publishing_leaves_a_whole_model_and_a_retry_finishes(tmp_path):
    publisher = FileSystemPublisher(path=str(tmp_path / "registry"), keep=2)
    registry = publisher.registry
    for name in "ab":
        publish(publisher, finished_run(tmp_path, name))
    output = finished_run(tmp_path, "c", verdict_against("b"))

    seen = set()
    for _ in each_kill(registry, tmp_path, partial(publish, publisher, output)):
        seen.add((*registry.numbers(), served(registry)))
        assert publish(publisher, output).version == 3
        assert (registry.numbers(), served(registry)) == ([2, 3], "c")
        assert registry.journal().versions("published") == registry.journal().succession() == [1, 2, 3]
        assert not list(registry.folder.rglob(".partial-*"))
    assert seen == {(1, 2, "b"), (1, 2, 3, "b"), (1, 2, 3, "c"), (2, 3, "c")}


def test_a_rollback_that_was_killed_either_holds_or_never_happened(tmp_path):
    publisher = FileSystemPublisher(path=str(tmp_path / "registry"))
    registry = publisher.registry
    for name in "ab":
        publish(publisher, finished_run(tmp_path, name))
    kills = each_kill(registry, tmp_path, partial(roll_back, publisher))
    seen = {(served(registry), registry.journal().status(2)) for _ in kills}
    assert seen == {("b", "live"), ("a", "rolled_back")}


def test_publishers_side_by_side_lose_and_double_nothing(tmp_path):
    publisher = FileSystemPublisher(path=str(tmp_path / "registry"))
    registry = publisher.registry
    publish(publisher, finished_run(tmp_path, "a"))
    outputs = [finished_run(tmp_path, name) for name in "bcde"]

    processes = [start(publish, publisher, output) for output in outputs * 2]
    while any(process.is_alive() for process in processes):
        folder = registry.live_path.resolve()
        assert (folder / "default_model.torchscript").read_text() == (folder / "critic.torchscript").read_text()

    assert [process.exitcode for process in processes] == [0] * 8
    assert sorted(version.workflow_id for version in registry.versions()) == list("abcde")
    assert registry.journal().succession() == [1, 2, 3, 4, 5]


def test_of_candidates_that_beat_the_same_version_only_one_goes_live(tmp_path):
    publisher = FileSystemPublisher(path=str(tmp_path / "registry"))
    publish(publisher, finished_run(tmp_path, "a"))
    for process in [start(publish, publisher, finished_run(tmp_path, name, verdict_against("a"))) for name in "bcd"]:
        process.join()
    journal = publisher.registry.journal()
    assert [journal.status(number) for number in (1, 2, 3, 4)] == ["replaced", "live", "held", "held"]
