"""Spaces, points and proposals, which need no running Ray."""

from dataclasses import dataclass, field
from typing import Annotated

import pytest
from ray import tune
from ray.tune.search import Searcher

from assay.core.config.base import Config, parse
from assay.core.config.fields import Count, Tunable
from assay.model_managers.bandit.manager import ContextualBandit
from assay.model_managers.base import ModelManager
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.model_managers.union import BUILT_IN
from assay.tuning.options import TuningOptions
from assay.tuning.search.domains import Dimension
from assay.tuning.search.memory import SweepMemory
from assay.tuning.search.proposer import Proposer
from assay.tuning.search.searchers import build_searcher
from assay.tuning.state import SweepState
from assay.tuning.trials.history import HISTORY_FILE, Epoch, TrialHistory
from tests.tuning.scripted import Scripted, checked_space

LR = "trainer_param.optimizer.lr"
BATCH = "reader_options.minibatch_size"


@dataclass(frozen=True, kw_only=True)
class Inner(Config):
    width: Annotated[Count, Tunable(choice=(8, 16), shapes_network=True)] = 8
    rounds: Annotated[Count, Tunable(randint=(1, 5))] = 2


@dataclass(frozen=True, kw_only=True)
class Nested(ModelManager):
    inner: Inner = field(default_factory=Inner)


def report(state, name, *values, params=None):
    params = params or state.entries[name].params
    epochs = [
        Epoch(number=number, params=params, metrics={"cautious_value": value}, seconds=1.0)
        for number, value in enumerate(values, 1)
    ]
    state.take_checkpoint(name, lambda folder: TrialHistory(epochs).save(folder / HISTORY_FILE))


def propose(manager, folder, seed=0, score=lambda params: 0.0, most=None, memory=None, **values):
    """Every trial's params, where each trial ends before the next is asked for."""
    options, space = parse(TuningOptions, values), checked_space(manager, **values)
    state = SweepState(folder, options, epochs=1, memory=memory)
    seed = state.memory.seed if state.memory else seed
    proposer = Proposer(options, space, build_searcher(options, space, state.objective, seed), state, seed)
    for number in range(most or proposer.total):
        config = proposer.suggest(str(number))
        if config == Searcher.FINISHED:
            break
        report(state, config["trial"], score(config))
        proposer.on_trial_complete(str(number))
        state.end(config["trial"])
    return [entry.params for entry in state.entries.values()]


@pytest.mark.parametrize("manager", BUILT_IN)
def test_every_default_space_gives_valid_and_different_configs(manager, tmp_path):
    space = checked_space(manager())
    configs = [space.config(params) for params in propose(manager(), tmp_path)]
    assert configs[0].identity == space.base.identity
    assert len({config.identity for config in configs}) == 8


def test_tunables_are_found_in_a_users_nested_config():
    assert list(checked_space(Nested()).dimensions) == ["inner.width", "inner.rounds"]


@pytest.mark.parametrize("options", [{"scheduler": "pbt"}, {"warm_start": True}])
def test_the_default_space_leaves_shapes_out_where_weights_are_carried(options):
    assert list(checked_space(Nested(), **options).dimensions) == ["inner.rounds"]


def test_a_space_replaces_the_default_unless_it_is_merged():
    space = {"inner.rounds": {"choice": [7, 9]}, BATCH: {"choice": [32, 64]}}
    assert set(checked_space(Nested(), search_space=space).dimensions) == set(space)
    merged = checked_space(Nested(), search_space=space, use_defaults=True).dimensions
    assert (set(merged), merged["inner.rounds"].choices) == ({"inner.width", *space}, [7, 9])
    assert list(checked_space(Nested(), search_space=space, use_defaults=True, exclude="inner").dimensions) == [BATCH]


