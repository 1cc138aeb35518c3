"""The epochs' metrics as metrics.csv and as TensorBoard events."""

import csv
import io
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from assay.core.files.atomic import write_text
from assay.core.files.layout import remove_own
from assay.core.files.run_files import METRICS_FILE
from assay.training.checkpoint import Row
from assay.training.layout import EVENTS


class Curves:
    """Both files are views of the checkpoint's history, so a resume can neither repeat nor lose a row."""

    def __init__(self, path: Path, events: EventsWriter) -> None:
        self._path = path
        self._events = events
        self._written = 0

    def show(self, history: list[Row]) -> None:
        for row in history[self._written :]:
            values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if name != "epoch"]
            self._events.write_event(
                Event(wall_time=time.time(), step=int(row["epoch"]), summary=Summary(value=values))
            )
        self._events.flush()
        self._written = len(history)
        text = io.StringIO()
        columns = list(dict.fromkeys(name for row in history for name in row))
        table = csv.DictWriter(text, columns, lineterminator="\n")
        table.writeheader()
        table.writerows(history)
        write_text(self._path, text.getvalue())


@contextmanager
def open_curves(folder: Path) -> Iterator[Curves]:
    events_folder = folder.absolute() / "tensorboard"
    events_folder.mkdir(exist_ok=True)
    remove_own(events_folder, EVENTS)
    # `SummaryWriter` writes from a thread of its own, where a full disk would go unnoticed.
    with closing(EventsWriter(str(events_folder / "events"), ".epochs")) as events:
        yield Curves(folder / METRICS_FILE, events)
