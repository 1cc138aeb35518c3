"""The cross-fitted ensemble behind the nuisance models."""

import numpy as np
import pytest
import torch

from assay.evaluation.models.ensemble import MEMBERS, Ensemble, fit_ensemble, hold_out_halves
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.models.reward import RewardModel
from tests.evaluation.cases import episodes_of, problem_of


@pytest.mark.parametrize("rows", [1, 7, 5000])
def test_a_row_is_predicted_by_the_members_that_did_not_learn_from_it(rows):
    episodes = episodes_of(np.zeros(rows), x=np.arange(rows))
    sample = NuisanceModels(episodes, problem_of(episodes), 0.0, seed=0).samples.judged
    by_member = np.where(sample.held_out, np.arange(rows), np.nan)
    found = sample.cross_fitted(lambda own: np.take_along_axis(by_member, own, 1))
    assert found == pytest.approx(np.arange(rows))


def test_a_fit_that_has_converged_stops():
    held_out, inputs, checks = hold_out_halves(np.arange(2000), 0), torch.zeros(MEMBERS, 1, 1), []

    def loss(network, rows):
        checks.append(not network.training)
        return network(inputs).square().mean()

    fit_ensemble(Ensemble(1, 1, 0), loss, held_out, 1000, 0, weight=np.ones(held_out.shape[1]))
    assert sum(checks) == 3  # at the start, and twice more to see that nothing is gained


def test_a_faint_effect_is_learned_although_the_loss_is_flat_at_first():
    rng, rows = np.random.default_rng(0), 30_000
    x = rng.normal(size=(rows, 12))
    chance = 0.1 + 0.03 * np.tanh(x[:, 0])
    inputs, reward = torch.from_numpy(x).float(), 1.0 * (rng.random(rows) < chance)
    model = RewardModel.fit(inputs, reward[:, None], hold_out_halves(np.arange(rows), 0), seed=0, weight=np.ones(rows))
    assert np.square(model.rewards(inputs[:2000]).mean(0) - chance[:2000]).mean() < chance.var() / 2
