"""What a system can't do is refused in a sentence. Windows is only pretended here."""

import errno
import fcntl
import os
from types import SimpleNamespace

import pytest

from assay import Decider
from assay.core.errors import ConfigError
from assay.core.files.access import OWNER_ONLY, mode_for_copy
from assay.core.system import support
from assay.registry.registry import Registry
from assay.server.log_writer import LogWriter
from tests.logs import bandit_log


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(support, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.delattr(os, "getegid")


def fail_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize(
    ("command", "setting", "feature"),
    [
        ("run", "tuning={num_samples: 2}", "A sweep"),
        ("run", "trainer_options.devices=2", "several processes"),
        ("run", "input_table_spec.engine=Spark", "Spark"),
        ("run", "publisher={FileSystemPublisher: {path: registry}}", "registry"),
        ("serve", "seed=0", "assay serve"),
    ],
)
def test_windows_is_told_what_it_cannot_run(windows, assay, project, tmp_path, monkeypatch, command, setting, feature):
    monkeypatch.chdir(tmp_path)
    finished = assay(command, project(bandit_log(300)), "--set", setting, "--set", "resource_options.cpu=2")
    assert finished.status == 2
    assert feature in finished.err and "doesn't work on Windows" in finished.err
    assert not list(tmp_path.rglob("*.pt"))


def test_on_windows_a_decider_is_refused_and_a_copy_of_rows_needs_no_groups(windows, tmp_path):
    with pytest.raises(ConfigError, match="Decider doesn't work on Windows"):
        Decider(tmp_path / "config.yaml")
    assert mode_for_copy([tmp_path], tmp_path) == OWNER_ONLY


def test_a_registry_needs_a_mount_with_links(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "symlink", fail_with(errno.EOPNOTSUPP))
    with pytest.raises(ConfigError, match="no symbolic links"):
        Registry(tmp_path, "offers").check_writable()
    assert not list(tmp_path.iterdir())


def test_a_decision_log_needs_a_mount_with_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", fail_with(errno.ENOSYS))
    with pytest.raises(ConfigError, match="no file locks"):
        LogWriter(tmp_path, layout=None)
