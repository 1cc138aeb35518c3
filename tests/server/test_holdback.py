"""The live comparison that a holdback gives."""

from dataclasses import replace

import numpy as np

from assay.evaluation.holdback import holdback_arms
from assay.simulators import Offers

ROLES = {role: role for role in ("policy_version", "held_back_from", "holdback_share")}


def test_the_interval_holds_the_lift_although_the_share_changed_with_the_season():
    episodes, rng, held = Offers().episodes(2000), np.random.default_rng(0), 0
    season = np.arange(2000) // 500
    share = np.array([0.5, 0.1, 0.1, 0.0])[season]
    for _ in range(200):
        is_held = rng.random(2000) < share
        arms = {"policy_version": np.where(is_held, "", "3"), "held_back_from": np.where(is_held, "3", "")}
        reward = season + 0.5 * ~is_held + rng.normal(size=2000)
        log = replace(episodes, reward=reward, columns=arms | {"holdback_share": share})
        lift = holdback_arms(log, ROLES, 3, gamma=0).lift.interval(0.95)
        held += lift.lower < 0.5 < lift.upper

    assert 182 <= held < 200
    assert holdback_arms(log, ROLES, 2, gamma=0) is None
