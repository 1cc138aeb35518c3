"""A daily job on a small bandit log, whose days the tests write."""

import contextlib
import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from assay.cli.main import main
from assay.registry.registry import Registry
from tests.logs import bandit_log

ROWS_A_DAY = 3000
CONFIG = {
    "input_table_spec": {"table_name": "log", "columns": {"state_features": ["x", "colour"]}},
    "model": {"ContextualBandit": {"eval_parameters": {"calc_cpe_in_training": False}}},
    "num_epochs": 1,
    "trainer_options": {"updates_per_epoch": 60},
    "validator": "PolicyImprovement",
    "publisher": {"FileSystemPublisher": {"path": "registry", "name": "offers"}},
    "recurring": {"schedule": "0 0 * * *", "window": "1d", "reward_delay": "0"},
}


def end_of(day):
    """When the period that reads `day` is due."""
    return datetime(2025, 3, 1, tzinfo=UTC) + timedelta(days=day)


def day_of_log(day, reversed_world=False, **columns):
    """In the reversed world, each action pays where it otherwise doesn't."""
    table = bandit_log(ROWS_A_DAY, seed=day).to_pydict()
    if reversed_world:
        table["reward"] = 1 - np.array(table["reward"])
    times = end_of(day - 1).timestamp() + np.linspace(0, 86_400, ROWS_A_DAY, endpoint=False)
    return pa.table(table | {"timestamp": times} | columns)


@dataclass(frozen=True)
class DailyJob:
    folder: Path

    @classmethod
    def create(cls, folder):
        (folder / "log").mkdir(parents=True)
        (folder / "job.json").write_text(json.dumps(CONFIG))
        return cls(folder)

    @property
    def config(self):
        return self.folder / "job.json"

    @property
    def registry(self):
        return Registry(self.folder / "registry", "offers")

    def log(self, day, table=None, **keywords):
        table = day_of_log(day, **keywords) if table is None else table
        pq.write_table(table, self.folder / "log" / f"{day}.parquet")

    def arguments(self, day, *settings):
        at = end_of(day) + timedelta(minutes=5)
        return ["tick", str(self.config), "--at", at.isoformat(), "--json", *(f"--set={each}" for each in settings)]

    def tick(self, day, *settings):
        """The period's record, whose exit status the command must have had."""
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            status = main(self.arguments(day, *settings))
        record = json.loads(printed.getvalue())
        assert status == record["exit_status"]
        return record

    def result(self, day):
        return json.loads((self.run_folder(day) / "result.json").read_text())

    def checks(self, day):
        return {check["name"]: check for check in self.result(day)["validation_result"]["checks"]}

    def run_folder(self, day):
        return self.folder / "runs" / "job" / f"{end_of(day):%Y%m%dT%H%MZ}"


def tick_together(job, day, gate, records):
    gate.wait()
    records.put(job.tick(day))
