"""One tiny problem with a known best policy, in each kind of action, and short ways to train on it."""

import functools
import operator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.data.batches.batch import Batch
from assay.data.batches.options import ReaderOptions
from assay.data.prepare.identify import identify
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.problem import Problem
from assay.data.schema import LogSchema, SlateSchema
from assay.data.setup import SetupData
from assay.data.spec import TableSpec
from assay.features.normalization import NormalizationData
from assay.features.options import PreprocessingOptions
from assay.features.spec import FeatureSpec
from assay.model_managers.union import AnyModelManager
from assay.serving.options import ServingOptions
from assay.training.fit import fit, load_best
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from tests.logs import spec_for

FEATURES = ["stage", "invested", "side"]


def investment_log(kind, skilled=False, episodes=1000):
    """An action is a level from 0 to 1. The first earns 1 - level at once, and 3 * level a step later.

    The second earns 1 where it is on the episode's side. Only a `skilled` logger leans toward the best actions.
    """
    rng = np.random.default_rng(0)
    right = rng.integers(2, size=episodes)
    best = np.c_[np.ones(episodes), right]
    miss = rng.random((episodes, 2)) * (0.2 if skilled else 1)
    chance_of_miss = 0.2 if skilled else 0.55
    if kind != "continuous":
        miss = rng.random((episodes, 2)) < chance_of_miss
    level, stage = abs(best - miss), np.tile([0, 1], episodes)
    columns = {
        "mdp_id": np.repeat(np.arange(episodes), 2),
        "sequence_number": stage,
        "stage": stage,
        "invested": np.c_[np.zeros(episodes), level[:, 0]].ravel(),
        "side": np.array(["left", "right"])[np.repeat(right, 2)],
        "reward": np.c_[1 - level[:, 0], 3 * level[:, 0] + 1 - miss[:, 1]].ravel(),
        "terminal": stage == 1,
    }
    if kind == "continuous":
        return pa.table(columns | {"action": 10 + 10 * level.ravel()})
    columns["action_probability"] = np.where(miss.ravel(), chance_of_miss, 1 - chance_of_miss)
    if kind == "discrete":
        return pa.table(columns | {"action": np.array(["0_low", "1_high"])[level.ravel().astype(int)]})
    if kind == "slates":
        single = {name: values for name, values in columns.items() if name != "mdp_id"}
        return pa.table(single | {"action": level.ravel().astype(int), "position": np.ones(len(stage))})
    if kind == "items":
        return pa.table(columns | {"action": level.ravel().astype(int)})
    offered = [{"level": 0.0}, {"level": 1.0}]
    chosen = [offered[int(one)] for one in level.ravel()]
    return pa.table(columns | {"action": chosen, "possible_actions": [offered] * len(chosen)})


def served_levels(policy, kind):
    """What a file or module does at the first step on each side, and then at the second."""
    later = torch.tensor([0.0, 0.0, 1.0, 1.0], dtype=torch.float64)
    inputs = (
        {"stage": later, "invested": 0.9 * later if kind == "continuous" else later},
        {"side": ["left", "right"] * 2},
    )
    if kind == "continuous":
        return ((policy(*inputs, None)["action"][:, 0] - 10) / 10).tolist()
    if kind in ("items", "slates"):
        items = {"item:level": torch.tensor([0.0, 1.0])}, {"item:id": ["0", "1"]}
        outputs = policy(*map(operator.or_, inputs, items), None, torch.tensor([[0, 1]] * 4))
        return (outputs["rankings"].flatten() if kind == "slates" else outputs["probabilities"].argmax(1)).tolist()
    candidates = [torch.tensor([[[0.0], [1.0]]] * 4, dtype=torch.float64)] if kind == "parametric" else []
    return policy(*inputs, None, *candidates)["probabilities"].argmax(1).tolist()


def setup_for(table, features, folder, kind="discrete"):
    items = {"table_name": pa.table({"id": [0, 1], "level": [0.0, 1.0]}), "id": "id"}
    spec = spec_for(table, features, item_table=items if kind in ("items", "slates") else None)
    spec["columns"] |= {"position": "position"} if kind == "slates" else {}
    log = prepare(parse(TableSpec, spec), Request(kind, gamma=0.9), folder)
    return SetupData(log, identify(log, PreprocessingOptions(), 0))


def plan_for(model, setup, updates, seed=0):
    manager = parse(AnyModelManager, model)
    makes_updates = manager.build_learner(setup.problem()).optimizer_specs
    return TrainingPlan(
        manager=manager,
        setup=setup,
        num_epochs=1,
        seed=seed,
        reader_options=ReaderOptions(minibatch_size=128),
        trainer_options=TrainerOptions(updates_per_epoch=updates if makes_updates else None),
        resource_options=ResourceOptions(gpu=0),
    )


@dataclass(frozen=True)
class Trained:
    plan: TrainingPlan
    learner: torch.nn.Module

    @functools.cached_property
    def modules(self):
        return self.plan.manager.build_serving_modules(self.learner, self.plan.setup.problem(), ServingOptions())

    @property
    def policy(self):
        return self.modules["default_model"]


def train(model, setup, folder, updates=300, seed=0):
    plan = plan_for(model, setup, updates, seed=seed)
    fit(plan, folder, None, quiet=True)
    return Trained(plan, load_best(plan, folder))


def problem_of(kind="discrete", actions=("A", "B"), **figures):
    """Of a log with one feature, without the log."""
    features = NormalizationData(features={"x": FeatureSpec(feature_type="CONTINUOUS")})
    schema = LogSchema(
        kind=kind,
        actions=list(actions),
        numeric=["x"],
        categorical=[],
        has_propensities=True,
        sequential=True,
        action_low=[0.0] * len(actions) * (kind == "continuous"),
        action_high=[1.0] * len(actions) * (kind == "continuous"),
        slates=SlateSchema(positions=["1", "2"], has_one_reward=True, mean_length=2.0) if kind == "slates" else None,
    )
    usual = {"rows": 1000, "reward_low": 0.0, "reward_high": 100.0, "reward_mean": 20.0, "reward_mean_absolute": 20.0}
    usual |= {"reward_deviation": 30.0, "terminal_share": 0.1}
    return Problem(schema=schema, normalization={"state": features, "action": features}, **usual | figures)


def batch_of(rows=1, **fields):
    """Transitions from x = 0 to x = 1 by the first of two actions, unless `fields` say otherwise."""
    usual = {"state": [0.0], "action": 0, "reward": 0.0, "discount": 0.9, "allowed": [True, True], "propensity": 0.5}
    usual |= {"next_state": [1.0], "next_action": 0, "next_action_known": True, "next_allowed": [True, True]}
    tensors = {name: torch.tensor([value] * rows) for name, value in usual.items()}
    return Batch(**tensors | {name: torch.as_tensor(values) for name, values in fields.items()})
