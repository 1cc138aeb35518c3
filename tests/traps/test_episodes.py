"""Episodes whose features hide part of the state, so that a learned model is easily wrong."""

import numpy as np

from assay.evaluation.models.nuisance import NuisanceModels
from assay.reporting.summary import summarize_judgement
from tests.evaluation.cases import episodes_of, evaluator_of, holds, problem_of, takes_b
from tests.traps.trials import judged, passed, refusal

ACTIONS = np.array(["rest", "nudge", "gift"])
GAMMA = 0.9
MODEL = {"DiscreteDQN": {"trainer_param": {"rl": {"gamma": GAMMA}}}}
FEATURES = ["x", "step"]


class World:
    length = 12

    def start(self, rng, count):
        return np.zeros(count)

    def play(self, count, action=None, seed=0):
        """The logger's episodes or, with an `action`, those of always taking it."""
        rng, steps = np.random.default_rng(seed), []
        x, hidden, going = rng.normal(size=count), self.start(rng, count), np.ones(count, bool)
        for step in range(self.length):
            chances = self.logger(hidden) if action is None else np.tile(action == ACTIONS, (count, 1))
            taken = (chances.cumsum(1) > rng.random((count, 1))).argmax(1)
            reward, hidden, leaves = self.step(rng, hidden, taken)
            columns = {
                "mdp_id": np.arange(count),
                "sequence_number": np.full(count, step),
                "step": np.full(count, step),
                "x": x,
                "action": ACTIONS[taken],
                "action_probability": chances[np.arange(count), taken],
                "reward": reward + 0.1 * x + 0.3 * rng.normal(size=count),
                "terminal": leaves | (step == self.length - 1),
            }
            steps.append({name: values[going] for name, values in columns.items()})
            x, going = 0.6 * x + 0.8 * rng.normal(size=count), going & ~leaves
        return {name: np.concatenate([each[name] for each in steps]) for name in steps[0]}

    def true_lift(self, action):
        logs = self.play(5000, action), self.play(5000)
        policy, logger = (log["reward"] @ GAMMA ** log["step"] / 5000 for log in logs)
        return policy - logger

    def judge(self, action, count=400, seed=0):
        return judged(self.play(count, seed=seed), f"'{action}'", FEATURES, model=MODEL)


class Moods(World):
    """The logger sees a good mood, which pays and which no feature holds, and nudges more then. A nudge only costs."""

    def __init__(self, lasts, gift=0.0):
        self.lasts, self.gift = lasts, gift

    def start(self, rng, count):
        return rng.random(count) < 0.4

    def logger(self, mood):
        return np.where(mood[:, None], [0.2, 0.6, 0.2], [0.45, 0.1, 0.45])

    def step(self, rng, mood, action):
        reward = 0.5 + mood - 0.05 * (action == 1) + self.gift * (action == 2)
        return reward, mood if self.lasts else self.start(rng, len(mood)), rng.random(len(mood)) < 0.03


class Fatigue(World):
    """A nudge earns more, and whoever has had many lately leaves. No feature counts them."""

    length = 20

    def __init__(self, gain):
        self.gain = gain

    def logger(self, tiredness):
        return np.full((len(tiredness), 3), 1 / 3)

    def step(self, rng, tiredness, action):
        tiredness = 0.85 * tiredness + (action == 1)
        return 1 + self.gain * (action == 1), tiredness, rng.random(len(action)) < np.where(tiredness > 4.2, 0.7, 0.02)


def test_a_logger_that_saw_a_passing_mood_makes_no_useless_action_pass():
    world = Moods(lasts=False)
    judgement = world.judge("nudge")
    assert not passed(judgement) and not judgement.audit
    assert holds(judgement.evaluation.lift, world.true_lift("nudge"))


def useless_action(seed, chances, count, length, mood_lasts=1):
    """Always taking it, where the logger's `chances` of it went by a hidden mood that is the reward."""
    rng, rows = np.random.default_rng(seed), count * length
    mood = np.repeat(rng.choice([-1.0, 1.0], rows // mood_lasts), mood_lasts)
    chance = np.where(mood > 0, *chances)
    action = (rng.random(rows) < chance).astype(int)
    reward, propensity = mood + 0.3 * rng.normal(size=rows), np.where(action, chance, 1 - chance)
    episodes = episodes_of(reward, action, propensity, rng.normal(size=rows), length=length)
    return evaluator_of(episodes, GAMMA).compare(takes_b(1.0))


def test_neither_capping_nor_balancing_the_weights_of_short_episodes_brings_the_mood_back():
    lifts = [useless_action(seed, (0.5, 0.05), 600, 4).lift(0.95) for seed in range(6, 12)]
    assert all(holds(lift, 0) for lift in lifts)
    assert abs(np.mean([lift.value for lift in lifts])) < 0.3


def test_a_mild_selection_on_a_mood_that_lasts_adds_up_and_is_refused():
    assert "saw something that lasts" in " ".join(useless_action(0, (0.6, 0.4), 400, 10, mood_lasts=10).doubts)


def test_a_harm_of_the_last_action_alone_is_found_in_short_episodes():
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(600, 2))
    reward = rng.normal(size=(600, 2)) - np.c_[np.zeros(600), action[:, 0]]
    episodes = episodes_of(reward.ravel(), action.ravel(), length=2)
    assert NuisanceModels(episodes, problem_of(episodes), GAMMA, seed=0).history.matters.any()


def test_under_that_logger_a_useful_action_passes_and_the_summary_says_what_that_rests_on():
    world = Moods(lasts=False, gift=1.0)
    judgement = world.judge("gift")
    evaluation = judgement.evaluation
    assert passed(judgement), refusal(judgement)
    assert holds(evaluation.lift, world.true_lift("gift"))
    assert (evaluation.primary, evaluation.rests_on) == ("doubly_robust", "propensities")
    assert "rests on the logged propensities" in summarize_judgement(evaluation, judgement.validation_result)


def test_a_mood_that_lasts_passes_nothing_and_the_refusal_says_what_to_log():
    world = Moods(lasts=True)
    judgement = world.judge("nudge")
    evaluation = judgement.evaluation
    assert world.true_lift("nudge") < 0 < evaluation.lift.value
    assert not passed(judgement) and not judgement.audit
    assert "the logger saw something that lasts" in refusal(judgement)
    assert "add features for what the logger saw" in refusal(judgement)
    assert evaluation.rests_on == "model"
    assert "rests on a learned model" in summarize_judgement(evaluation, judgement.validation_result)


def test_fatigue_that_the_log_shows_passes_nothing():
    world = Fatigue(0.8)
    judgement = world.judge("nudge")
    evaluation, truth = judgement.evaluation, world.true_lift("nudge")
    assert truth < 0 < evaluation.lift.value
    assert not passed(judgement) and not judgement.audit
    assert evaluation.primary != "rollouts" and holds(evaluation.lift, truth)
    assert "runs of actions" in " ".join(evaluation.warnings)
    assert "how often each action was used lately" in " ".join([refusal(judgement), *evaluation.advice])


def test_fatigue_that_a_small_log_cannot_rule_out_passes_nothing():
    world = Fatigue(0.8)
    judgement = world.judge("nudge", seed=2)
    assert not passed(judgement) and holds(judgement.evaluation.lift, world.true_lift("nudge"))
    assert "how often each action was used lately" in refusal(judgement)
