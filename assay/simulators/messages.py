"""A sequential problem with masks: which message a language course sends a learner each day."""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import Actions
from assay.policy.states import States
from assay.simulators.base import Outcome, Simulator, World

ACTIONS = ["challenge", "gift", "nothing", "reminder"]
GIFT = ACTIONS.index("gift")
LEVELS = np.array(["advanced", "beginner", "returning"], object)
APPEAL = np.array([[2.6, 1.2, 0.0, -0.4], [-0.8, 1.2, 0.0, 2.4], [0.8, 3.2, 0.0, 0.2]])
"""[level, action]: what a message adds to the log-odds of a lesson."""
INTRUSION = np.array([0.3, 0.1, 0.0, 0.3])
GIFT_COST = 0.25


@dataclass(frozen=True)
class Messages(Simulator):
    """A lesson earns 1 and builds a habit. Messages bring lessons today, and annoy, until the learner quits.

    A gift costs 0.25 and is allowed only while some are left. The log also has the metric `messaged`.
    """

    hidden_state: bool = False
    """Leave `annoyance` out of the features, so that a row no longer tells all that matters."""

    gamma = 0.9
    logged_steps = 20
    model = "DiscreteDQN"
    logger_skill = 0.3
    logger_exploration = 0.6

    @property
    def schema(self) -> LogSchema:
        seen = ["gifts_left", "habit", "messaged_yesterday"]
        return LogSchema(
            kind="discrete",
            actions=ACTIONS,
            numeric=seen if self.hidden_state else ["annoyance", *seen],
            categorical=["level"],
            has_propensities=True,
            sequential=True,
        )

    def start(self, count: int, rng: np.random.Generator) -> World:
        return {
            "level": rng.choice(len(LEVELS), count, p=[0.35, 0.4, 0.25]),
            "annoyance": rng.uniform(0, 0.4, count).round(3),
            "gifts_left": rng.integers(0, 4, count).astype(float),
            "habit": rng.beta(2, 4, count).round(3),
            "messaged_yesterday": np.zeros(count),
        }

    def observe(self, world: World) -> States:
        allowed = np.ones((len(world["level"]), len(ACTIONS)), bool)
        allowed[:, GIFT] = world["gifts_left"] > 0
        return States({name: world[name] for name in self.schema.numeric}, {"level": LEVELS[world["level"]]}, allowed)

    def advance(self, world: World, action: Actions, rng: np.random.Generator) -> Outcome:
        whim, mood, patience = rng.random((3, len(action)))
        log_odds = -1.4 + 2.5 * world["habit"] - 1.5 * world["annoyance"] + APPEAL[world["level"], action]
        lesson = whim < 1 / (1 + np.exp(-log_odds))
        messaged = (action != ACTIONS.index("nothing")).astype(float)
        # A message that brings no lesson annoys twice as much.
        annoyance = 0.6 * world["annoyance"] + INTRUSION[action] * (2 - lesson) * (0.5 + mood)
        following = {
            "level": world["level"],
            "annoyance": annoyance.round(3),
            "gifts_left": world["gifts_left"] - (action == GIFT),
            "habit": (0.8 * world["habit"] + 0.2 * lesson).round(3),
            "messaged_yesterday": messaged,
        }
        quits = patience < 0.01 + 0.3 * np.maximum(annoyance - 0.6, 0)
        return Outcome(lesson - GIFT_COST * (action == GIFT), following, quits, {"messaged": messaged})

    def expert(self, states: States) -> Floats:
        """The message that suits the level, unless the learner needs a rest."""
        level = (states.categorical["level"][:, None] == LEVELS).argmax(1)
        numeric = states.numeric
        strain = 0.7 * numeric["messaged_yesterday"] if self.hidden_state else numeric["annoyance"]
        return APPEAL[level] - 16 * strain[:, None] * INTRUSION

    def novice(self, states: States) -> Floats:
        """A reminder every day."""
        return np.broadcast_to([0.0, 0.0, 0.0, 2.0], states.allowed.shape)
