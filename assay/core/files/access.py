"""The permissions of files that hold copies of a table's rows."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from assay.core.system.support import is_windows

OWNER_ONLY = 0o600
_ACCESS_LIST = "system.posix_acl_access"


def mode_for_copy(sources: Sequence[Path], folder: Path) -> int:
    """Lets nobody read a new file in `folder` who can't read all of `sources`. The umask may narrow it."""
    files = {source.resolve() for source in sources}
    folders = {parent for file in files for parent in file.parents}
    if not files or is_windows() or any(map(_has_access_list, files | folders)):  # a list hides the group's own rights
        return OWNER_ONLY
    nearest = next(parent for parent in (folder.resolve(), *folder.resolve().parents) if parent.exists()).stat()
    group = nearest.st_gid if nearest.st_mode & stat.S_ISGID else os.getegid()
    needs = [(file.stat(), stat.S_IROTH) for file in files] + [(parent.stat(), stat.S_IXOTH) for parent in folders]
    others = all(found.st_mode & bit for found, bit in needs)
    members = all(found.st_mode & (bit << 3 if found.st_gid == group else bit) for found, bit in needs)
    return OWNER_ONLY | (0o060 if members else 0) | (0o006 if others else 0)


def _has_access_list(path: Path) -> bool:
    try:
        return hasattr(os, "listxattr") and _ACCESS_LIST in os.listxattr(path)
    except OSError:  # the file system has no such attributes
        return False
