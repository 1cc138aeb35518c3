"""How often a fixed candidate is ever published, when a daily job tries it for 90 days on a window of 28.

The estimator, `PolicyImprovement` and the registry's count are the real ones. Nothing is trained: each candidate is a
blend of two hand-written policies whose true lift is known, and one evaluator reads all the windows of several logs.
"""

import argparse
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from assay.data.problem import Problem
from assay.data.setup import SetupData
from assay.evaluation.comparison import Comparison
from assay.evaluation.evaluator import Evaluator
from assay.evaluation.standing import Standing
from assay.policy.policy import Decisions, Policy
from assay.publishers import FileSystemPublisher
from assay.simulators import Offers
from assay.validators import PolicyImprovement, ValidationContext
from assay.validators.verdict import reach_verdict
from assay.workflow.champion import Contest, as_attempt
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup

PERIODS, WINDOW_DAYS, TEST_EPISODES_A_DAY = 90, 28, 25
DAYS = PERIODS + WINDOW_DAYS - 1
LOGS_AN_EVALUATOR = 50
WORLD, GATE = Offers(), [PolicyImprovement()]


def error_shares(folder: Path) -> list[float]:
    """Each period's, from a registry in which nothing gets published. They are the same for every log."""
    publishers, start = [FileSystemPublisher(path=str(folder))], datetime(2025, 1, 1, tzinfo=UTC)
    contests = [Contest(tuple(GATE), period=start + timedelta(days=day)) for day in range(PERIODS)]
    return [as_attempt(contest, publishers, str(day)).error_share for day, contest in enumerate(contests)]


def candidates(lifts: list[float]) -> dict[float, Policy]:
    """By their lift, as a share of the logger's value. A blend's value is linear in its parts."""
    expert, novice = WORLD.policy(skill=1), WORLD.policy(skill=0)
    high, low, logged = (WORLD.true_value(policy, 1_000_000) for policy in (expert, novice, WORLD.logger))

    def blend(share: float) -> Policy:
        return lambda states: Decisions(
            probabilities=share * expert(states).probabilities + (1 - share) * novice(states).probabilities
        )

    return {lift: blend((logged * (1 + lift) - low) / (high - low)) for lift in lifts}


def quarters(seeds: int, problem: Problem) -> Iterator[tuple[Evaluator, list[np.ndarray]]]:
    """For each seed, an evaluator and the episodes in each period's window."""
    for first in range(0, seeds, LOGS_AN_EVALUATOR):
        logs = min(LOGS_AN_EVALUATOR, seeds - first)
        episodes = WORLD.episodes(logs * DAYS * TEST_EPISODES_A_DAY, seed=1 + first)
        evaluator, day = Evaluator(episodes, problem, WORLD.gamma), np.arange(episodes.count) // TEST_EPISODES_A_DAY
        for start in range(0, logs * DAYS, DAYS):
            yield evaluator, [(day >= since) & (day < since + WINDOW_DAYS) for since in range(start, start + PERIODS)]


def passes(setup: SetupData, evaluator: Evaluator, comparison: Comparison, error_share: float) -> bool:
    context = ValidationContext(
        policy=None,
        policy_path=None,
        episodes=evaluator.episodes,
        evaluator=SimpleNamespace(
            standing=lambda _, baseline, confidence: Standing.over_one(baseline, comparison, confidence),
            is_baseline=lambda *_: False,
            drift=lambda *_: None,
            causes=lambda *_: [],
            audit=evaluator.audit,
        ),
        setup=setup,
        error_share=error_share,
    )
    verdict = reach_verdict(GATE, SimpleNamespace(evaluation=None), context)
    assert "lift" in verdict.checks[0].figures, verdict  # a crash would count as a no, and flatter the gate
    return verdict.should_publish


def study(seeds: int, lifts: list[float], folder: Path) -> dict[tuple[float, bool], list[int]]:
    """By lift, and with the budget or without: the first period that published, for each seed that had one."""
    shares, policies = error_shares(folder / "registry"), candidates(lifts)
    found: dict[tuple[float, bool], list[int]] = {(lift, budget): [] for lift in lifts for budget in (False, True)}
    setup = prepare_setup(make_run_config(WORLD.config(WORLD.log(5000))), folder)
    for evaluator, windows in quarters(seeds, setup.problem()):
        for lift, policy in policies.items():
            waiting = {False, True}
            for period, (window, share) in enumerate(zip(windows, shares, strict=True), 1):
                comparison = evaluator.compare(policy, among=window)
                for budget in list(waiting):
                    if passes(setup, evaluator, comparison, share if budget else 1.0):
                        found[lift, budget].append(period)
                        waiting.remove(budget)
                if not waiting:
                    break
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        found = study(seeds, [0.0, 0.1], Path(folder))
    print("| True lift | Gate | Seeds that ever publish | Median first period |\n|---|---|---|---|")
    for (lift, budget), periods in found.items():
        gate, median = "error budget" if budget else "95% each time", f"{np.median(periods):g}" if periods else "-"
        print(f"| {lift:.0%} | {gate} | {len(periods)} of {seeds} | {median} |")


if __name__ == "__main__":
    main()
