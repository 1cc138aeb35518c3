"""What each manager's defaults learn from a simulator's log, by the true value of the exported file.

A score of 0 is the logging policy and 1 the simulator's hand-written expert. Policies are served without exploration,
and the last epoch is kept, so that the score is the manager's rather than the estimator's.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from assay import load_policy, train_workflow
from assay.simulators import Catalogue, Heating, Messages, Offers
from assay.simulators.base import Simulator
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup

BANDIT_METHODS = ("RewardRegression", "DoublyRobust", "LinUCB")
Q_LEARNERS = ("DiscreteDQN", "DiscreteQRDQN", "DiscreteC51DQN", "DiscreteCRR")
TASKS: dict[str, tuple[Simulator, int, tuple[str, ...]]] = {
    "Offers": (Offers(), 20_000, (*BANDIT_METHODS, "BehaviorCloning")),
    "Messages": (Messages(), 3_000, (*Q_LEARNERS, "RewardRegression", "BehaviorCloning")),
    "Heating": (Heating(), 1_000, ("IQL", "TD3", "SAC", "BehaviorCloning")),
    "Catalogue": (Catalogue(), 20_000, ("ParametricDQN",)),
}
"""A simulator, the episodes of its log, and the managers that learn from it."""


def model_of(name: str, gamma: float) -> dict[str, Any]:
    fields = {"eval_parameters": {"calc_cpe_in_training": False}}
    if name in BANDIT_METHODS:
        return {"ContextualBandit": fields | {"trainer_param": {"method": name}}}
    return {name: fields | {"trainer_param": {"rl": {"gamma": gamma}}}}


def measure(task: str, seeds: int, folder: Path) -> None:
    simulator, episodes, names = TASKS[task]
    world = Catalogue(season=1) if task == "Catalogue" else simulator  # none of its items is in the log
    logged, expert = world.true_value(world.logger), world.true_value(world.policy(1.0, 0.0))
    setups = [
        prepare_setup(make_run_config(simulator.config(simulator.log(episodes, seed))), folder / f"log-{seed}")
        for seed in range(seeds)
    ]
    for name in names:
        scores = []
        for seed, setup in enumerate(setups):
            output = train_workflow(
                model_of(name, simulator.gamma),
                setup.log.train,
                setup.log.eval,
                setup_data=setup,
                seed=seed,
                serving_options={"exploration": 0.0},
                out=folder / f"{name}-{seed}",
            )
            policy = load_policy(output.policy_path).for_log(world.schema)
            scores.append((world.true_value(policy) - logged) / (expert - logged))
        each = ", ".join(f"{score:.2f}" for score in scores)
        print(f"| {task} | {name} | {statistics.median(scores):.2f} | {each} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=1, help="each has its own log and its own training")
    options = parser.parse_args()
    print("| Simulator | Manager | Median score | By seed |\n|---|---|---|---|")
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            measure(task, options.seeds, Path(folder))


if __name__ == "__main__":
    main()
