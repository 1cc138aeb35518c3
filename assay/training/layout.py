"""The files that one training writes in its folder."""

from assay.core.files.layout import Layout, layout_of
from assay.core.files.run_files import METRICS_FILE

CHECKPOINTS: Layout = {
    "training": dict.fromkeys(
        [r"(last|best)\.pt", "team", r"fit-profile(-\d+)?\.txt", r"fit-profile-.*\.pt\.trace\.json"],
    )
}
EVENTS: Layout = {r"events\.out\.tfevents\.\d+\..*\.epochs": None}
TRAINING: Layout = {**CHECKPOINTS, **layout_of(METRICS_FILE), "tensorboard": EVENTS}
