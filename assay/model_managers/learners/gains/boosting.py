"""Gradient boosting on LightGBM, with one model for each fold, stopped where their joint loss is least."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import lightgbm
import numpy as np
from scipy.special import expit, logit

from assay.core.arrays import Floats
from assay.model_managers.learners.gains.layers import Conjunction, Terms
from assay.model_managers.learners.gains.rows import FoldedRows, Target

Objective = Literal["l2", "poisson", "binary"]

_PATIENCE = 1.2
"""Rounds without progress, times the learning rate."""
_FEWEST_ROWS = 4
_SETTINGS = {
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "feature_pre_filter": False,
    "use_missing": False,
    "boost_from_average": False,
    "poisson_max_delta_step": 1e-3,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


class Family(NamedTuple):
    link: Callable[[Any], Any]
    mean: Callable[[Any], Any]
    curvature: Callable[[Any], Any]
    """Of the loss, at a mean."""


FAMILIES: dict[Objective, Family] = {
    "l2": Family(lambda mean: mean, lambda score: score, lambda _: 1.0),
    "poisson": Family(np.log, np.exp, lambda mean: mean),
    "binary": Family(logit, expit, lambda mean: mean * (1 - mean)),
}


class Stage(NamedTuple):
    """A run of rounds, which goes on from the best of the stage before."""

    learning_rate: float
    most_rounds: int
    min_samples_leaf: int
    max_depth: int
    num_leaves: int
    least_gain: float = 0.0
    """That a split needs, in variances of the noise. Where nothing matters, a split's gain is chi-squared."""
    least_progress: float = 0.0
    """The same of all its rounds together, out of fold. With less they are dropped."""


@dataclass(frozen=True)
class Booster:
    rows: FoldedRows

    def boost(
        self, models: Sequence[Terms], output: int, target: Target, objective: Objective, stages: Sequence[Stage]
    ) -> None:
        """Add trees to one output of each fold's model, starting from its constant and slopes."""
        fold = self.rows.fold[target.rows]
        if self._binned is None or np.bincount(fold, minlength=len(models)).min() < _FEWEST_ROWS:
            return
        target = target._replace(weight=target.weight / target.weight.mean())
        mean = np.average(target.values, weights=target.weight)
        noise = float(np.mean((target.weight * (target.values - mean)) ** 2))
        if not noise > 0:
            return
        curvature = FAMILIES[objective].curvature(mean)
        settings = _SETTINGS | {"objective": objective, "num_threads": self.rows.threads}
        boosters = []
        for number, model in enumerate(models):
            slopes, start = model.slopes[output].astype(np.float32), np.full(len(self.rows), model.constant[output])
            start += self.rows.matrix @ slopes if slopes.any() else 0
            booster = lightgbm.Booster(settings, self._part(target.take(fold != number), start))
            boosters.append(booster.add_valid(self._part(target.take(fold == number), start), "held_out"))
        shares = np.bincount(fold, target.weight).astype(float)
        for stage in stages:
            changes = {
                "learning_rate": stage.learning_rate,
                "max_depth": stage.max_depth,
                "num_leaves": stage.num_leaves,
                "min_data_in_leaf": stage.min_samples_leaf,
                "min_gain_to_split": stage.least_gain * noise / curvature,
                "lambda_l2": curvature * _prior_rows(len(fold)),
            }
            _run([booster.reset_parameter(changes) for booster in boosters], shares, stage, noise)
        for model, booster in zip(models, boosters, strict=True):
            for tree in booster.dump_model()["tree_info"]:
                _add_tree(model, output, tree["tree_structure"])

    @cached_property
    def _binned(self) -> Any:
        """Once, for every target and fold. None where no input varies."""
        matrix = self.rows.matrix
        if not np.ptp(matrix, axis=0).any():
            return None
        settings = _SETTINGS | {"num_threads": self.rows.threads}
        return lightgbm.Dataset(matrix, np.zeros(len(matrix), np.float32), params=settings).construct()

    def _part(self, target: Target, start: Floats) -> Any:
        part = self._binned.subset(target.rows.tolist()).construct()
        return part.set_label(target.values).set_weight(target.weight).set_init_score(start[target.rows])


def _prior_rows(rows: int) -> float:
    """A leaf is shrunk as if it had this many more rows with nothing to say."""
    return rows**0.5


def _run(boosters: list[Any], shares: Floats, stage: Stage, noise: float) -> None:
    """Leaves the boosters at their best round, which may be the one that they began with."""

    def loss() -> float:
        return float(shares @ [booster.eval_valid()[0][2] for booster in boosters])

    def rounds() -> list[int]:
        return [booster.current_iteration() for booster in boosters]

    first_loss, first_rounds = least, best = loss(), rounds()
    waited, growing = 0, boosters
    for _ in range(stage.most_rounds):
        growing = [booster for booster in growing if not booster.update()]  # which is true once no split is left
        waited += 1
        if (reached := loss()) < least:
            least, best, waited = reached, rounds(), 0
        if not growing or waited * stage.learning_rate >= _PATIENCE:
            break
    kept = best if first_loss - least > stage.least_progress * noise else first_rounds
    for booster, count in zip(boosters, kept, strict=True):
        for _ in range(booster.current_iteration() - count):
            booster.rollback_one_iter()


def _add_tree(model: Terms, output: int, root: dict[str, Any]) -> None:
    model.constant[output] += _lowest_leaf(root)
    for tests, value in _rules(root, ()):
        model.rules[tests, output] = model.rules.get((tests, output), 0.0) + value


def _rules(node: dict[str, Any], path: Conjunction) -> Iterator[tuple[Conjunction, float]]:
    """A row gets the lowest leaf's value, and at each split that it passes upward the step to that side's lowest."""
    if "leaf_value" not in node:
        low, high = node["left_child"], node["right_child"]
        below, above = ((*path, (node["split_feature"], side, node["threshold"])) for side in (False, True))
        yield tuple(sorted(above)), _lowest_leaf(high) - _lowest_leaf(low)
        yield from _rules(low, below)
        yield from _rules(high, above)


def _lowest_leaf(node: dict[str, Any]) -> float:
    return float(node["leaf_value"]) if "leaf_value" in node else _lowest_leaf(node["left_child"])
