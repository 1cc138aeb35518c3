"""Noting what a run begins with, for the lineage of the version that it may become."""

import os
import platform
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from assay.core.errors import DataError
from assay.core.files.run_files import BEST_WEIGHTS_FILE, RUN_FILE, SETUP_FILE
from assay.nets.gpus import usable_gpus
from assay.publishers.file_system import first_registry, registry_publishers
from assay.registry.lineage import Origin
from assay.registry.version import checksum
from assay.workflow.config import RunConfig
from assay.workflow.run import Run
from assay.workflow.run_folder.run_record import RunRecord

_GIT_SECONDS = 10


def stored_origin(folder: Path) -> Origin | None:
    return RunRecord.load(folder / RUN_FILE).origin if (folder / RUN_FILE).exists() else None


def with_origin(run: Run, stored: Origin | None) -> Run:
    """A resumed run keeps the `stored` one. Of a run that an earlier release began, nobody knows it."""
    if run.inputs.fold_log or (stored is None and run.has(SETUP_FILE)):
        return run
    origin, epochs = stored or _origin(run), run.config.num_epochs or run.config.model.default_epochs
    record = replace(run.record, origin=replace(origin, epochs=sorted({*origin.epochs, epochs})))
    record.save(run.folder / RUN_FILE)
    return replace(run, record=record)


def machine(config: RunConfig) -> dict[str, str]:
    """What can change the arithmetic, or the order of the batches."""
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "instruction set": torch.backends.cpu.get_cpu_capability(),
        "threads": str(config.resource_options.threads),
        "GPUs": str(usable_gpus()),
        "memory for data": f"{config.resource_options.memory_bytes / 2**30:.1f} GiB",
    }


def _origin(run: Run) -> Origin:
    config, window, live = run.config, run.inputs.window, None
    with suppress(DataError):  # `check_contest` says what is wrong
        live = (registry := first_registry(config.publisher)) and registry.live()
    job = next((each.job for each in registry_publishers(config.publisher)), None)
    home = Path(job).parent if job and os.path.isabs(job) else Path()
    revision = _git(home, "rev-parse", "--verify", "HEAD")
    return Origin(
        window_start=window.start.isoformat() if window and window.start else None,
        window_end=window.end.isoformat() if window else None,
        git_revision=revision,
        git_is_dirty=bool(revision and _git(home, "status", "--porcelain", "--untracked-files=no")),
        machine=machine(config),
        warm_start_checksum=checksum(Path(config.warmstart_path, BEST_WEIGHTS_FILE)) if config.warmstart_path else None,
        live_version=str(live.folder) if live else None,
    )


def _git(folder: Path, *arguments: str) -> str | None:
    """None without git, or outside a repository. It takes no lock and starts no file monitor."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        return os.fsdecode(
            subprocess.run(command, capture_output=True, check=True, timeout=_GIT_SECONDS).stdout
        ).strip()
    return None