@pytest.mark.parametrize(
    ("domain", "expected"),
    [
        (tune.uniform(1, 2), 1.5),
        (tune.loguniform(1e-4, 1e-2), 1e-3),
        (tune.randint(1, 6), 3),
        (tune.lograndint(1, 101), 10),
        (tune.quniform(0, 1.2, 0.4), 0.4),
        (tune.randn(2, 1), 2),
        (tune.choice([5, 1, 9]), 1),
    ],
)
def test_the_middle_of_a_range(domain, expected):
    assert Dimension.of(domain).middle == pytest.approx(expected)


@pytest.mark.parametrize("searcher", ["random", "hyperopt", "optuna"])
def test_points_run_first_filled_in_and_without_duplicates(tmp_path, searcher):
    space = {LR: {"loguniform": [1e-4, 1e-2]}, BATCH: {"choice": [32, 64, 128]}}
    points = [{LR: 0.3}, {BATCH: 32}, {LR: 0.3, BATCH: 64}]
    trials = propose(DiscreteDQN(), tmp_path, search_space=space, points_to_evaluate=points, searcher=searcher)
    assert trials[:2] == [{LR: 0.3, BATCH: 64}, {LR: pytest.approx(1e-3), BATCH: 32}]
    assert len(trials) == 8
    assert all(1e-4 <= trial[LR] <= 1e-2 for trial in trials[2:])


def test_an_empty_list_of_points_leaves_the_own_config_out(tmp_path):
    assert {"level": 0.3} not in propose(Scripted(), tmp_path, points_to_evaluate=[])


@pytest.mark.parametrize("searcher", ["random", "hyperopt", "optuna"])
def test_a_finite_space_is_gone_through_once(tmp_path, searcher):
    trials = propose(Nested(), tmp_path, num_samples=30, searcher=searcher)
    assert sorted(tuple(trial.values()) for trial in trials) == [(w, r) for w in (8, 16) for r in range(1, 5)]


def test_a_grid_is_covered_by_default(tmp_path):
    space = {"inner.width": {"grid": [1, 2, 3]}, "inner.rounds": tune.grid_search([4, 5, 6, 7])}
    trials = propose(Nested(), tmp_path, search_space=space)
    assert [tuple(trial.values()) for trial in trials[1:]] == [(w, r) for w in (1, 2, 3) for r in (4, 5, 6, 7)]


def test_random_draws_cover_the_range_evenly(tmp_path):
    space = {"level": {"uniform": [0, 1]}}
    trials = propose(Scripted(), tmp_path, search_space=space, points_to_evaluate=[], num_samples=10)
    assert sorted(trial["level"] for trial in trials) == pytest.approx([(n + 0.5) / 10 for n in range(10)], abs=0.1)


@pytest.mark.parametrize("searcher", ["random", "hyperopt", "optuna"])
def test_the_seed_decides_the_trials_also_across_a_resume(tmp_path, searcher):
    def trials(name, **more):
        return propose(Scripted(), tmp_path / name, score=lambda params: params["level"], searcher=searcher, **more)

    assert len(trials("broken", most=5)) == 5
    assert trials("broken") == trials("whole") != trials("other", seed=1)


@pytest.mark.parametrize(
    ("searcher", "kwargs"), [("hyperopt", {"n_initial_points": 1}), ("optuna", {"n_startup_trials": 1})]
)
def test_a_searcher_learns_from_the_first_points(tmp_path, searcher, kwargs):
    points = [{"level": level / 100} for level in range(10, 81, 5)]

    def next_level(sign):
        options = {"points_to_evaluate": points, "num_samples": 16, "searcher": searcher, "searcher_kwargs": kwargs}
        return propose(Scripted(), tmp_path / str(sign), score=lambda params: sign * params["level"], **options)[-1]

    assert next_level(-1)["level"] < 0.45 < next_level(1)["level"]


