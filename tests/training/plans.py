"""Small training plans, and ways to look at what a fit left in its folder."""

import csv
from dataclasses import dataclass, replace

import torch

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.data.batches.options import ReaderOptions
from assay.data.prepare.identify import identify
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.setup import SetupData
from assay.data.spec import TableSpec
from assay.features.options import PreprocessingOptions
from assay.model_managers.learners.actor_critic.td3 import TD3Learner
from assay.model_managers.learners.q_learning.discrete_dqn import DQNLearner
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.model_managers.union import AnyModelManager
from assay.training.checkpoint import Checkpoint
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan

SMALL = {"FullyConnected": {"sizes": [16], "dropout_ratio": 0.1}}
DQN = {"DiscreteDQN": {"net_builder": SMALL}}
TD3 = {"TD3": {"actor_net_builder": SMALL, "critic_net_builder": SMALL}}


def setup_for(spec, folder, kind="discrete", earlier=None, options=None):
    log = prepare(parse(TableSpec, spec), Request(kind, gamma=0.9), folder)
    kept = earlier and earlier.normalization_data_map
    setup = SetupData(log, identify(log, options or PreprocessingOptions(), 0, kept))
    setup.save(folder / "setup.json")
    return setup


def simulated_setup(simulator, episodes, folder):
    spec = simulator.config(simulator.log(episodes))["input_table_spec"]
    return setup_for(spec, folder, simulator.schema.kind)


def plan_for(setup, model=DQN, epochs=2, batch_size=32, updates_per_epoch=10, **options):
    return TrainingPlan(
        manager=parse(AnyModelManager, model),
        setup=setup,
        num_epochs=epochs,
        reader_options=ReaderOptions(minibatch_size=batch_size),
        trainer_options=parse(TrainerOptions, {"updates_per_epoch": updates_per_epoch, **options}),
        resource_options=ResourceOptions(gpu=0),
    )


def with_hook(plan, hook):
    """The DQN or TD3 calls `hook(learner, batch, losses)` on each training batch, which may change the losses."""

    class HookedLearner(DQNLearner if isinstance(plan.manager, DiscreteDQN) else TD3Learner):
        def losses(self, batch):
            losses = super().losses(batch)
            if self.training:
                hook(self, batch, losses)
            return losses

    @dataclass(frozen=True, kw_only=True)
    class Hooked(type(plan.manager)):
        def build_learner(self, problem):
            return HookedLearner(self, problem)

    return replace(plan, manager=Hooked(**vars(plan.manager)))


class ScriptedSelector:
    """Gives the epochs the scores that a test wants them to have."""

    def __init__(self, *scores):
        self.scores = iter(scores)

    def score(self, policy):
        return {"cautious_value": next(self.scores)}


def last_weights(folder):
    return Checkpoint.load(folder).weights


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def metrics(folder):
    with (folder / "metrics.csv").open(newline="") as file:
        return [{name: float(value) for name, value in row.items() if value} for row in csv.DictReader(file)]


def pretend_gpus(monkeypatch, count, **answers):
    usual = {
        "device_count": lambda: count,
        "is_available": lambda: count > 0,
        "init": lambda: None,
        "get_device_capability": lambda _: (8, 6),
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90", "compute_90"],
    }
    for name, answer in (usual | answers).items():
        monkeypatch.setattr(torch.cuda, name, answer)
