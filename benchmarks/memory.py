"""The memory of `assay run`, in processes of their own. Linux only.

large   a table that is larger than its limit, and how preparation's time grows. It needs 20 GB below --folder
wide    500 features on 50,000 rows: single decisions and episodes, from Parquet and from CSV
lists   20,000 rows of five candidates, and the same with 5,000 in one row of each split in turn
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow.csv
import pyarrow.parquet as pq

from assay.core.files.run_files import PREDICTIONS, SPLITS
from benchmarks.awkward_logs import candidate_lists, many_features
from benchmarks.wide_log import EPISODE_COLUMNS, write_wide_log

SAMPLE_SECONDS = 0.05
SPLIT_NAMES = ("train", "eval", "test")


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


def cost_of_run(log, model, columns=None, **more):
    """The CPU seconds and the peak resident bytes."""
    spec = {"table_name": log.name, "columns": {"state_features": "x_*", **(columns or {})}}
    config = log.with_suffix(".json")
    config.write_text(json.dumps({"input_table_spec": spec, "model": model, **more}))
    command = [sys.executable, "-m", "assay", "run", config, "--out", log.parent / f"run_{log.name}"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, 3):
        raise subprocess.CalledProcessError(code, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def _write(path, make, options):
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pq.write_table)(make(**options), path)


def written(path, make, **options):
    """By another process, since a child's peak starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write, path, make, options).result()
    return path


def measure_wide(scratch, arguments):
    print("| 500 features, 50,000 rows | CPU seconds | Peak GB |\n|---|---:|---:|")
    for model in arguments.models:
        for suffix in arguments.formats:
            shape = {"rows": 50_000, "features": 500, "episodes": model == "DiscreteDQN"}
            seconds, peak = cost_of_run(written(scratch / f"{model}.{suffix}", many_features, **shape), model)
            print(f"| {model}, {suffix} | {seconds:.1f} | {peak / 1e9:.2f} |")


def measure_lists(scratch, arguments):
    print("| 20,000 rows of five candidates | CPU seconds | Peak GB |\n|---|---:|---:|")
    settings = {"resource_options": {"memory": "3g"}, "prediction_splits": SPLIT_NAMES}
    for split in (None, *arguments.splits):
        lengths = np.full(20_000, 5)
        if split:  # a row's id, which is its number, settles its split
            ids = pq.read_table(scratch / "run_None.parquet" / PREDICTIONS / f"{split}.parquet")["id"]
            lengths[ids[0].as_py()] = 5000
        log = written(scratch / f"{split}.parquet", candidate_lists, lengths=lengths)
        seconds, peak = cost_of_run(log, "ParametricDQN", {"decision_id": "id"}, **settings)
        print(f"| {f'With 5,000 in one {split} row' if split else 'Alone'} | {seconds:.1f} | {peak / 1e9:.2f} |")


def measure_large(scratch, arguments):
    rows, settings = arguments.rows, (arguments.memory, arguments.epochs)
    tenth = watch_run(scratch / "tenth", rows // 10, *settings, only_prepare=True)
    whole = watch_run(scratch / "whole", rows, *settings, only_prepare=False)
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


def main():
    cases = {"large": measure_large, "wide": measure_wide, "lists": measure_lists}
    models, formats = ["ContextualBandit", "DiscreteDQN"], ["parquet", "csv"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="on a disk, not in memory")
    large, wide, lists = map(parser.add_argument_group, cases)
    large.add_argument("--rows", type=int, default=20_000_000, help="a tenth as many are prepared for comparison")
    large.add_argument("--memory", default="2g", help="resource_options.memory")
    large.add_argument("--epochs", type=int, default=2)
    wide.add_argument("--models", nargs="+", choices=models, default=models)
    wide.add_argument("--formats", nargs="+", choices=formats, default=formats)
    lists.add_argument("--splits", nargs="+", choices=SPLIT_NAMES, default=SPLIT_NAMES)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for case in arguments.cases:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
            cases[case](Path(scratch), arguments)
        print()


if __name__ == "__main__":
    main()
