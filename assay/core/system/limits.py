"""The cores and memory that this process may use: the machine's, unless its cgroup or CPU affinity allows fewer."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

PROCESS = Path("/proc/self")


def usable_cores() -> int:
    """A quota is rounded down, since threads beyond it are all stopped for the rest of each period."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _cgroups("cpu"):
        match _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores = min(cores, max(quota // period, 1))
    return cores


def usable_memory() -> int:
    """In bytes. Above `memory.high` a process isn't killed, but all but stopped."""
    files = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = (limit for group in _cgroups("memory") for file in files for limit in _numbers(group, file))
    return int(min(psutil.virtual_memory().total, min(limits, default=math.inf)))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and those above it, whose limits all hold. See cgroups(7) and proc(5)."""
    memberships = [line.split(":", 2) for line in _lines(PROCESS / "cgroup")]
    for mount in _lines(PROCESS / "mountinfo"):
        place, _, kind = mount.partition(" - ")
        file_system, *_, options = kind.split()
        if file_system == "cgroup2":
            wanted = ""
        elif file_system == "cgroup" and controller in options.split(","):
            wanted = controller
        else:
            continue
        root, folder = (re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), each) for each in place.split()[3:5])
        for _, controllers, group in memberships:
            if wanted in controllers.split(","):
                # A container may be told its path on the host, while only its own group is mounted.
                below = PurePosixPath(os.path.relpath(group, root))
                below = PurePosixPath() if ".." in below.parts else below
                yield from (Path(folder, each) for each in (below, *below.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Empty where there is no limit, which is written as `max` or -1."""
    words = [word for file in files for line in _lines(group / file) for word in line.split()]
    return list(map(int, words)) if all(map(str.isdecimal, words)) else []


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        return os.fsdecode(path.read_bytes()).splitlines()
    return []
