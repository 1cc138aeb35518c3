"""Stores what users keep, in a new format version: `python -m scripts.format_fixture`.

A folder that is there already is left alone. Files record where they were made, so run it from a neutral place.
"""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from assay import Decider
from assay.cli.main import main
from assay.core.config.yaml_file import write_config_file
from assay.core.records import FORMAT_VERSION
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
POLICIES: dict[str, tuple[str, dict[str, Any]]] = {
    "Auto": ("discrete", {"ContextualBandit": {"trainer_param": {"method": "Auto"}}}),
    "PolicyTree": ("discrete", {"ContextualBandit": {"trainer_param": {"method": "PolicyTree"}}}),
    "DiscreteDQN": ("discrete", {"DiscreteDQN": {"net_builder": TINY}}),
    "Items": ("items", {"ContextualBandit": {"net_builder": TINY}}),
    "SlateRanker": ("slates", {"SlateRanker": {"net_builder": TINY}}),
}
"""Those whose files are unlike any of an earlier format, with their kinds of action."""
FIRST_DAY = datetime(2025, 3, 1, tzinfo=UTC)
DECISIONS_A_DAY = 600


def store_run() -> None:
    pq.write_table(bandit_log(1000), "log.parquet")
    write_config_file(Path("job.yaml"), BANDIT)
    assert main(["run", "job.yaml", "--out", "run"]) == 0
    policy = jit.load("run/default_model.torchscript")
    served = policy({"x": torch.tensor(ROWS["x"])}, {"colour": ROWS["colour"]}, None)["probabilities"].tolist()
    Path("served.json").write_text(json.dumps({"rows": ROWS, "probabilities": served}))


def store_managers() -> None:
    """Published versions, with the decisions that each made on some rows."""
    pq.write_table(pa.table({"id": [0, 1], "level": [0.0, 1.0]}), "catalogue.parquet")
    for name, (kind, model) in POLICIES.items():
        log, spec = investment_log(kind, episodes=200), spec_for(f"{kind}.parquet", FEATURES)
        pq.write_table(log, f"{kind}.parquet")
        pq.write_table(log.slice(0, 8), f"{kind}_rows.parquet")
        if kind != "discrete":
            spec["item_table"] = {"table_name": "catalogue.parquet", "id": "id"}
        config = {
            "input_table_spec": spec,
            "model": model,
            "validator": "NoValidation",
            "publisher": {"FileSystemPublisher": {"path": "registry", "name": name}},
        }
        if "net_builder" in next(iter(model.values())):
            config |= {"num_epochs": 1, "trainer_options": {"updates_per_epoch": 20}}
        Path(f"{name}.json").write_text(json.dumps(config, indent=1))
        assert main(["run", f"{name}.json", "--out", "run"]) == 0
        shutil.rmtree("run")
        policy = f"registry/{name}/live/default_model.torchscript"
        assert main(["predict", policy, f"{kind}_rows.parquet", "--out", f"{name}_served.parquet"]) == 0


def store_sweep() -> None:
    pq.write_table(bandit_log(1000), "log.parquet")
    space = {"trainer_param.optimizer.lr": {"grid": [0.01, 0.003]}}
    tuning = {"search_space": space, "scheduler": "fifo", "max_concurrent_trials": 1}
    write_config_file(Path("job.yaml"), BANDIT | {"tuning": tuning, "publisher": []})
    assert main(["run", "job.yaml", "--out", "finished"]) == 0


def store_service() -> None:
    """Two days of decisions and outcomes. A cross-fitted version with a budget served the second, and is retired."""
    outcomes = {"table_name": "outcomes", "id": "event", "window": "1h", "values": {"reward": "sum"}}
    config = BANDIT | {
        "input_table_spec": spec_for("log", ["x"], cross_fit={"folds": 2}, outcomes=outcomes),
        "budget": {"costs": {"right": 1}, "at_most": 0.6},
        "serve": {"fallback": {"left": 0.5, "right": 0.5}, "holdback": 0.2},
        "recurring": {"schedule": "0 0 * * *"},
    }
    config["input_table_spec"]["columns"]["decision_id"] = "decision_id"
    write_config_file(Path("job.yaml"), config)
    rng, now = np.random.default_rng(0), FIRST_DAY
    for day in (1, 2):
        with Decider("job.yaml", clock=lambda: now) as decider:  # noqa: B023
            for minute, x in enumerate(rng.normal(size=DECISIONS_A_DAY).round(2).tolist()):
                now = FIRST_DAY + timedelta(days=day - 1, minutes=minute)
                decision = decider.decide({"x": x}, decision_id=f"{day}-{minute}")
                if rng.random() < (0.9 if (decision.action == "right") == (x > 0) else 0.1):
                    decider.outcome(decision.decision_id, {"reward": 1})
        if day == 1:
            assert main(["tick", "job.yaml", "--at", (FIRST_DAY + timedelta(days=day)).isoformat()]) == 0
    assert main(["monitor", "job.yaml", "--at", (FIRST_DAY + timedelta(days=2)).isoformat()]) == 0
    assert main(["models", "retire", "job.yaml"]) == 0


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
    workflows = RELEASE / f"workflows_{FORMAT_VERSION}"
    store(RELEASE / f"format_{FORMAT_VERSION}", store_run)
    store(workflows / "service", store_service)
    store(workflows / "managers", store_managers)
    store(workflows / "sweeps", store_sweep)
