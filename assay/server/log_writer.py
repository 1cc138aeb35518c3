"""One writer's part of a log's folder. `data/io/segments.py` describes the files."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from filelock import FileLock, lock_descriptor
from pydantic_core import to_json

from assay.core.errors import ConfigError, DataError
from assay.core.files.atomic import PARTIAL_PREFIX, atomic
from assay.core.files.locks import LOCK_FILE, NO_FLOCK
from assay.data.io.segments import LAYOUT_FILE, SEGMENT, TEXT_OR_NUMBER, ColumnType, FolderLayout, read_segment
from assay.server.messages import Unavailable

SEGMENT_BYTES = 8 * 2**20
"""It bounds the memory of a compaction, and what a tick reads as text."""
SEGMENT_SECONDS = 3600
_SEARCH_SECONDS = 60
"""Between two searches for the segments of writers that have died."""

_log = logging.getLogger("assay.server")


class LogWriter:
    def __init__(self, folder: Path, layout: FolderLayout) -> None:
        self.folder, self._layout = folder, layout
        self.failure: str | None = None
        """Why rows can't be stored."""
        self._lock = threading.RLock()
        self._segment: _Segment | None = None
        self._failed_bytes, self._next_search = 0, 0.0
        self._unfinished: list[Path] = []
        try:
            self._enter({})
        except OSError as error:
            if error.errno not in NO_FLOCK:
                raise
            raise ConfigError(
                f"The mount of {folder} has no file locks, which keep writers apart. Log to a folder on another."
            ) from None
        for name, kind in layout.columns.items():
            if kind is not None and self.types[name] != kind:
                raise DataError(
                    f"The log in {folder} holds '{name}' as {self.types[name]}, and its role needs {kind}. "
                    "Give the role another column, or the log a new folder."
                )

    @property
    def types(self) -> Mapping[str, ColumnType]:
        return self._layout.columns

    def declare(self, types: Mapping[str, ColumnType]) -> None:
        """Enter new columns. Another writer may have been first, so read `types` again."""
        with self._lock, self._storing():
            self._enter(types)

    def append(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """On return the system has all the rows, whatever becomes of this process. On an error it has none."""
        lines = b"\n".join(map(to_json, rows)) + b"\n"
        with self._lock, self._storing(len(lines)):
            self._open().append(lines)
            self.failure = None

    def maintain(self) -> None:
        """Call it every second or so, from one thread. It does the slow work, and holds up no `append` meanwhile."""
        with suppress(Unavailable), self._storing():
            if self.failure:
                self._try_again()
            if segment := self._segment:
                if segment.is_due or not segment.path.exists():
                    self.close()
                    self._next_search = 0
                else:
                    segment.sync()
        try:
            self._compact_one()
        except (OSError, DataError) as error:
            _log.warning("A file in %s can't be compacted, and stays as it is: %s", self.folder, error)

    def close(self) -> None:
        with self._lock:
            segment, self._segment = self._segment, None
        if segment:
            segment.close()

    def _open(self) -> "_Segment":
        if self._segment and self._segment.is_torn:
            self.close()
        if self._segment is None:
            self._enter({})  # the folder may have been moved away
            self._segment = _Segment(self.folder)
        return self._segment

    def _enter(self, types: Mapping[str, ColumnType]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / LOCK_FILE, fallback_to_soft=False):
            path = self.folder / LAYOUT_FILE
            stored = FolderLayout.load(path) if path.exists() else None
            columns = dict(stored.columns) if stored else {}
            taken = {name.lower() for name in columns}
            for name, kind in [*self.types.items(), *types.items()]:
                is_open = columns.get(name) is None and (name in columns or name.lower() not in taken)
                if is_open or (columns.get(name), kind) == ("text", TEXT_OR_NUMBER):
                    columns[name] = kind
            layout = replace(self._layout, columns=columns)
            if layout != stored:
                layout.save(path)
        self._layout = layout

    @contextmanager
    def _storing(self, size: int = 0) -> Iterator[None]:
        try:
            yield
        except (OSError, DataError) as error:
            cause = getattr(error, "strerror", None) or error
            failure = f"The log in {self.folder} can't be written ({cause}), and nothing is served unlogged."
            if failure != self.failure:
                _log.error(failure)
            self.failure, self._failed_bytes = failure, size or self._failed_bytes
            raise Unavailable(failure) from None

    def _try_again(self) -> None:
        """A load balancer sends nothing to a server that isn't ready, so no request would show that it is again."""
        with self._lock:
            self._enter({})
            self._open().probe(max(self._failed_bytes, 2**16))
            self.failure = None

    def _compact_one(self) -> None:
        if not self._unfinished and time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + _SEARCH_SECONDS
            self._unfinished = [path for path in self.folder.glob("*.jsonl") if SEGMENT.fullmatch(path.name)]
        while self._unfinished and not compact(self._unfinished.pop()):
            pass


class _Segment:
    """It is locked while its writer lives, which keeps compaction away."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"assay-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(6)}.jsonl"
        self._size, self._synced, self._opened = 0, 0, time.monotonic()
        self.is_torn = False
        """It may end in a part of a line, so nothing may follow."""
        with atomic(self.path) as partial:
            self._file = partial.open("xb", buffering=0)
            lock_descriptor(self._file.fileno())

    @property
    def is_due(self) -> bool:
        return self._size >= SEGMENT_BYTES or time.monotonic() - self._opened >= SEGMENT_SECONDS

    def append(self, lines: bytes) -> None:
        try:
            self._write(lines)
        except OSError:
            self._cut_back()  # a full disk takes a part, whose decisions nobody is told
            raise
        self._size += len(lines)

    def probe(self, size: int) -> None:
        """Raise unless there is room. Readers skip what no line end follows."""
        try:
            self._write(b" " * size)
        finally:
            self._cut_back()

    def sync(self) -> None:
        if (size := self._size) > self._synced:
            os.fsync(self._file.fileno())
            if not self._synced:
                _sync_folder(self.path.parent)
            self._synced = size

    def close(self) -> None:
        with self._file:
            self.sync()

    def _cut_back(self) -> None:
        self.is_torn = True  # on a full copy-on-write disk this can fail too
        self._file.truncate(self._size)
        self.is_torn = False

    def _write(self, content: bytes) -> None:
        done = 0
        while done < len(content):
            done += os.pwrite(self._file.fileno(), content[done:], self._size + done)


def compact(path: Path) -> bool:
    """Turn a segment into Parquet, unless its writer or another compaction holds it."""
    target = path.with_suffix(".parquet")
    with suppress(FileNotFoundError), path.open("rb+") as file:
        if not lock_descriptor(file.fileno(), blocking=False):
            return False
        if not target.exists():
            for leftover in path.parent.glob(f"{PARTIAL_PREFIX}*-{target.name}"):
                leftover.unlink()
            with atomic(target) as partial:
                pq.write_table(read_segment(path), partial, compression="zstd")
        _sync_folder(path.parent)  # a power cut must not keep the removal and lose the new name
        path.unlink()
        return True
    return False


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
