"""How often a cross-fitted policy passes, under each rule for its variance and beside a test split.

Every log comes from a world of its own, and quick learners of four kinds are fitted to it. By default the lift is an
importance-sampling estimate on centred rewards, so that thousands of logs take a minute. With --gate, the estimator and
the validator of `assay run` judge each cross-fitted policy too, which takes a hundred times as long.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import softmax

from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.output import PolicyOutput
from assay.data.episodes import Episodes
from assay.data.setup import SetupData
from assay.evaluation.evaluator import Evaluator
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.fold_overlap import fold_overlap
from assay.evaluation.uncertainty.intervals import Uncertain
from assay.policy.out_of_fold import OutOfFold
from assay.policy.policy import Decisions
from assay.validators import Check, PolicyImprovement
from assay.validators.base import ValidationContext
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from benchmarks.random_bandits import FEATURES, NUMBERS, PLANS, Rng, World, draw, states_of, subscribers

ROWS, FOLDS, CONFIDENCE = 4000, 5, 0.95
PEOPLE = subscribers(np.random.default_rng(0), 2000)
"""Logs draw from them, so a policy is a table [P, A], and its true lift is exact."""
NUMERIC = PEOPLE[NUMBERS].to_numpy()
INPUTS = np.c_[
    PEOPLE.plan.to_numpy()[:, None] == PLANS,
    (NUMERIC - NUMERIC.mean(0)) / NUMERIC.std(0),
    np.random.default_rng(1).normal(size=(len(PEOPLE), 12)),
]
SEGMENTS = np.eye(8)[2 * INPUTS[:, :4].argmax(1) + (PEOPLE.usage > 0)]


@dataclass(frozen=True)
class Kind:
    actions: int
    bias: float = 0.0
    """How far the logger is from even chances."""
    skew: float = 0.0
    """Of a lognormal amount that multiplies the reward."""


KINDS = {
    "Two arms": Kind(2),
    "Three arms, skewed revenue": Kind(3, skew=1),
    "Four actions, an uneven logger": Kind(4, bias=1),
    "Twenty arms": Kind(20),
}


def greedy(scores: Floats) -> Floats:
    return np.asarray(0.95 * (scores == scores.max(1, keepdims=True)) + 0.05 / scores.shape[1])


def soft(scores: Floats) -> Floats:
    return np.asarray(softmax(scores / scores.std() / 2, 1))


LEARNERS: dict[str, tuple[Floats, Callable[[Floats], Floats]]] = {
    "one action for all": (np.ones((len(PEOPLE), 1)), greedy),
    "eight segments": (SEGMENTS, greedy),
    "linear": (INPUTS, greedy),
    "linear, softmax": (INPUTS, soft),
}
"""What each regresses the actions' advantages on, and how it decides."""
PROJECTIONS = {name: np.linalg.pinv(inputs) for name, (inputs, _) in LEARNERS.items()}


@dataclass(frozen=True)
class Log:
    person: Integers
    action: Integers
    reward: Floats
    chances: Floats
    """[P, A], like `means`."""
    means: Floats

    @classmethod
    def random(cls, kind: Kind, effect: float, rng: Rng) -> "Log":
        world, person = World.random(rng, effect, kind.bias, kind.actions), rng.integers(len(PEOPLE), size=ROWS)
        chances, means = world.chances(PEOPLE), world.means(PEOPLE)
        action = draw(rng, chances[person])
        reward = (rng.random(ROWS) < means[person, action]) * rng.lognormal(-(kind.skew**2) / 2, kind.skew, ROWS)
        return cls(person, action, reward, chances, means)

    def learned(self, learner: str, rows: Flags) -> Floats:
        person, action, reward = self.person[rows], self.action[rows], self.reward[rows]
        weighted = (reward - reward.mean()) / self.chances[person, action]
        advantages = np.bincount(person * self.chances.shape[1] + action, weighted, self.chances.size)
        inputs, decide = LEARNERS[learner]
        scores = inputs @ (PROJECTIONS[learner] @ advantages.reshape(self.chances.shape))
        return decide(scores + 1e-9 * np.arange(scores.shape[1]))  # no two may tie

    def lift(self, chosen: Floats, rows: Flags | slice = slice(None)) -> Uncertain:
        """`chosen` [N] is the policy's chance of each logged action."""
        weight, reward = (chosen / self.chances[self.person, self.action])[rows], self.reward[rows]
        terms = (weight - 1) * (reward - reward.mean())
        return Uncertain(float(terms.mean()), (terms - terms.mean()) / len(terms))


