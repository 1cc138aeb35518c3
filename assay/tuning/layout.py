"""The files that a sweep writes, Ray's among them."""

import re

from assay.core.files.layout import Layout
from assay.training.layout import TRAINING

SWEEP_FOLDER = "sweep"
TRIAL: Layout = {**TRAINING, r"history\.json|trial\.log": None}

_TRIAL_NAME = r"trial_\d{3,}"
_DATED = r"(-[\d_-]+)?"
_SEARCHER_STATE = rf"searcher-state(-default|{_DATED})\.pkl"
_STATE_FILES = rf"ledger\.json|result\.json|{_SEARCHER_STATE}"
SWEEP_STATE: Layout = {SWEEP_FOLDER: {_STATE_FILES: None}}
RAYS_CHECKPOINTS: Layout = {r"checkpoint_\d{6,}": TRIAL}
_RAYS_TRIAL: Layout = {
    **RAYS_CHECKPOINTS,
    r"params\.(json|pkl)|result\.json|progress\.csv|error\.(txt|pkl)|events\.out\.tfevents\.\d+\..*": None,
}
RAYS_EXPERIMENT: Layout = {
    _TRIAL_NAME: _RAYS_TRIAL,
    rf"(experiment_state|basic-variant-state|search_gen_state){_DATED}\.json|{_SEARCHER_STATE}": None,
    r"\.validate_storage_marker|(trainable|tuner)\.pkl|pbt_(global|policy_\w+)\.txt": None,
}


def rays_checkpoints(but_of: str | None) -> Layout:
    return {f"(?!{but_of}$){_TRIAL_NAME}": RAYS_CHECKPOINTS}


def sweep_layout(experiment_name: str) -> Layout:
    """Of a run folder. An attempt in which every trial failed leaves its logs, and the next gets a number."""
    experiment: Layout = {f"{_TRIAL_NAME}(-earlier)?": TRIAL, "ray": RAYS_EXPERIMENT}
    return {SWEEP_FOLDER: {_STATE_FILES: None, rf"{re.escape(experiment_name)}(-\d{{1,3}})?": experiment}}
