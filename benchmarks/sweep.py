"""A sweep of 16 trials under ASHA, beside the same 16 configs trained in full one after another.

Each side's time includes one fit of the estimator, and the sweep's also Ray's start and its workers' imports. The full
runs share a process, a prepared log and that estimator; separate runs would each pay for all three.
A score is the true value in the simulator: 0 is the logging policy's, and 1 the hand-written expert's.
"""

import argparse
import tempfile
import time
from pathlib import Path

from assay.core.files.run_files import DEFAULT_MODEL
from assay.evaluation.selection import Selector
from assay.simulators.messages import Messages
from assay.training.checkpoint import Checkpoint
from assay.training.fit import fit, load_best
from assay.training.plan import TrainingPlan
from assay.tuning.options import TuningOptions
from assay.tuning.search.tunables import TrialConfig
from assay.tuning.sweep import sweep
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup

SIMULATOR = Messages()


def true_value(plan: TrainingPlan, folder: Path) -> float:
    modules = plan.manager.build_serving_modules(load_best(plan, folder), plan.setup.problem(), plan.serving_options)
    return SIMULATOR.true_value(modules[DEFAULT_MODEL].as_policy())


def compare(folder: Path, trials: int, epochs: int | None, episodes: int, seed: int) -> None:
    config = make_run_config(SIMULATOR.config(SIMULATOR.log(episodes, seed)))
    plan = TrainingPlan(config.model, prepare_setup(config, folder), num_epochs=epochs, seed=seed)
    log = plan.setup.log

    def make_selector() -> Selector:
        assert log.eval is not None
        return Selector(log.eval.load(), plan.setup.problem(), SIMULATOR.gamma, seed, trained_on=log.train.load())

    began = time.perf_counter()
    outcome = sweep(plan, TuningOptions(num_samples=trials, show_trials=False), folder, make_selector)
    sweep_seconds = time.perf_counter() - began
    result = outcome.tuning_result

    base = TrialConfig(plan.manager, plan.reader_options, plan.trainer_options)
    plans = {folder / trial.name: base.with_params(trial.params).put_into(plan) for trial in result.trials}
    began = time.perf_counter()
    selector = make_selector()
    selector_seconds = time.perf_counter() - began
    for run_folder, one in plans.items():
        fit(one, run_folder, selector, quiet=True)
    full_seconds = time.perf_counter() - began

    logged, expert = SIMULATOR.true_value(SIMULATOR.logger), SIMULATOR.true_value(SIMULATOR.policy(skill=1))
    values = {run_folder: true_value(one, run_folder) for run_folder, one in plans.items()}
    chosen = max(plans, key=lambda run: max(row["cautious_value"] for row in Checkpoint.load(run).history))
    rows = [
        ("ASHA", sweep_seconds, sum(trial.epochs for trial in result.trials), true_value(outcome.plan, folder)),
        ("Full runs, chosen by the estimate", full_seconds, len(plans) * plan.epochs, values[chosen]),
        ("Full runs, the truly best", full_seconds, len(plans) * plan.epochs, max(values.values())),
    ]
    print(
        f"| {len(plans)} configs, {plan.resource_options.threads} cores | Seconds | Epochs | Score |\n|---|---|---|---|"
    )
    for name, seconds, trained, value in rows:
        print(f"| {name} | {seconds:.0f} | {trained} | {(value - logged) / (expert - logged):.3f} |")
    print(f"\nOne fit of the estimator takes {selector_seconds:.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--epochs", type=int, help="the default is the manager's")
    parser.add_argument("--episodes", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