def trial(log: Log, learner: str, rng: Rng, with_gate: bool) -> dict[str, bool]:
    fold, share = rng.integers(FOLDS, size=ROWS), rng.random(ROWS)
    chooses = rng.integers(6, size=ROWS)
    members = np.array([log.learned(learner, (fold != each) & (chooses != each)) for each in range(FOLDS)])
    truth = float(((members.mean(0) - log.chances) * log.means).sum(1).mean())
    pooled = log.lift(members[fold, log.person, log.action])
    overlaps = {"Usual variance": 0.0, "The rule": fold_overlap(log.chances.shape[1]), "Doubled": 1.0}
    lifts = {
        "Test split": log.lift(log.learned(learner, share < 0.7)[log.person, log.action], share >= 0.85),
        **{name: replace(pooled, terms=ErrorTerms(fold_overlap=overlap)) for name, overlap in overlaps.items()},
    }
    intervals = {name: lift.interval(CONFIDENCE) for name, lift in lifts.items()}
    found = {name: interval.lower > 0 for name, interval in intervals.items()}
    found["The rule's interval held"] = intervals["The rule"].lower <= truth <= intervals["The rule"].upper
    if with_gate:
        check = gate(log, members, fold)
        lift = check.figures["lift"]
        found |= {"The gate": check.passed, "Its interval held": lift.lower <= truth <= lift.upper}
    return found


def gate(log: Log, members: Floats, fold: Integers) -> Check:
    """A row's hash stands for its person and its fold."""
    actions, rows = log.chances.shape[1], np.arange(ROWS)
    states = replace(states_of(PEOPLE.iloc[log.person], NUMBERS, actions), draw=log.person * FOLDS + fold)
    episodes = Episodes(
        states=states,
        action=log.action,
        propensity=log.chances[log.person, log.action],
        reward=log.reward,
        terminal=np.ones(ROWS, bool),
        next_state=np.full(ROWS, -1),
        elapsed=np.ones(ROWS),
        episode=rows,
        unit=rows,
        is_start=np.ones(ROWS, bool),
    )
    policy = OutOfFold([lambda some, own=own: Decisions(own[some.draw // FOLDS]) for own in members])
    setup = setup_for(actions)
    evaluator = Evaluator(episodes, setup.problem(), 0.0, cross_fitted=True)
    context = ValidationContext(policy=policy, policy_path=None, episodes=episodes, evaluator=evaluator, setup=setup)
    return PolicyImprovement().do_validate(PolicyOutput(output_paths={}), context)


@cache
def setup_for(actions: int) -> SetupData:
    """The features of these people, as a run would identify them."""
    table = PEOPLE.assign(action=np.arange(len(PEOPLE)) % actions, action_probability=1 / actions, reward=0.0)
    spec = {"table_name": table, "columns": {"state_features": FEATURES}, "cross_fit": {"folds": FOLDS}}
    with tempfile.TemporaryDirectory() as folder:
        return prepare_setup(make_run_config({"input_table_spec": spec, "model": "ContextualBandit"}), Path(folder))


def study(effect: float, logs: int, with_gate: bool) -> dict[str, list[dict[str, bool]]]:
    trials: dict[str, list[dict[str, bool]]] = defaultdict(list)
    for (title, kind), seed in product(KINDS.items(), range(logs)):
        rng = np.random.default_rng([seed, *title.encode()])
        log = Log.random(kind, effect, rng)
        for learner in LEARNERS:
            trials[f"{title}; {learner}"].append(trial(log, learner, rng, with_gate))
    return {**trials, "All": [each for own in trials.values() for each in own]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--logs", type=int, default=1000, help="of each kind and effect")
    parser.add_argument("--effects", type=float, nargs="+", default=[0, 0.3], help="their scale, in log-odds")
    parser.add_argument("--gate", action="store_true")
    options = parser.parse_args()
    for effect in options.effects:
        trials = study(effect, options.logs, options.gate)
        columns = list(trials["All"][0])
        print(f"\n| Share that passes, effects of {effect:g} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
        for title, own in trials.items():
            shares = (f"{np.mean([each[column] for each in own]):.1%}" for column in columns)
            print(f"| {title} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
