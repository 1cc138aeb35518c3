"""A manager whose score in each epoch is written in its config, and a selector that reads it back."""

import math
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
from torch import nn

from assay.core.config.base import parse
from assay.core.config.fields import Fraction, Tunable
from assay.core.config.resources import ResourceOptions
from assay.core.files.atomic import write_text
from assay.evaluation.metrics import METRICS
from assay.model_managers.base import ModelManager
from assay.nets.learner import Learner
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.options import ServingOptions
from assay.training.fit import load_best
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from assay.tuning.check import check_sweep
from assay.tuning.options import TuningOptions
from assay.tuning.search.tunables import TrialConfig
from assay.tuning.sweep import sweep
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import bandit_log, spec_for

PEAK = (0.6, 0.9, 0.5)
STANDS_FOR_NAN = 0.001


@dataclass(frozen=True, kw_only=True)
class Scripted(ModelManager):
    level: Annotated[Fraction, Tunable(uniform=(0.1, 0.8))] = 0.3
    """Every epoch's score, under the script `steady`."""
    script: Annotated[str, Tunable()] = "steady"
    diary: str | None = None
    """A file that gets a line for each epoch trained. Training hangs at the line count in `<diary>.hang`."""
    meeting: str | None = None
    """A folder in which each process leaves its id. Training waits up to a minute for a second one."""

    def build_learner(self, problem):
        return ScriptedLearner(self)

    def build_serving_modules(self, learner, problem, options):
        return {"default_model": discrete_policy(learner.scorer, problem, options)}


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("score", torch.tensor(0.5))
        self.register_buffer("epoch", torch.tensor(0))

    def forward(self, state):
        return torch.stack([self.score, 1 - self.score]).log().expand(state.size(0), 2)


class ScriptedLearner(Learner):
    def __init__(self, manager):
        super().__init__()
        self.manager, self.scorer = manager, Scorer()

    def losses(self, batch):
        return {"reward": batch.reward.mean()}

    def learn(self, batches):
        epoch, manager = int(self.scorer.epoch), self.manager
        if manager.diary:
            _write_diary(Path(manager.diary), f"{manager.level} {epoch + 1}")
        if manager.meeting:
            _meet(Path(manager.meeting))
        if manager.script == "crash" and epoch == 1:
            raise ZeroDivisionError("as scripted")
        if manager.script == "die":
            os._exit(1)
        scores = {"steady": manager.level, "peak": PEAK[epoch % 3], "nan": STANDS_FOR_NAN, "crash": 0.99}
        self.scorer.score.fill_(scores[manager.script])
        self.scorer.epoch += 1
        self.updates += 1


def _write_diary(diary, line):
    hang = diary.with_suffix(".hang")
    if hang.exists() and len(diary.read_text().splitlines()) == int(hang.read_text()):
        write_text(diary.with_suffix(".hanging"), str(os.getpid()))
        while hang.exists():
            time.sleep(0.1)
    with diary.open("a") as file:
        print(line, file=file)


def _meet(folder):
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.1)


class ScriptReader:
    def __init__(self, plan):
        self.states = plan.setup.log.eval.load().states

    def score(self, policy):
        score = round(float(policy(self.states).probabilities[0, 0]), 5)
        return dict.fromkeys(METRICS, math.nan if score == STANDS_FOR_NAN else score)


def scripted_plan(folder, **settings):
    config = make_run_config({"input_table_spec": spec_for(bandit_log(200), ["x"]), "model": Scripted(**settings)})
    return TrainingPlan(
        manager=config.model,
        setup=prepare_setup(config, folder),
        num_epochs=4,
        serving_options=ServingOptions(exploration=0.0, temperature=1.0),
        use_gpu=False,
    )


def run_sweep(plan, folder, **options):
    return sweep(plan, parse(TuningOptions, options), folder, lambda: ScriptReader(plan))


def kept_score(outcome, folder):
    return float(load_best(outcome.plan, folder).scorer.score)


def checked_space(manager, trainer_options=None, warm_start=False, **options):
    base = TrialConfig(manager, trainer_options=trainer_options or TrainerOptions())
    options = parse(TuningOptions, options, key="tuning")
    return check_sweep(options, base, ResourceOptions(cpu=2), num_epochs=8, use_gpu=None, warm_start=warm_start)
