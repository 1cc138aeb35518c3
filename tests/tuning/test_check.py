"""What is refused before Ray starts, and how resources are divided."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining
from ray.tune.search.optuna import OptunaSearch

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.model_managers.base import ModelManager
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.model_managers.union import AnyModelManager
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from assay.tuning.objective import EPOCH, Objective
from assay.tuning.options import TuningOptions
from assay.tuning.search.schedulers import build_scheduler
from assay.tuning.trials.resources import TrialResources
from tests.tuning.scripted import Scripted, checked_space

LR = "trainer_param.optimizer.lr"
RATES = {"loguniform": [1e-4, 1e-2]}
SIZES = {"net_builder.sizes": {"choice": [[8], [16, 16]]}}
CLUSTER = {"address": "127.0.0.1:6379", "storage_path": "shared"}


class NamedTrial(str):
    trial_id = property(str)


REFUSALS = [
    ({"search_space": {"lr": RATES}}, f"unknown path. Did you mean '{LR}'"),
    ({"search_space": {"model.DiscreteDQN.trainer_param.optimizer.Adam.lr": RATES}}, f"Did you mean '{LR}'"),
    ({"search_space": {"trainer_param.cql_wieght": RATES}}, "Did you mean 'trainer_param.cql_weight'"),
    ({"search_space": {"trainer_param.rl.gamma": {"uniform": [0.5, 0.9]}}}, "gamma can't be swept"),
    ({"search_space": {"trainer_param.rl": {"choice": [{"gamma": 0.123}]}}}, "changes gamma"),
    ({"search_space": {"model": {"choice": ["DiscreteDQN", "ContextualBandit"]}}}, "changes gamma"),
    ({"search_space": {"model": {"choice": ["DiscreteDQN", "IQL"]}}}, "another kind of action"),
    ({"search_space": {"model": {"choice": ["DiscreteDQM"]}}}, "Did you mean 'DiscreteDQN'"),
    ({"search_space": {"eval_parameters.calc_cpe_in_training": {"choice": [False]}}}, "changes eval_parameters"),
    ({"search_space": {LR: {"uniform": [0, 1]}}}, "greater than 0"),
    ({"search_space": {"reader_options.minibatch_size": {"uniform": [8, 64]}}}, "integer"),
    ({"search_space": {LR: {"uniform": [2, 1]}}}, "low below high"),
    ({"search_space": {LR: {"log_uniform": [1, 2]}}}, "Did you mean 'loguniform'"),
    ({"search_space": {LR: {"choice": [1], "grid": [1]}}}, "exactly one"),
    ({"search_space": {LR: [0.1, 0.2]}}, "should be a range"),
    ({"search_space": {LR: tune.sample_from(lambda _: 0.1)}}, "sample_from"),
    ({"search_space": {LR: {"grid": [0.1]}}, "searcher": "optuna"}, "a grid needs searcher random"),
    ({"search_space": SIZES, "scheduler": "pbt"}, "pbt carries weights"),
    ({"search_space": SIZES, "scheduler": PopulationBasedTraining(custom_explore_fn=dict)}, "pbt carries weights"),
    ({"search_space": SIZES, "warm_start": True}, "warmstart_path"),
    ({"search_space": {"trainer_options.gradient_clip_val": RATES}, "scheduler": "pbt"}, "perturbs a number"),
    ({"scheduler": "pbt", "searcher": "optuna"}, "needs tuning.searcher random"),
    ({"scheduler": "pbt", "searcher": "hyperopt"}, "needs tuning.searcher random"),
    ({"scheduler": "asah"}, "Did you mean 'asha'"),
    ({"scheduler_kwargs": {"grace": 1, "brackets": 1}}, "scheduler_kwargs.grace: unknown key"),
    ({"scheduler_kwargs": {"max_t": 100}}, "follows from num_epochs"),
    ({"scheduler_kwargs": {"grace_period": 100}}, "over 8 epochs"),
    ({"scheduler": ASHAScheduler(), "scheduler_kwargs": {"brackets": 2}}, "its constructor"),
    ({"scheduler": ASHAScheduler(metric="loss")}, "without a metric"),
    ({"scheduler": ASHAScheduler(mode="min")}, "without a metric"),
    ({"searcher": OptunaSearch({"x": tune.uniform(0, 1)}, metric="loss", mode="min")}, "a space of its own"),
    ({"searcher_kwargs": {"seed": 1}}, "hyperopt and optuna"),
    ({"searcher": "optuna", "searcher_kwargs": {"n_startup": 1}}, "Did you mean 'n_startup_trials'"),
    ({"exclude": ["lr"]}, f"Did you mean '{LR}'"),
    ({"exclude": ["trainer_param"]}, "space is empty"),
    ({"use_defaults": False}, "space is empty"),
    ({"points_to_evaluate": [{"net_builder.sizes": [8]}]}, "not in the search space"),
    ({"points_to_evaluate": [{LR: -1}]}, "points_to_evaluate.0 gives a value that is not valid"),
    ({"points_to_evaluate": [{}, {LR: 1}], "num_samples": 1}, "more points than"),
    ({"metric": "cautious"}, "Did you mean 'cautious_value'"),
    ({"further_metrics": "nonsense"}, "unknown metric"),
    ({"cpu_per_trial": 3}, "2 core"),
    ({"address": "127.0.0.1:6379"}, "needs `storage_path`"),
    ({**CLUSTER, "scheduler": "pbt", "max_concurrent_trials": 2}, "can't limit"),
    ({"experiment_name": "../up"}, "experiment_name"),
    ({"trainer_options": TrainerOptions(devices=2)}, "one process"),
    ({"trainer_options": TrainerOptions(profiler="simple")}, "profiler"),
    ({"trainer_options": TrainerOptions(find_learning_rate=True)}, "find_learning_rate sets"),
]


@pytest.mark.parametrize(("options", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_a_sweep_that_cannot_work_is_refused(options, message):
    with pytest.raises(ConfigError) as caught:
        checked_space(DiscreteDQN(), **options)
    assert message in str(caught.value)


def test_a_manager_without_a_default_space_says_so():
    with pytest.raises(ConfigError, match="ModelManager has no default search space"):
        checked_space(ModelManager())


def test_a_setting_without_effect_is_not_swept():
    sarsa = parse(AnyModelManager, {"DiscreteDQN": {"trainer_param": {"rl": {"maxq_learning": False}}}})
    assert "trainer_param.sarsa_share" not in checked_space(sarsa).dimensions
    with pytest.raises(ConfigError, match="has no effect"):
        checked_space(sarsa, search_space={"trainer_param.sarsa_share": {"uniform": [0, 1]}})


def test_a_schedulers_rungs_follow_from_the_epochs_and_its_arguments():
    def rungs(epochs, **kwargs):
        options = TuningOptions(scheduler_kwargs=kwargs)
        scheduler = build_scheduler(options, checked_space(DiscreteDQN()), Objective(options.metric), epochs)
        return scheduler.debug_string().count("Iter")

    assert (rungs(1), rungs(9, grace_period=1, reduction_factor=2), rungs(9, grace_period=9)) == (1, 4, 1)


@pytest.mark.parametrize(
    ("options", "cpus", "gpus", "workers", "gpu"),
    [
        ({}, 4, 0, 4, 0),
        ({}, 64, 0, 8, 0),
        ({"cpu_per_trial": 3}, 8, 0, 2, 0),
        ({"max_concurrent_trials": 1}, 8, 0, 1, 0),
        ({}, 3, 1, 3, 0.33),
        ({}, 3, 2, 3, 0.5),
        ({"gpu_per_trial": 0.4}, 16, 2, 4, 0.4),
        ({"gpu_per_trial": 0}, 2, 1, 2, 0),
    ],
)
def test_cores_and_gpus_are_never_oversubscribed(options, cpus, gpus, workers, gpu):
    allotment = TrialResources.divide(TuningOptions(**options), cpus, gpus, trials=8)
    assert (allotment.workers, allotment.gpu) == (workers, gpu)


def test_a_clusters_gpus_go_to_the_trials_though_the_driver_has_none():
    def allot(**plan):
        plan = TrainingPlan(DiscreteDQN(), setup=None, **plan)
        allotment = TrialResources.of_cluster(plan, TuningOptions(), 8, {"CPU": 16.0, "GPU": 4.0})
        return allotment.workers, allotment.gpu

    assert allot() == allot(use_gpu=True) == (8, 0.5)
    assert allot(resource_options=ResourceOptions(cpu=4, gpu=1)) == (4, 0.25)
    assert allot(use_gpu=False) == (8, 0)
    with pytest.raises(ConfigError, match=r"ask for 5 GPU.*cluster has 4"):
        allot(resource_options=ResourceOptions(gpu=5))


@pytest.mark.parametrize("name", ["asha", "median"])
def test_the_configs_own_trial_is_never_stopped_early(name):
    def decision(**more):
        options = TuningOptions(scheduler=name, **more)
        scheduler = build_scheduler(options, checked_space(DiscreteDQN()), Objective(options.metric), epochs=4)
        controller = SimpleNamespace(get_live_trials=list)
        for number in (4, 3, 2, 1):  # the first trial reports last, and worst
            trial = NamedTrial(f"trial_00{number}")
            scheduler.on_trial_add(controller, trial)
            verdict = scheduler.on_trial_result(controller, trial, {EPOCH: 1, "best_cautious_value": number})
        return verdict

    assert (decision(), decision(points_to_evaluate=())) == ("CONTINUE", "STOP")


def test_a_stores_keys_are_refused_in_storage_path_and_the_bare_uri_is_not():
    with pytest.raises(ConfigError, match="holds a secret") as refusal:
        parse(TuningOptions, {"storage_path": "s3://AKIA:s3cr3t@team/sweeps"})

    assert "s3cr3t" not in str(refusal.value)
    assert parse(TuningOptions, {"storage_path": "s3://team/sweeps?region=eu-west-1"}).storage_path


@dataclass(frozen=True, kw_only=True)
class Licensed(Scripted):
    api_key: str = ""


def test_a_secret_is_not_swept_and_the_fields_beside_it_are():
    manager = Licensed(api_key="s3cr3t-one")

    with pytest.raises(ConfigError, match=r"search_space\.api_key holds a secret"):
        checked_space(manager, search_space={"api_key": {"choice": ["s3cr3t-one", "s3cr3t-two"]}})
    assert list(checked_space(manager, search_space={"level": {"uniform": [0.1, 0.8]}}).dimensions) == ["level"]
