"""Run outputs that cost no training, for tests of what happens to them afterwards."""

import json
from dataclasses import replace
from pathlib import Path

from assay.core.results.evaluation import Estimate, Evaluation, Interval
from assay.core.results.output import RLTrainingOutput
from assay.core.results.validation import Check, ValidationResult
from assay.workflow.provenance import exported_checksums

SETUP = Path(__file__).parents[1] / "release/format_1/run/setup.json"
UNCHECKED = ValidationResult(True, [Check("NoValidation", True, "Nothing was checked.")])


def verdict_against(rival):
    return ValidationResult(True, [Check("PolicyImprovement", True, "The log shows a lift.")], rival=rival)


def stored_config(table, row_filter=None, reward=None):
    spec = {"table_name": table, "row_filter": row_filter, "columns": {"action": None, "reward": reward}}
    return {"input_table_spec": spec, "reward_options": {}, "publisher": []}


def finished_run(parent, name, verdict=UNCHECKED, **more):
    """A run with the id `name`, whose models and report hold that name."""
    folder = parent / f"run-{name}"
    (folder / "training").mkdir(parents=True)
    for file in ("default_model.torchscript", "critic.torchscript", "report.html", "training/best.pt"):
        (folder / file).write_text(name)
    (folder / "config.yaml").write_text(json.dumps(stored_config("/logs/offers.parquet") | {"seed": name}))
    (folder / "setup.json").write_text(SETUP.read_text())
    evaluation = Evaluation(
        primary="doubly_robust",
        primary_reason="",
        confidence=0.95,
        logged=Interval(1.0, 0.9, 1.1),
        estimates={"doubly_robust": Estimate(1.5, 1.25, 1.75)},
        lift=Interval(0.5, 0.3, 0.7),
        effective_sample_size=400.0,
        rows=1000,
        episodes=1000,
    )
    output = RLTrainingOutput(
        workflow_id=name,
        named_model_ids={"default_model": name},
        output_paths={module: str(folder / f"{module}.torchscript") for module in ("default_model", "critic")},
        evaluation=evaluation,
        run_folder=folder,
        **more,
    )
    return judged(output, verdict)


def judged(output, verdict):
    return replace(output, validation_result=replace(verdict, checksums=exported_checksums(output)))


def publish(publisher, output):
    return publisher.do_publish(None, output, output.setup_data, output.named_model_ids, None)


def served(registry):
    """The name of the run whose policy a server finds at the stable path."""
    return (registry.live_path / "default_model.torchscript").read_text()
