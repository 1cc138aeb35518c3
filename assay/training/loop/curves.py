"""The epochs' metrics as metrics.csv and as TensorBoard events."""

import csv
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from assay.core.files.atomic import atomic
from assay.core.files.layout import remove_own
from assay.core.files.run_files import METRICS_FILE
from assay.training.checkpoint import Row
from assay.training.layout import EVENTS


@contextmanager
def open_curves(folder: Path) -> Iterator[Callable[[list[Row]], None]]:
    """Yields the writer. Both files are views of the checkpoint's history, so a resume can't repeat or lose a row."""
    events_folder = folder.absolute() / "tensorboard"
    events_folder.mkdir(exist_ok=True)
    remove_own(events_folder, EVENTS)
    written = 0

    def write(history: list[Row]) -> None:
        nonlocal written
        for row in history[written:]:
            values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if name != "epoch"]
            events.write_event(Event(wall_time=time.time(), step=int(row["epoch"]), summary=Summary(value=values)))
        events.flush()
        written = len(history)
        with atomic(folder / METRICS_FILE) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, {name: None for row in history for name in row}, lineterminator="\n")
            table.writeheader()
            table.writerows(history)

    # `SummaryWriter` rewrites tags, and writes from a thread whose death on a full disk would block the training.
    with closing(EventsWriter(str(events_folder / "events"), ".epochs")) as events:
        yield write
