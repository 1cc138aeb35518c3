"""What `DiscreteDQN` adds to its network in the states that a log repeats."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from assay.evaluation.metrics import CORRECTED_STATES, best_of
from assay.model_managers.learners.q_learning.tabular import BellmanRows, StateTable, fit_table, repeated_states
from assay.serving.export import export
from assay.serving.options import ServingOptions
from assay.serving.runtimes.onnx import OnnxRuntime
from assay.serving.runtimes.torchscript import as_arrays
from assay.simulators import Ward
from assay.training.checkpoint import Checkpoint
from assay.training.fit import fit, load_best
from tests.model_managers.problems import setup_for, train

WARD = Ward(conditions=80, features=6, treatments=8)


def model(**more):
    return {"DiscreteDQN": {"trainer_param": {"rl": {"gamma": WARD.gamma}} | more}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ward")


@pytest.fixture(scope="module")
def trained(folder):
    setup = setup_for(WARD.log(5000), WARD.schema.numeric, folder / "log")
    setup.save(folder / "setup.json")
    return train(model(), setup, folder, updates=150)


def gap_closed(trained):
    logged, best = WARD.true_value(WARD.logger), WARD.true_value(WARD.policy(1, 0))
    return (WARD.true_value(trained.policy.as_policy()) - logged) / (best - logged)


def test_it_finds_effects_that_the_updates_miss(trained, tmp_path):
    plain = train(model(tabular_correction=False), trained.plan.setup, tmp_path, updates=150)
    assert gap_closed(trained) > max(0.4, gap_closed(plain) + 0.1)


def test_the_onnx_file_has_the_table_too(trained, tmp_path):
    states = trained.plan.setup.log.test.load(500).states
    path = export(trained.modules, tmp_path, ServingOptions(formats=("onnx",)), states)["default_model"]
    served = OnnxRuntime(path.with_suffix(".onnx").read_bytes())(trained.policy.contract.inputs(states))
    expected = as_arrays(trained.policy(*trained.policy.arguments(states)))
    np.testing.assert_allclose(served["scores"], expected["scores"], atol=1e-5)


def test_a_warm_start_leaves_the_table_behind_and_fits_its_own(trained, folder, tmp_path):
    plan = replace(trained.plan, warm_start=folder, num_epochs=2)
    plan = replace(plan, trainer_options=replace(plan.trainer_options, updates_per_epoch=5))
    fit(plan, tmp_path, None, quiet=True)
    assert [row.get(CORRECTED_STATES) for row in Checkpoint.load(tmp_path).history] == [None, WARD.conditions]
    assert not torch.equal(load_best(plan, tmp_path).table.values, trained.learner.table.values)


def test_a_table_knows_its_own_states_despite_rounding_and_no_others():
    states = torch.cartesian_prod(*[torch.arange(6.0)] * 4)
    values = torch.arange(1.0, len(states) + 1).unsqueeze(1)
    table = StateTable(states, values)
    assert torch.equal(table(states * (1 + 2e-7)), values)
    assert not table(states + 0.01).any()


def test_continuous_features_get_no_table():
    assert repeated_states(torch.randn(2000, 3), np.arange(2000)) is None


@pytest.mark.parametrize(("effect", "weighted"), [(0.0, False), (0.0, True), (0.2, False), (0.2, True)])
def test_the_table_keeps_effects_and_drops_most_of_the_noise(effect, weighted):
    rng, rows = np.random.default_rng(0), 20_000
    place, action, truth = rng.integers(200, size=rows), rng.integers(4, size=rows), effect * rng.normal(size=(200, 4))
    found = fit_table(
        BellmanRows(
            place=place,
            action=action,
            weight=rng.choice([1.0, 20.0], rows) if weighted else np.ones(rows),
            shortfall=truth[place, action] + rng.normal(size=rows),
            discount=np.zeros(rows),
            next_place=place,
            next_q=torch.zeros(rows, 4),
        ),
        200,
    )
    found, truth = (each - each.mean(1, keepdims=True) for each in (found, truth))
    error_of_means = np.sqrt(0.75 * 800 / rows * (1.8 if weighted else 1))
    least_error = error_of_means * truth.std() / np.hypot(error_of_means, truth.std())  # of the posterior mean
    assert (found - truth).std() < (1.1 * least_error if effect else 0.3 * error_of_means)


@pytest.mark.parametrize(
    ("last", "kept"),
    [({"value": 0.9}, 0), ({"value": 0.9, CORRECTED_STATES: 50}, 1), ({"value": 0.5, CORRECTED_STATES: 50}, 0)],
    ids=["plain", "corrected", "clearly worse"],
)
def test_a_corrected_epoch_is_kept_unless_it_is_clearly_worse(last, kept):
    assert best_of([{"value": 1.0, "standard_error": 0.1}, last | {"standard_error": 0.1}], "value") == kept