def test_a_path_counts_only_under_the_choices_that_have_it(tmp_path):
    space = {
        "trainer_param.optimizer": {"grid": ["Adam", "SGD"]},
        "trainer_param.optimizer.momentum": {"grid": [0.5, 0.9]},
    }
    trials = propose(DiscreteDQN(), tmp_path, search_space=space, points_to_evaluate=[])
    optimizers = [
        checked_space(DiscreteDQN(), search_space=space).config(t).model.trainer_param.optimizer for t in trials
    ]
    assert [(one.tag, getattr(one, "momentum", None)) for one in optimizers] == [
        ("Adam", None),
        ("SGD", 0.5),
        ("SGD", 0.9),
    ]


def test_the_manager_and_the_batch_size_can_be_swept(tmp_path):
    given = {"model": {"choice": ["ContextualBandit", Scripted(script="peak")]}, BATCH: {"choice": [32]}}
    options = {"search_space": given, "use_defaults": True, "points_to_evaluate": []}
    space = checked_space(ContextualBandit(), **options)
    trials = propose(ContextualBandit(), tmp_path, **options)
    for params in trials:
        config, effective = space.config(params), space.effective(params)
        assert config.reader_options.minibatch_size == 32
        if "level" in effective:
            assert config.model == Scripted(script="peak", level=params["level"])
        else:
            assert config.model.trainer_param.optimizer.lr == effective[LR]
    assert len({space.config(params).model.tag for params in trials}) == 2


def test_a_trial_keeps_its_best_epoch_when_it_takes_over_worse_weights(tmp_path):
    state = SweepState(tmp_path, TuningOptions(), epochs=3)
    name = state.add({"level": 0.1}, advised=False).name
    report(state, name, 0.9, 0.2)
    report(state, name, 0.5, 0.6, 0.7, params={"level": 0.2})
    assert (state.summary(name).metric, state.summary(name).params) == (0.9, {"level": 0.1})
    assert state.latest_params(name) == {"level": 0.2}


def test_sweeps_that_share_a_logging_dir_get_a_folder_each(tmp_path):
    options = TuningOptions(logging_dir=str(tmp_path / "logs"), experiment_name="weekly")
    homes = [SweepState(tmp_path / run, options, epochs=1).home.name for run in ("one", "two", "one")]
    assert homes == ["weekly", "weekly-2", "weekly"]


@pytest.mark.parametrize("searcher", ["random", "optuna"])
def test_a_period_starts_from_the_live_winner_and_tries_new_points_even_if_resumed(tmp_path, searcher):
    keys = {"num_samples": 5, "searcher": searcher}
    first = propose(Scripted(), tmp_path / "first", **keys)
    memory = SweepMemory(seed=7, winner=first[2], tried=first)
    second = propose(Scripted(), tmp_path / "second", memory=memory, **keys)
    assert (len(second), second[0]) == (5, first[2])
    assert not any(point in first for point in second[1:])
    propose(Scripted(), tmp_path / "resumed", memory=memory, most=3, **keys)
    assert propose(Scripted(), tmp_path / "resumed", memory=SweepMemory(seed=8), **keys) == second


def test_old_points_come_again_once_there_are_no_new_ones_and_only_within_todays_space(tmp_path):
    tried = [{"level": level} for level in (0.2, 0.3, 0.9)]
    keys = {"search_space": {"level": {"grid": [0.2, 0.3, 0.4]}}, "points_to_evaluate": [], "num_samples": 3}
    points = propose(Scripted(), tmp_path / "a", memory=SweepMemory(seed=1, winner=tried[1], tried=tried), **keys)
    assert [point["level"] for point in points] == [0.3, 0.4, 0.2]
    assert tried[2] not in propose(Scripted(), tmp_path / "b", memory=SweepMemory(seed=1, winner=tried[2]), **keys)


def test_periods_that_try_part_of_a_grid_reach_all_of_it(tmp_path):
    levels = [0.1, 0.2, 0.3, 0.4, 0.5]
    keys = {"search_space": {"level": {"grid": levels}}, "points_to_evaluate": [], "num_samples": 2}
    periods = [propose(Scripted(), tmp_path / str(seed), memory=SweepMemory(seed=seed), **keys) for seed in range(5)]
    assert sorted({point["level"] for points in periods for point in points}) == levels
