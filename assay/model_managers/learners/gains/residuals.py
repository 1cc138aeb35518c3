"""The nuisance models, and the residuals that they leave. Each row's come from models that didn't learn from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from assay.core.arrays import Floats
from assay.model_managers.learners.gains.boosting import FAMILIES, Booster, Objective, Stage
from assay.model_managers.learners.gains.layers import Terms
from assay.model_managers.learners.gains.ridge import ridge
from assay.model_managers.learners.gains.rows import FoldedRows, Target

_NUISANCE = (Stage(learning_rate=0.3, most_rounds=60, min_samples_leaf=20, max_depth=3, num_leaves=6, least_gain=10.0),)
_COMMON = 0.05
"""An action with this share of the decisions gets a model of its probability."""
_LIKELY = 0.22
"""Where an action is less likely, the other actions' rows would be over three quarters of its work, to little gain."""
_MOST_CORRECTION, _MOST_ODDS, _MOST_INVERSE_PROPENSITY = 10.0, 4.0, 20.0
_LEAST_SPREAD, _MOST_SPREAD = 0.1, 20.0
"""Of the mean one."""


@dataclass(frozen=True)
class Residualized:
    rows: FoldedRows
    chances: Floats
    """float32 [N, A]: e, the logger's probabilities as far as the features tell them."""
    spread: Floats
    """[N]: s, the expected distance between the reward and its level, and a little more."""
    log_spread: Terms
    values: Floats
    """[N]: (reward - m) / s"""
    weight: Floats
    """[N], with a mean of 1: the sample weight, times s, times e over the logged propensity.

    By s, a group's mean has the sign of its gain in the reward's units. The ratio undoes what the logger knew beyond
    the features.
    """

    @classmethod
    def of(cls, booster: Booster) -> Self:
        rows, episodes = booster.rows, booster.rows.episodes
        every, chances, weight = np.arange(len(rows)), _chances(booster), episodes.row_weight
        if episodes.propensity is not None:
            weight = weight * np.minimum(chances[every, episodes.action] / episodes.propensity, _MOST_CORRECTION)
        centred = episodes.reward - np.average(episodes.reward, weights=weight)
        unit = np.average(abs(centred), weights=weight) or 1.0
        left = centred / unit - _fit(booster, Target(every, centred / unit, weight), "l2")[1]
        typical = np.average(abs(left), weights=weight) or 1.0
        models, spread = _fit(booster, Target(every, abs(left) / typical + _LEAST_SPREAD, weight), "poisson")
        spread = spread.clip(_LEAST_SPREAD, _MOST_SPREAD)
        log_spread = rows.blank(1)[0].add(models, 1.0)
        log_spread.constant += np.log(unit * typical)
        weight = weight * spread
        return cls(
            rows, chances, unit * typical * spread, log_spread, left / (typical * spread), weight / weight.mean()
        )

    def target(self, action: int) -> Target:
        """Its mean in a state is the action's g.

        Where the action is likely, the rows that didn't take it count too: they fall short by what it gains.
        """
        episodes, chance = self.rows.episodes, self.chances[:, action].astype(float)
        is_own = episodes.action == action
        rows = np.flatnonzero(is_own | (chance >= _LIKELY))
        odds, is_own = chance[rows] / np.maximum(1 - chance[rows], 1e-6), is_own[rows]
        values = self.values[rows] * np.where(is_own, 1, -1 / odds)
        return Target(rows, values, self.weight[rows] * np.where(is_own, 1, np.minimum(odds, _MOST_ODDS) ** 2))

    def explained(self, relative: Floats) -> Floats:
        """[N]: the part of `values` that a model's g [N, A] accounts for."""
        taken = relative[np.arange(len(relative)), self.rows.episodes.action]
        return np.asarray(taken - np.einsum("na,na->n", self.chances, relative), float)

    def doubly_robust(self, relative: Floats) -> Floats:
        """[N, A]: unbiased scores of each action's gain, in the reward's units (Dudik et al., 2011)."""
        episodes, every = self.rows.episodes, np.arange(len(relative))
        propensity = self.chances[every, episodes.action] if episodes.propensity is None else episodes.propensity
        scores = relative - np.einsum("na,na->n", self.chances, relative, dtype=float)[:, None]
        inverse = np.minimum(1 / propensity, _MOST_INVERSE_PROPENSITY * self.rows.actions)
        scores[every, episodes.action] += (self.values - scores[every, episodes.action]) * inverse
        scores *= self.spread[:, None]
        return scores


def _chances(booster: Booster) -> Floats:
    rows, episodes = booster.rows, booster.rows.episodes
    allowed, weight = episodes.states.allowed[: len(rows)], episodes.row_weight
    taken = np.bincount(episodes.action, weight, rows.actions)
    chances = allowed * (taken / np.maximum(np.einsum("n,na->a", weight, allowed), 1e-12)).astype(np.float32)
    for action in np.flatnonzero(taken >= _COMMON * len(rows)):
        if episodes.propensity is not None and not np.ptp(episodes.propensity[episodes.action == action]):
            continue  # a fixed split, which no feature foretells
        possible = np.flatnonzero(allowed[:, action])
        if not (is_own := episodes.action[possible] == action).all():
            chances[possible, action] = _fit(booster, Target(possible, is_own * 1.0, weight[possible]), "binary")[1]
    return np.asarray(chances / chances.sum(1, keepdims=True))


def _fit(booster: Booster, target: Target, objective: Objective) -> tuple[list[Terms], Floats]:
    """Each fold's model, and the predicted means of the target's rows."""
    family, mean = FAMILIES[objective], np.average(target.values, weights=target.weight)
    # Trees start from a linear model, which is one Newton step from the mean.
    models = ridge(booster.rows, [target._replace(values=target.values / family.curvature(mean))])
    for model in models:
        model.constant += family.link(mean)
    booster.boost(models, 0, target, objective, _NUISANCE)
    return models, family.mean(booster.rows.out_of_fold(models)[target.rows, 0].astype(float))
