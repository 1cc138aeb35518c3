"""Configs for a cold start, and the log that a decider leaves."""

import json
import resource
import time
from contextlib import contextmanager

from assay.cli.main import main
from assay.core.config.resources import ResourceOptions
from assay.data.columns.table import Table
from assay.data.engines.duckdb_session import connect
from assay.data.engines.session import FILE, ROW
from assay.data.io.files import FileOptions
from assay.registry.registry import Registry

SHARES = {"control": 0.5, "mail": 0.3, "push": 0.2}
OUTCOMES = {"table_name": "outcomes", "id": "event", "window": "1h", "values": {"reward": "sum"}}


def write_config(folder, columns=(), spec=(), **keys):
    config = {
        "input_table_spec": {"table_name": "log", "columns": {"state_features": ["x"], **dict(columns)}, **dict(spec)},
        "model": {"ContextualBandit": {"eval_parameters": {"calc_cpe_in_training": False}}},
        "num_epochs": 1,
        "trainer_options": {"updates_per_epoch": 20},
        "publisher": {"FileSystemPublisher": {"path": "registry", "name": "shop"}},
        "serve": {"fallback": SHARES},
    }
    folder.mkdir(exist_ok=True)
    (folder / "shop.json").write_text(json.dumps(config | keys))
    return folder / "shop.json"


def registry_of(config):
    return Registry(config.parent / "registry", "shop")


def publish(config, *settings):
    """Whatever the log teaches in a moment goes live."""
    out = config.parent / f"run-{len(registry_of(config).numbers())}"
    flags = [f"--set={each}" for each in ("validator=NoValidation", *settings)]
    assert main(["run", str(config), "--out", str(out), *flags]) == 0
    return registry_of(config).live()


def logged(folder):
    """The rows that a tick reads, in order of writing."""
    with connect(ResourceOptions(), None) as session:
        table = Table(session, {0: ("table_name", str(folder))}, FileOptions())
        return session.fetch(f"SELECT * EXCLUDE (assay_source, {FILE}, {ROW}) FROM {table.view} ORDER BY {ROW}")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
