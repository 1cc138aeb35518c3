"""Seconds to check, split, sort and write a table, beside a bare DuckDB sort and write of the same table."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import duckdb

from assay.core.config.base import parse
from assay.data.engines.sql import text
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.spec import TableSpec
from benchmarks.wide_log import EPISODE_COLUMNS, write_wide_log


def sort_and_write(table, folder):
    with duckdb.connect() as connection:
        connection.execute(
            "SET enable_progress_bar = false; "
            f"COPY (FROM {text(str(table))} ORDER BY episode, step) TO {text(str(folder / 'sorted.parquet'))}"
        )


def preparing(columns):
    def run(table, folder):
        spec = parse(TableSpec, {"table_name": table, "columns": {**columns, "state_features": "x_*"}})
        prepare(spec, Request("discrete", gamma=0.9), folder)

    return run


CASES = {
    "Bare DuckDB sort and write": sort_and_write,
    "Assay, episodes with ids": preparing(EPISODE_COLUMNS),
    "Assay, rows with no ids": preparing({}),
}


def measure(run, table):
    """Seconds on the clock, and of all cores."""
    (folder := table.with_name("out")).mkdir()
    began, began_cpu = time.perf_counter(), time.process_time()
    run(table, folder)
    seconds = time.perf_counter() - began, time.process_time() - began_cpu
    shutil.rmtree(folder)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the cases take turns, and the quickest of each counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_wide_log(table := Path(scratch) / "log.parquet", arguments.rows)
        rounds = [[measure(run, table) for run in CASES.values()] for _ in range(arguments.repeats)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    print(f"| {arguments.rows:,} rows | Seconds | Times bare | CPU seconds | Times bare |\n|---|---:|---:|---:|---:|")
    for name, (wall, cpu) in zip(CASES, best, strict=True):
        print(f"| {name} | {wall:.1f} | {wall / best[0][0]:.2f} | {cpu:.1f} | {cpu / best[0][1]:.2f} |")


if __name__ == "__main__":
    main()
