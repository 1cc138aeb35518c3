"""Keeping other processes, on any host, out of a folder. No lock outlasts a holder that has died."""

import _thread
import errno
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from assay.core.console import note
from assay.core.errors import AssayError

LOCK_FILE = ".lock"
LEASE_FILE = ".lease.lock"
LEASE_SECONDS = 180.0
"""Well above the minute for which a network mount may cache a file's times. All hosts must agree on it."""
RENEWALS = 36
"""In that time."""
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)

_leases: list[SoftFileLease] = []


class FolderLock:
    """The system's `flock`, or a lease (Gray and Cheriton, 1989) on a mount without it. A thread may enter it again.

    `always_leased` is for work long enough that hosts will meet, since some mounts keep an `flock` to one host.
    """

    def __init__(self, folder: Path, *, always_leased: bool = False) -> None:
        self._always_leased, self._marker = always_leased, folder / LEASE_FILE
        self._flock = FileLock(folder / LOCK_FILE, fallback_to_soft=False)
        self._lease = SoftFileLease(
            self._marker,
            lease_duration=LEASE_SECONDS,
            heartbeat_interval=LEASE_SECONDS / RENEWALS,
            on_compromise=lambda _: _thread.interrupt_main(signal.SIGTERM),
        )

    @contextmanager
    def held(self, *, wait: bool = True) -> Iterator[bool]:
        """Yields whether it is ours, which it always is after waiting."""
        confirm_leases()
        with ExitStack() as stack:
            is_ours = False
            with suppress(Timeout):
                if not self._take_flock(stack, wait) or self._always_leased:
                    self._take_lease(stack, wait)
                is_ours = True
            yield is_ours

    def _take_flock(self, stack: ExitStack, wait: bool) -> bool:
        try:
            stack.enter_context(self._flock.acquire(blocking=wait))
        except OSError as error:
            if error.errno not in NO_FLOCK:
                raise
            return False
        return True

    def _take_lease(self, stack: ExitStack, wait: bool) -> None:
        """Only watching tells a live holder from a dead one, since hosts' clocks may differ."""
        try:
            stack.enter_context(self._lease.acquire(blocking=False))
        except Timeout:
            note(f"Another process holds {self._marker}. If it has died, that ends in {LEASE_SECONDS:.0f} seconds.")
            first = self._renewal()
            is_alive = None if wait else lambda: self._renewal() not in (first, None)
            stack.enter_context(self._lease.acquire(poll_interval=LEASE_SECONDS / 360, cancel_check=is_alive))
        _leases.append(self._lease)
        stack.callback(_leases.remove, self._lease)

    def _renewal(self) -> int | None:
        with suppress(FileNotFoundError):
            return self._marker.stat().st_mtime_ns
        return None


def confirm_leases() -> None:
    """Call it before a write. A host that was paused or cut off may have been taken for dead, and must not go on."""
    for lease in list(_leases):
        holder = ""
        with suppress(FileNotFoundError):
            holder = Path(lease.lock_file).read_text()
        if lease.token and (lease.compromise or lease.token not in holder):  # only its own thread is told the token
            raise AssayError(
                f"This process has lost {lease.lock_file}, so another may have taken over. It writes no more."
            )
