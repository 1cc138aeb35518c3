"""How often the lift's interval holds the truth, and how often a policy that is no better passes.

Each log is prepared and audited, a policy is trained on it and exported, and its test split judges that file, as in
`assay run` with default settings. Only `ServingCheck`, which looks at no estimate, is left out.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from assay.core.console import console
from assay.serving.load import load_policy
from assay.validators import PolicyImprovement
from assay.workflow.config import make_run_config
from assay.workflow.pipeline import fit_policy, judge_policy
from assay.workflow.run import RunInputs
from assay.workflow.run_folder.opening import open_run
from benchmarks import random_bandits as bandits
from benchmarks import random_episodes as episodes
from benchmarks import random_prices as prices
from benchmarks import random_slates as slates

VALIDATOR = PolicyImprovement(require_propensities=False)
ROUNDING = 1e-6


@dataclass(frozen=True)
class Case:
    title: str
    make: Callable[[np.random.Generator], bandits.Log]
    logs: int = 100


CASES = {
    case.make.__name__: case
    for case in (
        Case("No effect", bandits.no_effect),
        Case("Faint effects", bandits.faint_effects),
        Case("Clear effects, a protected segment", bandits.protected_segment),
        Case("Skewed revenue", bandits.revenue),
        Case("No propensities", bandits.no_propensities),
        Case("A randomised price", prices.randomised_price, 30),
        Case("A price without effect", prices.price_without_effect, 30),
        Case("Rankings, position-based readers", slates.position_based, 10),
        Case("Rankings, cascading readers", slates.cascading, 10),
        Case("Rankings that only reorder", slates.only_reordered, 10),
        Case("Rankings with one reward", slates.one_reward, 10),
        Case("Broken: wrong propensities", bandits.wrong_propensities),
        Case("Broken: copies and groups", bandits.dependent_rows),
        Case("Episodes", episodes.nothing_hidden, 30),
        Case("Episodes, hidden confounder", episodes.confounded, 30),
        Case("Episodes, hidden wear", episodes.hidden_wear, 30),
    )
}


@dataclass(frozen=True)
class Trial:
    blocked: bool
    held: bool
    better: bool
    passed: bool


def trial(case: Case, seed: int, folder: Path) -> Trial:
    log = case.make(np.random.default_rng([seed, *case.title.encode()]))
    spec = {"table_name": log.table, "columns": log.columns, **log.spec}
    config = make_run_config({"input_table_spec": spec, "model": log.model, "resource_options": {"cpu": 1}})
    with open_run(config, RunInputs(), folder) as run:
        output = judge_policy(fit_policy(run), (VALIDATOR,), ())
    truth = log.true_lift(load_policy(output.policy_path).for_log(output.setup_data.log.schema))
    lift = output.evaluation.lift
    return Trial(
        blocked=any(finding.blocks for finding in output.audit),
        held=lift.lower - ROUNDING <= truth <= lift.upper + ROUNDING,
        better=truth > ROUNDING,
        passed=output.validation_result.should_publish,
    )


def table_row(title: str, trials: list[Trial]) -> str:
    columns = (
        [each.blocked for each in trials],
        [each.held for each in trials if not each.blocked],
        [each.passed for each in trials if not each.better],
        [each.passed for each in trials if each.better],
    )
    return " | ".join(
        ["", title, *(f"{sum(events)} of {len(events)}" if events else "" for events in columns), ""]
    ).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--logs", type=int, help="logs of each case; the defaults take over an hour")
    options = parser.parse_args()
    console.quiet = True
    print("| Logs | Blocked | Interval held | No better, and passed | Better, and passed |\n|---|---|---|---|---|")
    pooled: list[Trial] = []
    for case in (CASES[name] for name in options.cases):
        trials = []
        for seed in range(options.logs or case.logs):
            with tempfile.TemporaryDirectory() as folder:
                trials.append(trial(case, seed, Path(folder) / "run"))
        print(table_row(case.title, trials), flush=True)
        pooled += trials
    print(table_row("All", pooled))
    if false := [each.passed for each in pooled if not each.better]:
        chance = binomtest(sum(false), len(false), 0.025, alternative="greater").pvalue
        print(f"\nAt a rate of 2.5%, so many false passes or more have a chance of {chance:.2f}.")


if __name__ == "__main__":
    main()
