import os
import subprocess
import sys

import psutil
import pytest

from assay.core.config.resources import ResourceOptions
from assay.core.system import limits
from assay.data.engines.duckdb_session import connect

GIB = 2**30
V2 = "42 36 0:42 {root} {folder} rw,relatime shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = (
    "37 36 0:33 {root} {folder}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "38 36 0:34 {root} {folder}/cpuset rw - cgroup cgroup rw,cpuset\n"
    "40 36 0:36 {root} {folder}/memory rw - cgroup cgroup rw,memory"
)
V1_FILES = {
    "cpu,cpuacct/{}cpu.cfs_quota_us": 350_000,
    "cpu,cpuacct/{}cpu.cfs_period_us": 100_000,
    "memory/{}memory.limit_in_bytes": GIB,
}


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Lays out the kernel's files for a process on a node of 64 cores."""
    monkeypatch.setattr(limits, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))

    def lay_out(groups, mounts, files, root="/"):
        (tmp_path / "cgroup").write_text(groups)
        (tmp_path / "mountinfo").write_text(mounts.format(root=root, folder=rf"{tmp_path}/c\040groups"))
        for name, value in files.items():
            path = tmp_path / "c groups" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")

    return lay_out


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "root"),
    [
        ("0::/", V2, {"cpu.max": "350000 100000", "memory.max": GIB}, "/"),
        ("0::/a/b", V2, {"a/cpu.max": "30000 10000", "a/b/cpu.max": "max 100000", "a/memory.max": GIB}, "/"),
        ("0::/a", V2, {"a/cpu.max": "300000 100000", "a/memory.max": "max", "a/memory.high": GIB}, "/"),
        ("4:memory:/pod\n2:cpu,cpuacct:/pod\n0::/", V1, {k.format(""): v for k, v in V1_FILES.items()}, "/pod"),
        ("4:memory:/job/1\n2:cpu,cpuacct:/job", V1, {k.format("job/"): v for k, v in V1_FILES.items()}, "/"),
    ],
    ids=["v2 container", "v2 parent's limit", "v2 systemd", "v1 container", "v1 Slurm"],
)
def test_defaults_are_the_cgroups(node, groups, mounts, files, root):
    node(groups, mounts, files, root)
    assert (ResourceOptions().threads, ResourceOptions().memory_bytes) == (3, GIB // 2)


def test_without_a_limit_they_are_the_machines(node):
    assert (limits.usable_cores(), limits.usable_memory()) == (64, psutil.virtual_memory().total)
    unlimited = dict(zip((name.format("") for name in V1_FILES), (-1, 100_000, 2**63 - 4096), strict=True))
    node("4:memory:/\n2:cpu,cpuacct:/", V1, unlimited)
    assert (limits.usable_cores(), limits.usable_memory()) == (64, psutil.virtual_memory().total)


def test_duckdb_keeps_to_a_small_pod(node):
    node("0::/", V2, {"cpu.max": "50000 100000", "memory.max": GIB})
    with connect(ResourceOptions(), None) as session:
        [row] = session.fetch("SELECT current_setting('threads') AS threads, current_setting('memory_limit') AS memory")
    amount, unit = row["memory"].split()
    assert (row["threads"], unit) == (1, "MiB") and float(amount) <= 512


@pytest.mark.skipif(os.cpu_count() == 1, reason="There is no core to do without.")
def test_the_commands_libraries_start_no_more_threads_than_it_has_cores():
    program = (
        "import os; os.environ.pop('OMP_NUM_THREADS', None); os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "import assay.core.own_process; print(os.environ['OMP_NUM_THREADS'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
