import itertools
import math
import shutil
import signal
from dataclasses import replace

import pytest

from assay.core.errors import Interrupted
from assay.nets.learner import Learner
from assay.training.checkpoint import Checkpoint
from assay.training.fit import fit, load_best
from assay.training.together import Job, fit_together
from tests.logs import spec_for, two_step_log
from tests.training.plans import (
    DQN,
    TD3,
    ScriptedSelector,
    last_weights,
    metrics,
    plan_for,
    same_weights,
    setup_for,
    with_hook,
)


@pytest.fixture(scope="module")
def folds(discrete, tmp_path_factory):
    """With other rows, and so other constants in their losses, and with other widths."""
    spec = spec_for(two_step_log(200), ["stage"])
    return [discrete, setup_for(spec, tmp_path_factory.mktemp("narrow"))]


@pytest.fixture
def in_step(monkeypatch):
    """How many updates followed one of another learner, as they do only in a stack."""
    order, descend = [], Learner.descend
    monkeypatch.setattr(Learner, "descend", lambda own, *rest: (order.append(own), descend(own, *rest)))
    return lambda: sum(first is not second for first, second in itertools.pairwise(order))


def jobs_for(plans, folder, scores=None):
    def selector_of(own):
        return lambda: own and ScriptedSelector(*own)

    each = enumerate(zip(plans, scores or [None] * len(plans), strict=True))
    return [Job(plan, folder / str(number), selector_of(own)) for number, (plan, own) in each]


def assert_as_if_alone(jobs, reports):
    def curves(folder):
        return [{name: row[name] for name in row if "/" in name or "value" in name} for row in metrics(folder)]

    for job, report in zip(jobs, reports, strict=True):
        alone = job.folder.with_suffix(".alone")
        assert report == fit(job.plan, alone, job.make_selector())
        assert same_weights(last_weights(job.folder), last_weights(alone))
        assert same_weights(load_best(job.plan, job.folder).state_dict(), load_best(job.plan, alone).state_dict())
        assert curves(job.folder) == curves(alone)


@pytest.mark.parametrize(
    ("model", "options"),
    [(DQN, {}), ("ContextualBandit", {"accumulate_grad_batches": 2, "gradient_clip_val": 0.1})],
)
def test_folds_train_in_step_and_each_ends_as_it_would_alone(folds, tmp_path, in_step, model, options):
    jobs = jobs_for([plan_for(setup, model, **options) for setup in folds], tmp_path, [(1.0, 2.0), (2.0, 1.0)])
    reports = fit_together(jobs)

    assert in_step() >= 39
    assert [report.best_epoch for report in reports] == [2, 1]
    assert_as_if_alone(jobs, reports)


def test_actor_critics_with_other_rates_train_in_step(continuous, tmp_path, in_step):
    rates = [{"trainer_param": {"q_network_optimizer": {"Adam": {"lr": lr}}}} for lr in (0.01, 0.001)]
    jobs = jobs_for([plan_for(continuous, {"TD3": TD3["TD3"] | rate}, epochs=1) for rate in rates], tmp_path)
    reports = fit_together(jobs)

    assert in_step() == 19
    assert_as_if_alone(jobs, reports)


def test_a_signal_saves_every_fold_and_one_that_a_kill_left_behind_catches_up(folds, tmp_path):
    class Interrupting:
        def score(self, policy):
            signal.raise_signal(signal.SIGTERM)
            return {}

    jobs = jobs_for([plan_for(setup) for setup in (*folds, folds[0])], tmp_path)
    with pytest.raises(Interrupted):
        fit_together([replace(jobs[0], make_selector=Interrupting), *jobs[1:]])
    assert [Checkpoint.load(job.folder).updates for job in jobs] == [10, 10, 10]
    shutil.rmtree(jobs[2].folder)

    reports = fit_together(jobs)
    assert_as_if_alone(jobs, reports)
    assert fit_together([replace(job, make_selector=pytest.fail) for job in jobs]) == reports


def test_the_others_go_on_when_one_stops_early(folds, tmp_path):
    plans = [plan_for(setup, epochs=3, early_stopping={"patience": 1}) for setup in folds]
    jobs = jobs_for(plans, tmp_path, [(2.0, 1.0, math.nan), (1.0, 2.0, 3.0)])
    reports = fit_together(jobs)

    assert [(report.epochs, report.best_epoch) for report in reports] == [(2, 1), (3, 3)]
    assert_as_if_alone(jobs, reports)


def test_the_others_go_on_when_one_diverges(discrete, tmp_path):
    def plan(lr):
        optimizer = {"SGD": {"lr": lr, "lr_schedulers": {"Warmup": {"share": 1}}}}
        return plan_for(
            discrete, {"DiscreteDQN": DQN["DiscreteDQN"] | {"trainer_param": {"optimizer": optimizer}}}, 6, 32, 5
        )

    jobs = jobs_for([plan(0.01), plan(4.0)], tmp_path)
    steady, wild = reports = fit_together(jobs)

    assert (steady.epochs, steady.warnings) == (6, [])
    assert "diverged" in wild.warnings[0]
    assert_as_if_alone(jobs, reports)


@pytest.mark.parametrize("case", ["plug-in", "other operations", "other seeds", "little memory"])
def test_what_cannot_be_stacked_trains_one_after_another(discrete, tmp_path, in_step, case):
    plan = plan_for(discrete, epochs=1)
    small = replace(plan, resource_options=replace(plan.resource_options, memory=60_000))
    plans = {
        "plug-in": [with_hook(plan, lambda *_: None)] * 2,
        "other operations": [plan, plan_for(discrete, "DiscreteDQN", epochs=1)],
        "other seeds": [plan, replace(plan, seed=1)],
        "little memory": [small, small],
    }
    jobs = jobs_for(plans[case], tmp_path)
    reports = fit_together(jobs)

    assert in_step() == 1
    assert_as_if_alone(jobs, reports)
