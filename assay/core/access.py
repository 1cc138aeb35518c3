"""Who may read a copy of some files: nobody who can't read the files themselves."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

OWNER_ONLY = 0o600
_ACCESS_LIST = "system.posix_acl_access"


@dataclass(frozen=True)
class Readers:
    """Beside the copy's owner. The default is nobody."""

    everyone: bool = False
    group: int | None = None

    @classmethod
    def of(cls, files: Iterable[Path]) -> Self:
        """Those who can reach and read all the files."""
        rights = {file.resolve(): stat.S_IROTH for file in files}
        rights |= {folder: stat.S_IXOTH for file in rights for folder in file.parents}
        groups = set()
        for path, right in rights.items():
            status = path.stat()
            if _has_access_list(path) or not status.st_mode & right << 3:  # a list hides the group's own rights
                return cls()
            if not status.st_mode & right:
                groups.add(status.st_gid)
        return cls(everyone=bool(rights) and not groups, group=groups.pop() if len(groups) == 1 else None)

    def admit(self, copy: Path, usual_mode: int) -> None:
        """`usual_mode` is that of a new file, which the copy's never exceeds."""
        mode = stat.S_IMODE(usual_mode)
        if not self.everyone:
            mode &= stat.S_IRWXU | (stat.S_IRWXG if copy.stat().st_gid == self.group else 0)
        if stat.S_IMODE(copy.stat().st_mode) != mode:
            copy.chmod(mode)


def _has_access_list(path: Path) -> bool:
    try:
        return hasattr(os, "listxattr") and _ACCESS_LIST in os.listxattr(path)
    except OSError:  # the file system has no such attributes
        return False
