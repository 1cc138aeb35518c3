"""A whole default run beside d3rlpy's fit alone, and the command's start beside torch's import."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from assay.core.config.yaml_file import write_config_file
from assay.simulators import Messages
from benchmarks.d3rlpy_peer import fit_seconds

EPISODES = 6_000
PEER_UPDATES = 10_000
STARTS = 5


def seconds(*arguments):
    """The wall time of a new Python process on one thread, which is what the peer has."""
    environment, began = os.environ | {"OMP_NUM_THREADS": "1"}, time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def start_seconds(*arguments):
    return statistics.median(seconds(*arguments) for _ in range(STARTS))


def run_seconds(table):
    with tempfile.TemporaryDirectory() as scratch:
        log, config, out = (Path(scratch, name) for name in ("log.parquet", "job.yaml", "run"))
        pq.write_table(table, log)
        write_config_file(config, Messages().config(log) | {"resource_options": {"cpu": 1, "gpu": 0}})
        return seconds("-m", "assay", "run", config, "--out", out)


def show(work, ours, yardstick, theirs):
    print(f"| {work} | {ours:.2f} | {yardstick} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True)


def main():
    print("| Assay | Seconds | Beside | Seconds | Ratio |\n|---|---:|---|---:|---:|")
    show(
        "`assay --help`", start_seconds("-m", "assay", "--help"), "`import torch`", start_seconds("-c", "import torch")
    )
    table = Messages().log(EPISODES)
    show(
        f"`assay run` on {len(table):,} rows, from the table to the verdict",
        run_seconds(table),
        f"d3rlpy's fit of {PEER_UPDATES:,} updates",
        fit_seconds("DoubleDQN", [128, 64], PEER_UPDATES),
    )


if __name__ == "__main__":
    main()
