"""Stores what users keep, in a new format version: `python -m scripts.format_fixture`.

A folder that is there already is left alone. Files record where they were made, so run it from a neutral place.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from assay.cli.main import main
from assay.core.config.yaml_file import write_config_file
from assay.core.records import FORMAT_VERSION
from assay.model_managers.union import BUILT_IN
from assay.serving import jit
from tests.logs import bandit_log, spec_for
from tests.model_managers.problems import FEATURES, investment_log

RELEASE = Path(__file__).parent.parent / "tests" / "release"
TINY = {"FullyConnected": {"sizes": [8]}}
BANDIT: dict[str, Any] = {
    "input_table_spec": spec_for("log.parquet", ["x", "colour"]),
    "model": {"ContextualBandit": {"net_builder": TINY}},
    "num_epochs": 2,
    "trainer_options": {"updates_per_epoch": 100},
    "publisher": {"FileSystemPublisher": {"path": "registry", "name": "offers"}},
}
ROWS = {"x": [-2.0, 0.3, 2.0], "colour": ["red", "green", "never seen"]}
FIRST_DAY = datetime(2025, 3, 1, tzinfo=UTC)


def store_run() -> None:
    pq.write_table(bandit_log(1000), "log.parquet")
    write_config_file(Path("job.yaml"), BANDIT)
    assert main(["run", "job.yaml", "--out", "run"]) == 0
    policy = jit.load("run/default_model.torchscript")
    served = policy({"x": torch.tensor(ROWS["x"])}, {"colour": ROWS["colour"]}, None)["probabilities"].tolist()
    Path("served.json").write_text(json.dumps({"rows": ROWS, "probabilities": served}))


def store_managers() -> None:
    """Each manager's published version, with the decisions that it made on some rows."""
    for kind in {manager.action_kinds[0] for manager in BUILT_IN}:
        log = investment_log(kind, episodes=200)
        pq.write_table(log, f"{kind}.parquet")
        pq.write_table(log.slice(0, 8), f"{kind}_rows.parquet")
    for manager in BUILT_IN:
        tag, kind = manager.__name__, manager.action_kinds[0]
        networks = {field.name: TINY.copy() for field in fields(manager) if field.name.endswith("net_builder")}
        config = {
            "input_table_spec": spec_for(f"{kind}.parquet", FEATURES),
            "model": {tag: networks | {"eval_parameters": {"calc_cpe_in_training": False}}},
            "num_epochs": 1,
            "trainer_options": {"updates_per_epoch": 20},
            "validator": "NoValidation",
            "publisher": {"FileSystemPublisher": {"path": "registry", "name": tag}},
        }
        Path(f"{tag}.json").write_text(json.dumps(config, indent=1))
        assert main(["run", f"{tag}.json", "--out", "run"]) == 0
        shutil.rmtree("run")
        policy = f"registry/{tag}/live/default_model.torchscript"
        assert main(["predict", policy, f"{kind}_rows.parquet", "--out", f"{tag}_served.parquet"]) == 0


def store_sweeps() -> None:
    pq.write_table(bandit_log(1000), "log.parquet")
    space = {"trainer_param.optimizer.lr": {"grid": [0.01, 0.003, 0.001]}}
    tuning = {"search_space": space, "scheduler": "fifo", "max_concurrent_trials": 1}
    write_config_file(Path("job.yaml"), BANDIT | {"tuning": tuning, "publisher": []})
    assert main(["run", "job.yaml", "--out", "finished"]) == 0
    with interrupted_once(Path("interrupted/sweep/experiment/trial_002/history.json").exists):
        assert main(["run", "job.yaml", "--out", "interrupted"]) == 130


def store_folds() -> None:
    pq.write_table(bandit_log(1000), "log.parquet")
    spec = spec_for("log.parquet", ["x", "colour"], folds={"outer": 2})
    write_config_file(Path("job.yaml"), BANDIT | {"input_table_spec": spec})
    assert main(["run", "job.yaml", "--out", "run"]) == 0


def store_episodes(stated: dict[str, Any]) -> None:
    """Episodes with no `terminal` column, under a lone Guardrail. A publisher with a password fails."""
    pq.write_table(investment_log("discrete", episodes=600).drop_columns("terminal"), "log.parquet")
    config = {
        "input_table_spec": spec_for("log.parquet", FEATURES, **stated),
        "model": {"DiscreteDQN": {"net_builder": TINY, "eval_parameters": {"calc_cpe_in_training": False}}},
        "num_epochs": 1,
        "trainer_options": {"updates_per_epoch": 600},
        "validator": {"Guardrail": {"metric": "invested", "direction": "at_most", "bound": 2}},
        "publisher": [
            {"FileSystemPublisher": {"path": "registry", "name": "offers"}},
            {"MLflowPublisher": {"tracking_uri": "http://assay:made-up-password@127.0.0.1:9"}},
        ],
    }
    write_config_file(Path("job.yaml"), config)
    assert main(["run", "job.yaml", "--out", "run"]) == 1


def store_job(stated: dict[str, Any]) -> None:
    """Three periods have their outcome, and the log has a fourth day. Rewards are reversed from the third day on."""
    Path("log").mkdir()
    for day in range(4):
        log = bandit_log(1000, seed=day).to_pydict()
        times = (FIRST_DAY + timedelta(days=day)).timestamp() + np.arange(1000) * 86
        rewards = np.abs(np.array(log["reward"]) - (day >= 2))
        pq.write_table(pa.table(log | {"timestamp": times, "reward": rewards}), f"log/{day}.parquet")
    recurring = {"schedule": "0 0 * * *", "window": "1d", **stated}
    write_config_file(
        Path("job.yaml"), BANDIT | {"input_table_spec": spec_for("log", ["x", "colour"]), "recurring": recurring}
    )
    for day in (1, 2, 3):
        assert main(["tick", "job.yaml", "--at", (FIRST_DAY + timedelta(days=day)).isoformat()]) in (0, 3)


@contextlib.contextmanager
def interrupted_once(condition: Callable[[], bool]) -> Iterator[None]:
    def watch() -> None:
        while not condition():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
    yield


def store(folder: Path, make: Callable[[], None]) -> None:
    """The files are made elsewhere and moved, as a user's would be."""
    if folder.exists():
        return
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make()
        # TensorBoard's and Ray's files name the machine, and no resume reads them.
        left_out = shutil.ignore_patterns("tensorboard", "ray", "*.lock")
        shutil.copytree(scratch, folder, symlinks=True, ignore=left_out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unstated", action="store_true", help="leave out episode_end and reward_delay")
    unstated = parser.parse_args().unstated
    workflows = RELEASE / f"workflows_{FORMAT_VERSION}"
    store(RELEASE / f"format_{FORMAT_VERSION}", store_run)
    store(workflows / "episodes", lambda: store_episodes({} if unstated else {"episode_end": "terminal"}))
    store(workflows / "job", lambda: store_job({} if unstated else {"reward_delay": "0"}))
    store(workflows / "folds", store_folds)
    store(workflows / "sweeps", store_sweeps)
    store(workflows / "managers", store_managers)
