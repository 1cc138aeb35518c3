"""Episodes for the calibration study: machines that are run gently or hard, or serviced. Each log has its own kind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from assay.core.arrays import Floats
from assay.policy.policy import Policy
from benchmarks.random_bandits import Log, Rng, draw, states_of

EPISODES, STEPS, GAMMA = 800, 15, 0.85
_FEATURES = ["heat", "load", "size"]
_GENTLE, _HARD, _SERVICE = range(3)
_TRUTH_EPISODES, _TRUTH_STEPS = 10_000, 45


@dataclass(frozen=True, kw_only=True)
class Machines:
    """Running hard yields more and heats a machine, and a hot one yields less and breaks. The log is cut off."""

    gain: float
    """Of running hard. With 0, no action has any effect."""
    logger: Floats
    """[4, 3]: its log-odds, by 1, the heat, the load and the operator's hunch."""
    hunch_lasts: float = 0.0
    """A hunch of a good day is right, and no feature holds it. This is its correlation from day to day."""
    wear_limit: float = np.inf
    """Beyond this fading count of hard days, which no feature holds either, a machine soon breaks."""

    def log(self, rng: Rng) -> Log:
        model = {"DiscreteDQN": {"trainer_param": {"rl": {"gamma": GAMMA}}}}
        return Log(self._play(rng, None, EPISODES, STEPS), self.true_lift, {"state_features": _FEATURES}, model)

    def true_lift(self, policy: Policy) -> float:
        return self._value(policy) - self._logged_value

    @cached_property
    def _logged_value(self) -> float:
        return self._value(None)

    def _value(self, policy: Policy | None) -> float:
        table = self._play(np.random.default_rng(0), policy, _TRUTH_EPISODES, _TRUTH_STEPS)
        return float(table.reward @ GAMMA**table.sequence_number / _TRUTH_EPISODES)

    def _play(self, rng: Rng, policy: Policy | None, count: int, steps: int) -> pd.DataFrame:
        """The same random numbers are drawn whatever the policy."""
        heat, load, size, hunch = rng.normal(size=(4, count))
        wear, running, days, matters = np.zeros(count), np.ones(count, bool), [], self.gain > 0
        for step in range(steps):
            seen = pd.DataFrame({"heat": heat, "load": load, "size": size}).round(3)
            chances = 0.7 * softmax(np.c_[np.ones(count), heat, load, hunch] @ self.logger, 1) + 0.1
            if policy:
                chances = policy(states_of(seen, _FEATURES, 3)).probabilities
            action, noise = draw(rng, chances), rng.normal(size=(4, count))
            hard, serviced = matters * (action == _HARD), matters * (action == _SERVICE)
            output = 1 + 0.2 * size + 0.4 * hunch - 0.3 * heat + self.gain * hard * expit(2 * load) - 0.4 * serviced
            wear = 0.8 * wear + hard
            breaks = rng.random(count) < 0.01 + 0.2 * expit(3 * (heat - 2)) + 0.5 * (wear > self.wear_limit)
            day = seen.assign(mdp_id=np.arange(count), sequence_number=step, action=action, terminal=breaks)
            day = day.assign(action_probability=chances[np.arange(count), action], reward=output + 0.5 * noise[0])
            days.append(day[running])
            heat = 0.7 * heat + 0.3 * hard - 0.5 * serviced + 0.4 * noise[1]
            load = 0.5 * load + 0.87 * noise[2]
            hunch = self.hunch_lasts * hunch + np.sqrt(1 - self.hunch_lasts**2) * noise[3]
            running = running & ~breaks
        return pd.concat(days, ignore_index=True)


def _logger(rng: Rng, hunch: float) -> Floats:
    return rng.normal(size=(4, 3)) * np.array([[0.5], [0.5], [0.5], [hunch]])


def nothing_hidden(rng: Rng) -> Log:
    return Machines(gain=rng.uniform(0.3, 2), logger=_logger(rng, 0)).log(rng)


def confounded(rng: Rng) -> Log:
    """No action has an effect, and the logger goes by its hunch."""
    return Machines(gain=0, logger=_logger(rng, 1.5), hunch_lasts=rng.choice([0, 0.5, 0.9])).log(rng)


def hidden_wear(rng: Rng) -> Log:
    return Machines(gain=rng.uniform(0.3, 2), logger=_logger(rng, 0), wear_limit=rng.uniform(2, 4)).log(rng)
