"""Peak anonymous memory of `assay run` on a table larger than its limit, and how preparation's time grows.

At the default size it needs about 20 GB of disk below --folder. Linux only.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from assay.core.files.run_files import SPLITS
from benchmarks.wide_log import EPISODE_COLUMNS, write_wide_log

SAMPLE_SECONDS = 0.05


def anonymous_bytes(process):
    """Resident memory that no file backs."""
    with suppress(psutil.Error):  # it may end at any time
        memory = process.memory_info()
        return memory.rss - memory.shared
    return 0


def watch_run(folder, rows, memory, epochs, *, only_prepare):
    """By stage, the seconds and the peak bytes of a run in a process of its own."""
    folder.mkdir()
    write_wide_log(folder / "log.parquet", rows)
    config = {
        "input_table_spec": {"table_name": "log.parquet", "columns": EPISODE_COLUMNS | {"state_features": "x_*"}},
        "model": "DiscreteDQN",
        "num_epochs": epochs,
        "trainer_options": {"updates_per_epoch": 250},  # the default would grow with the rows
        "resource_options": {"memory": memory},
    }
    (folder / "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "assay", "run", folder / "config.json", "--out", folder / "run"]
    splits, stages = folder / "run" / SPLITS, {}
    with psutil.Popen(command, stdout=sys.stderr) as run:
        while run.poll() is None:
            began = time.perf_counter()
            stage = "rest" if (splits / "rows").exists() else "preparation" if splits.exists() else "start"
            if only_prepare and stage == "rest":
                run.kill()
                return stages
            used = anonymous_bytes(run)
            time.sleep(SAMPLE_SECONDS)
            seconds, peak = stages.get(stage, (0.0, 0))
            stages[stage] = seconds + time.perf_counter() - began, max(peak, used)
    if run.returncode not in (0, 3):  # 3 is a verdict too
        raise subprocess.CalledProcessError(run.returncode, command)
    return stages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="a tenth as many are prepared for comparison")
    parser.add_argument("--memory", default="2g", help="resource_options.memory")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="on a disk, not in memory")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    rows, settings = arguments.rows, (arguments.memory, arguments.epochs)
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        tenth = watch_run(Path(scratch) / "tenth", rows // 10, *settings, only_prepare=True)
        whole = watch_run(Path(scratch) / "whole", rows, *settings, only_prepare=False)
    print(f"| With memory: {arguments.memory} | Seconds | Peak anonymous GB |\n|---|---:|---:|")
    for name, (seconds, peak) in {
        f"Preparing {rows // 10:,} rows": tenth["preparation"],
        f"Preparing {rows:,} rows": whole["preparation"],
        "Training on them, and the verdict": whole["rest"],
    }.items():
        print(f"| {name} | {seconds:.1f} | {peak / 1e9:.2f} |")
    print(
        f"\nTen times the rows take {whole['preparation'][0] / tenth['preparation'][0]:.1f} times as long to prepare."
    )


if __name__ == "__main__":
    main()
