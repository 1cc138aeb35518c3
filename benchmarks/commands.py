"""The CPU time of whole commands, each in a new process on one thread, optionally beside another checkout's.

`python -m benchmarks.commands --beside PATH` takes the root of a checkout of another release.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from assay.core.config.yaml_file import write_config_file
from assay.simulators import Messages

EPISODES = 7_000
VERSIONS = 2_000
PUBLISHING = {"publisher": {"FileSystemPublisher": {"path": "registry", "name": "messages"}}}


def cpu_seconds(checkout, folder, *arguments):
    """With that of the command's own children."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(checkout)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "assay", *arguments]
    subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def grow_registry(registry, count):
    """Version 1 is copied, and each copy is logged as if it had gone live in its turn."""
    first, log = registry / "versions" / "1", json.loads((registry / "log.json").read_text())
    record, changes = json.loads((first / "version.json").read_text()), list(log["changes"])
    for number in range(2, count + 1):
        folder = first.with_name(str(number))
        shutil.copytree(first, folder, copy_function=os.link, ignore=shutil.ignore_patterns("version.json"))
        own = {"version": number, "parent": number - 1, "workflow_id": f"run-{number}"}
        (folder / "version.json").write_text(json.dumps(record | own, indent=1))
        log["changes"] += [change | {"version": number, "publication_key": None} for change in changes]
    (registry / "log.json").write_text(json.dumps(log, indent=1))
    (registry / "live").unlink()
    (registry / "live").symlink_to(f"versions/{count}")


def measure(checkout, table, repeats):
    """Each command's median seconds. The checkout's own run makes its registry."""

    def median(*arguments):
        return statistics.median(cpu_seconds(checkout, folder, *arguments) for _ in range(repeats))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pq.write_table(table, folder / "log.parquet")
        config = Messages().config(folder / "log.parquet") | {"resource_options": {"cpu": 1, "gpu": 0}}
        write_config_file(folder / "job.yaml", config | PUBLISHING)
        rows, versions = f"on {len(table):,} rows", f"with {VERSIONS:,} versions"
        seconds = {
            f"`init` {rows}": median("init", "log.parquet", "--overwrite"),
            f"`check` {rows}": median("check", "job.yaml"),
            f"`run` {rows}": cpu_seconds(checkout, folder, "run", "job.yaml", "--out", "run"),
        }
        grow_registry(folder / "registry" / "messages", VERSIONS)
        for command in ("list", "rollback"):
            seconds[f"`models {command}` {versions}"] = median("models", command, "job.yaml")
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="Another checkout, to measure the same way.")
    parser.add_argument("--repeats", type=int, default=3, help="Of each command but `run`.")
    options, table = parser.parse_args(), Messages().log(EPISODES)
    ours = measure(Path(__file__).resolve().parents[1], table, options.repeats)
    theirs = measure(options.beside.resolve(), table, options.repeats) if options.beside else {}
    print("| Command | CPU seconds | Beside | Ratio |\n|---|---:|---:|---:|")
    for name, seconds in ours.items():
        beside = f"{theirs[name]:.2f} | {seconds / theirs[name]:.2f}" if theirs else " | "
        print(f"| {name} | {seconds:.2f} | {beside} |")


if __name__ == "__main__":
    main()
