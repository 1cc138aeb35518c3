from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta, expon

from assay.audit.auditor import audit
from assay.audit.log import AuditedLog
from tests.evaluation.amounts import doses, schema_of


def faults(episodes, **more):
    nothing = np.zeros((len(episodes), 0), bool)
    log = AuditedLog(episodes=episodes, schema=schema_of(episodes), role_columns={}, unsupported=nothing, **more)
    return audit(log).faults


def with_density(change):
    episodes = doses(4000)
    return replace(episodes, propensity=change(episodes.propensity, np.random.default_rng(1)))


def with_noise(distribution):
    episodes, noise = doses(4000), distribution.rvs(4000, random_state=1)
    return replace(episodes, action=(episodes.states.numeric["x"] + noise)[:, None], propensity=distribution.pdf(noise))


def with_action(change, **more):
    episodes = doses(4000, **more)
    return replace(episodes, action=change(episodes.action, episodes.states.numeric["x"][:, None]))


@pytest.mark.parametrize(
    "episodes",
    [
        doses(),
        doses(uniform=True),
        doses(numbers=3),
        doses(hidden=1.0),
        doses(limits=(0, 1.5)),
        with_action(lambda action, x: np.r_[action[:1000], action[1000:].clip(0, 2)]),
        with_noise(beta(0.7, 0.7)),
        with_noise(expon()),
        with_action(lambda action, x: (2 * action).round() / 2),
        with_action(lambda action, x: action + 8 * np.sin(4 * x) + 10 * (x > 0.3), uniform=True),
    ],
    ids=[
        "gaussian",
        "uniform",
        "three numbers",
        "hidden state",
        "clipped",
        "clipped for a time",
        "U-shaped",
        "skewed",
        "rounded",
        "a wild rule",
    ],
)
def test_true_densities_have_no_finding(episodes):
    assert faults(episodes) == []


@pytest.mark.parametrize(
    "episodes",
    [
        with_action(lambda action, x: 100 * action),
        with_action(lambda action, x: action / 2),
        with_action(lambda action, x: np.where((x > 0.6) & (action < 2), 4 - action, action)),
        with_action(lambda action, x: np.sign(action)),
        with_density(lambda density, rng: density / 1.3),
        with_density(lambda density, rng: np.ones_like(density)),
        with_density(lambda density, rng: rng.uniform(0.1, 0.6, len(density))),
        with_density(lambda density, rng: rng.permutation(density)),
    ],
    ids=["cents", "halved", "overridden", "two amounts", "too small", "ones", "a score", "other rows'"],
)
def test_a_column_that_is_no_density_blocks(episodes):
    [fault] = faults(episodes)
    assert fault.name == "wrong_densities" and fault.blocks


def test_a_verdict_that_needs_no_propensities_is_not_blocked_by_them():
    [fault] = faults(with_density(lambda density, rng: 100 * density), needs_propensities=False)
    assert fault.name == "wrong_densities" and not fault.blocks
