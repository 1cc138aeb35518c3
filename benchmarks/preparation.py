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


def write_two_tables(table):
    """The log with text ids and times, and events for half of its decisions, of which a tenth come twice."""
    decisions, events = table.with_name("decisions.parquet"), table.with_name("events.parquet")
    ids = "md5(episode || '/' || step) AS decision_id, md5(CAST(episode AS VARCHAR)) AS unit_id"
    time = "to_timestamp(1.7e9 + step * 86400 + hash(episode) % 86400) AS timestamp"
    came = (
        "SELECT decision_id, unit_id, md5(decision_id) AS id, timestamp + to_hours(action) AS timestamp, x_1 AS spend"
    )
    with duckdb.connect() as connection:
        connection.execute(
            f"SET enable_progress_bar = false; COPY (SELECT {ids}, {time}, * EXCLUDE (episode, step, done) "
            f"FROM {text(str(table))}) TO {text(str(decisions))}; "
            f"COPY ({came} FROM {text(str(decisions))}, range(2) WHERE x_2 < IF(range = 0, 0.5, 0.05) "
            f"ORDER BY id) TO {text(str(events))}"
        )


def joining(match):
    """With None, the same decisions are prepared with a reward of their own."""

    def run(table, folder):
        columns = {"decision_id": "decision_id", "state_features": "x_*"}
        spec = {"table_name": table.with_name("decisions.parquet"), "columns": columns}
        if match:
            events = {"table_name": table.with_name("events.parquet"), "id": "id", "values": {"spend": "sum"}}
            spec |= {"outcomes": {**events, "match": match, "window": "72h"}, "columns": {**columns, "reward": "spend"}}
        prepare(parse(TableSpec, spec), Request("discrete", gamma=0), folder)

    return run


JOINS = {
    "Decisions with their rewards": joining(None),
    "Joined by decision_id, and prepared": joining("decision_id"),
    "Joined by unit_id, and prepared": joining("unit_id"),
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
    parser.add_argument("--outcomes", action="store_true", help="time the join of a second table instead")
    arguments = parser.parse_args()
    cases = JOINS if arguments.outcomes else CASES
    with tempfile.TemporaryDirectory() as scratch:
        write_wide_log(table := Path(scratch) / "log.parquet", arguments.rows)
        if arguments.outcomes:
            write_two_tables(table)
        rounds = [[measure(run, table) for run in cases.values()] for _ in range(arguments.repeats)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    print(f"| {arguments.rows:,} rows | Seconds | Ratio | CPU seconds | Ratio |\n|---|---:|---:|---:|---:|")
    for name, (wall, cpu) in zip(cases, best, strict=True):
        print(f"| {name} | {wall:.1f} | {wall / best[0][0]:.2f} | {cpu:.1f} | {cpu / best[0][1]:.2f} |")


if __name__ == "__main__":
    main()
