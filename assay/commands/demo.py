"""The demo: a simulated log, so that the estimate can stand beside the truth."""

from pathlib import Path

import pyarrow.parquet as pq

from assay.core.config.yaml_file import write_config_file
from assay.core.console import note
from assay.core.errors import ConfigError
from assay.core.files.atomic import atomic
from assay.core.results.output import RLTrainingOutput
from assay.core.wording import figure
from assay.serving.load import load_policy
from assay.simulators.messages import Messages
from assay.workflow.config import load_run_config
from assay.workflow.pipeline import run_pipeline
from assay.workflow.run_folder.folder import new_name

EPISODES = 6_000
TRIALS = 6
LOG_FILE, CONFIG_FILE, REGISTRY = "log.parquet", "demo.yaml", "registry"


def run_demo(out: Path | None) -> tuple[RLTrainingOutput, str]:
    """The run's output, and sentences on the true values. The log, its config and the registry go beside the run."""
    folder, simulator = (out or new_name("demo_")).absolute(), Messages()
    if any((folder / name).exists() for name in (LOG_FILE, CONFIG_FILE, REGISTRY)):
        raise ConfigError(f"{folder} has a {LOG_FILE}, {CONFIG_FILE} or {REGISTRY} already. Give another --out.")
    note(f"Simulating {EPISODES:,} customers who are sent messages, which earn clicks now and cost goodwill later.")
    with atomic(folder / LOG_FILE) as partial:
        pq.write_table(simulator.log(EPISODES), partial)
    publisher = {"FileSystemPublisher": {"path": REGISTRY, "name": "messages"}}
    keys = simulator.config(LOG_FILE) | {"tuning": {"num_samples": TRIALS}, "publisher": publisher}
    write_config_file(folder / CONFIG_FILE, keys)
    output = run_pipeline(load_run_config(folder / CONFIG_FILE), out=folder)
    learned = simulator.true_value(load_policy(output.policy_path).for_log(simulator.schema))
    logged = simulator.true_value(simulator.logger)
    return output, (
        f"A simulator also knows the truth: the logged policy earns {figure(logged)}, and this one {figure(learned)}.\n"
        f"The demo's config is {folder / CONFIG_FILE}. For a table of your own, start with: assay init TABLE"
    )
