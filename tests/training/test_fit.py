import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from assay.core.errors import AssayError
from assay.evaluation.selection import Selector
from assay.training.fit import fit, load_best
from assay.training.loading import load_data
from tests.training.plans import DQN, ScriptedSelector, last_weights, metrics, plan_for, same_weights, with_hook


def fit_and_watch(plan, folder, selector):
    """The report, and each epoch's weights."""
    weights = {}
    report = fit(plan, folder, selector, lambda epoch, _: weights.update({epoch: last_weights(folder)}))
    return report, weights


def test_a_fit_chosen_by_value_learns_to_wait_for_the_larger_reward(discrete, tmp_path, capfd):
    plan = plan_for(discrete, "DiscreteDQN", epochs=3, updates_per_epoch=70)
    episodes, problem = discrete.log.eval.load(), discrete.problem()

    report = fit(plan, tmp_path, Selector(episodes, problem, 0.9, 0))

    modules = plan.manager.build_serving_modules(load_best(plan, tmp_path), problem, plan.serving_options)
    chosen = modules["default_model"].as_policy()(episodes.states).probabilities.argmax(1)
    assert list(np.array(problem.schema.actions)[chosen[:2]]) == ["wait", "take"]
    assert (report.updates, report.epochs) == (210, 3)
    assert metrics(tmp_path)[report.best_epoch - 1]["cautious_value"] > 3
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("scores", "best"), [((0.6, 0.9, 0.5), 2), ((math.nan, -4.0, math.nan), 2), ((1.0, 1.0, 1.0), 1), (None, 3)]
)
def test_the_best_scoring_epoch_is_kept_and_without_scores_the_last(discrete, tmp_path, scores, best):
    plan = plan_for(discrete, epochs=3)
    report, weights = fit_and_watch(plan, tmp_path, scores and ScriptedSelector(*scores))
    assert (report.best_epoch, report.updates) == (best, 30)
    assert same_weights(load_best(plan, tmp_path).state_dict(), weights[best])


@given(st.integers(1, 10**9))
def test_the_default_training_grows_with_the_log_and_sees_every_row(discrete, rows):
    def sizes(rows):
        setup = replace(discrete, log=replace(discrete.log, train=replace(discrete.log.train, spans=[[0, rows]])))
        plan = plan_for(setup, epochs=None, batch_size=None, updates_per_epoch=None)
        return plan.epochs * plan.updates_per_epoch, plan.batch_size

    (updates, batch), (more_updates, larger_batch) = sizes(rows), sizes(2 * rows)
    assert updates * batch >= rows
    assert 2000 <= updates <= more_updates <= 2 * updates
    assert 128 <= batch <= larger_batch <= 512
    assert [sizes(rows) for rows in (5000, 50_000, 20_000_000)] == [(2000, 128), (2000, 512), (40_000, 512)]


def test_the_seed_alone_decides_the_weights(discrete, tmp_path):
    class NoisySelector:
        def score(self, policy):
            return {"cautious_value": torch.rand(()).item()}

    plan = plan_for(discrete)
    data = load_data(plan)
    fit(plan, tmp_path / "a", None, data=data)
    fit(plan, tmp_path / "b", NoisySelector(), data=data)
    fit(replace(plan, seed=1), tmp_path / "c", None, data=data)
    assert same_weights(last_weights(tmp_path / "a"), last_weights(tmp_path / "b"))
    assert not same_weights(last_weights(tmp_path / "a"), last_weights(tmp_path / "c"))


def test_a_quiet_fit_prints_nothing_and_leaves_the_callers_torch_as_it_was(discrete, tmp_path, capfd, recwarn):
    random_state, threads = torch.get_rng_state(), torch.get_num_threads()
    fit(plan_for(discrete, deterministic=True), tmp_path, None, quiet=True)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert (torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()) == (threads, False)
    assert torch.tensor(1e-39) * 1 > 0
    assert tuple(capfd.readouterr()) == ("", "")
    assert [str(warning.message) for warning in recwarn] == []


def test_a_loss_that_turns_nan_stops_the_fit_and_keeps_the_best_earlier_epoch(discrete, tmp_path):
    def poison(learner, batch, losses):
        if learner.updates == 25:
            losses["td"] = losses["td"] * math.nan

    plan = with_hook(plan_for(discrete, epochs=5), poison)
    report, weights = fit_and_watch(plan, tmp_path, ScriptedSelector(2.0, 1.0))

    assert (report.best_epoch, report.epochs, report.updates) == (1, 2, 30)
    assert "diverged in epoch 3" in report.warnings[0]
    assert same_weights(load_best(plan, tmp_path).state_dict(), weights[1])
    assert fit(plan, tmp_path, None) == report


@pytest.mark.parametrize(("optimizer", "symptom"), [("SGD", "no longer finite"), ("Adam", "had grown")])
def test_divergence_in_the_first_epoch_is_an_error_and_leaves_no_model(discrete, tmp_path, optimizer, symptom):
    fields = DQN["DiscreteDQN"] | {"trainer_param": {"optimizer": {optimizer: {"lr": 1e5}}}}
    with pytest.raises(AssayError, match=f"diverged in epoch 1: .*{symptom}.*Lower the optimizer's lr"):
        fit(plan_for(discrete, {"DiscreteDQN": fields}), tmp_path, None)
    assert not (tmp_path / "training/best.pt").exists()


def test_a_learner_without_gradients_is_solved_once(discrete, tmp_path):
    model = {"ContextualBandit": {"trainer_param": {"method": "LinUCB"}}}
    report = fit(plan_for(discrete, model, epochs=None, updates_per_epoch=None), tmp_path, None)
    [row] = metrics(tmp_path)
    assert (report.updates, report.best_epoch) == (1, 1)
    assert 0 < row["train/loss"] < 0.1


def test_a_log_beyond_the_memory_limit_trains_from_chunks(discrete, tmp_path):
    plan = plan_for(discrete, "DiscreteDQN", epochs=1, updates_per_epoch=150)
    plan = replace(plan, resource_options=replace(plan.resource_options, memory=60_000))
    fit(plan, tmp_path, None)
    assert metrics(tmp_path)[0]["eval/loss/td"] < 0.05
