import numpy as np
import pytest

from assay.simulators import Catalogue, Heating, Messages, Offers, Ward

SIMULATORS = [Offers(), Offers(extra_features=96), Messages(), Messages(hidden_state=True), Heating(), Catalogue()]
each_simulator = pytest.mark.parametrize("simulator", SIMULATORS, ids=repr)


@each_simulator
def test_the_expert_beats_the_logger_and_the_novice_does_not(simulator):
    novice, logger, expert = (
        simulator.true_value(policy, episodes=1000)
        for policy in (simulator.policy(0, exploration=0), simulator.logger, simulator.policy(1))
    )
    assert novice < 1.05 * logger
    assert expert > 1.3 * logger


@each_simulator
def test_a_log_repeats_under_a_seed_and_holds_the_schemas_features(simulator):
    log = simulator.log(30, seed=1)
    assert log.equals(simulator.log(30, seed=1))
    assert not log.equals(simulator.log(30, seed=2))
    assert {*simulator.schema.numeric, *simulator.schema.categorical} <= set(log.column_names)


@pytest.mark.parametrize("simulator", [Offers(), Catalogue()], ids=repr)
def test_logged_propensities_reweight_the_log_to_another_policys_true_value(simulator):
    episodes, expert = simulator.episodes(40_000), simulator.policy(1)
    chance = expert(episodes.states).probabilities[np.arange(len(episodes)), episodes.action]
    estimate = np.mean(chance / episodes.propensity * episodes.reward)
    assert estimate == pytest.approx(simulator.true_value(expert, episodes=40_000), rel=0.04)


def test_messages_has_masks_ends_and_cut_offs():
    episodes = Messages().episodes(300)
    assert episodes.states.allowed[np.arange(len(episodes)), episodes.action].all()
    assert not episodes.states.allowed.all()
    assert episodes.terminal.sum() + episodes.cut_off.sum() == 300
    assert set(episodes.step[episodes.cut_off]) == {Messages.logged_steps - 1}


def test_the_true_value_goes_on_where_the_log_is_cut_off():
    heating = Heating()
    expert = heating.policy(1)
    logged = heating.episodes(500, policy=expert).returns(heating.gamma).mean()
    beyond = heating.gamma**heating.logged_steps
    assert logged / heating.true_value(expert, episodes=500) == pytest.approx(1 - beyond, abs=0.02)


def test_logs_of_different_seeds_share_no_episode():
    first, second = (set(Messages().log(20, seed)["mdp_id"].to_pylist()) for seed in (1, 11))
    assert not first & second


def test_a_shifted_world_needs_another_policy():
    shifted = Offers(shifted=True)
    assert shifted.true_value(Offers().policy(1), 5000) < 0.8 * shifted.true_value(shifted.policy(1), 5000)


def test_a_new_season_has_only_items_that_the_last_never_held():
    def items(season):
        states = Catalogue(season=season).episodes(500).states
        return set(map(tuple, states.candidates[states.allowed]))

    assert not items(0) & items(1)


def test_the_wards_exact_values_are_what_its_episodes_earn():
    ward = Ward(conditions=50, features=3, treatments=8)
    for policy in (ward.logger, ward.policy(1, exploration=0)):
        earned = ward.episodes(4000, policy=policy).returns(ward.gamma).mean()
        assert earned == pytest.approx(ward.true_value(policy), abs=0.02)
    assert ward.true_value(policy) > ward.true_value(ward.logger) + 0.05
