"""Single decisions that share a draw, a platform's split or a customer, and logs whose gaps only advice can mend."""

import numpy as np
import pytest

from assay.evaluation.uncertainty.error_terms import rare_deviations
from tests.audit.logs import DAY, NEW_YEAR, blocking, experiment, findings, over_days
from tests.evaluation.cases import holds
from tests.traps.trials import causes, judged, passed, refusal

ROWS = 4000
RNG = np.random.default_rng(7)
NOISE, COIN = RNG.normal(size=ROWS), RNG.random(ROWS) < 0.5


def assigned(group, spread=1.0):
    """Every other group gets action 1, which does nothing."""
    level = spread * np.random.default_rng(2).normal(size=group.max() + 1)
    return experiment(ROWS) | {"action": group % 2, "reward": level[group] + NOISE}


def test_a_switchback_is_named_and_its_slots_as_units_mend_it():
    slot = np.arange(ROWS) // 100
    log = assigned(slot) | {"timestamp": over_days(ROWS, 2)}
    assert blocking(findings(log)) == ["switchback"]
    assert not findings(log | {"slot": slot}, roles={"unit_id": "slot"})


def test_groups_that_may_be_shown_or_assigned_count_once_whatever_they_are():
    group = RNG.integers(0, 40, ROWS)
    judgement = judged(assigned(group) | {"product_id": group}, "1")
    assert [(each.name, each.blocks) for each in judgement.audit] == [("dependent_rows:product_id", False)]
    assert judgement.evaluation.lift_margins["sampling"].below > 0.2 and not passed(judgement)


def test_four_assigned_regions_block_and_a_page_for_each_arm_and_language_does_not():
    group = RNG.integers(0, 4, ROWS)
    assert blocking(findings(assigned(group) | {"region": group})) == ["assigned_groups:region"]
    assert not findings(assigned(group) | {"landing_page": group})


def test_a_split_that_differs_by_an_unused_platform_is_named_and_an_outcome_is_no_such_column():
    sound = experiment(ROWS, np.where(COIN, 0.7, 0.3)) | {"platform": np.where(COIN, "ios", "android")}
    stale = sound | {"action_probability": np.full(ROWS, 0.5)}
    assert blocking(findings(stale)) == ["sample_ratio_mismatch:platform"]
    assert not findings(sound)
    log = experiment(ROWS)
    assert not findings(log | {"visited": (log["reward"] > 0).astype(int)})


def test_chances_that_were_sharper_than_logged_block():
    log, stated = experiment(ROWS, np.where(COIN, 0.8, 0.2)), np.where(COIN, 0.6, 0.4)
    log["action_probability"] = np.where(log["action"], stated, 1 - stated)
    assert blocking(findings(log)) == ["sample_ratio_mismatch"]


def test_a_third_with_two_digits_costs_no_verdict():
    rng, rows = np.random.default_rng(0), 200_000
    action = rng.integers(0, 3, rows)
    reward = (rng.random(rows) < 0.03 + 0.01 * (action == 2)).astype(int)
    log = {"x": rng.normal(size=rows), "action": action, "action_probability": np.full(rows, 0.33), "reward": reward}
    judgement = judged(log, "2", ["x"])
    assert [each.name for each in judgement.audit] == ["rounded_propensities"]
    assert passed(judgement) and 0 < judgement.evaluation.lift_margins["log_faults"].below < 0.002


def test_an_effect_that_has_worn_off_does_not_pass_and_one_that_has_only_shrunk_does():
    log = experiment(ROWS) | {"timestamp": over_days(ROWS, 40)}
    early = np.arange(ROWS) < ROWS / 2
    worn, shrunk = (log | {"reward": np.where(early, 2, late) * log["action"] + NOISE} for late in (0, 1.5))
    assert "the world has changed" in refusal(judged(worn, "1"))
    assert passed(judged(shrunk, "1"))


@pytest.mark.parametrize("limit", [{"bound": 0.08}, {"margin": 0.05}])
def test_a_guardrail_heeds_a_harm_that_began_lately(limit):
    log = experiment(ROWS) | {"timestamp": over_days(ROWS, 40)}
    log["complained"] = (np.arange(ROWS) > 0.9 * ROWS) * log["action"] * COIN
    judgement = judged(log, "1", validator={"Guardrail": {"metric": "complained", "direction": "at_most", **limit}})
    assert "which keeps the limit" in refusal(judgement) and "the world has changed" in refusal(judgement)


@pytest.mark.parametrize("later", [-1.0, 0.0])
def test_what_an_action_costs_at_the_next_visit_counts(later):
    log = experiment(ROWS) | {"customer": np.arange(ROWS) // 10, "timestamp": NEW_YEAR + np.arange(ROWS) % 10 * DAY}
    log["reward"] = log["reward"] + later * np.roll(log["action"], 1) * (np.arange(ROWS) % 10 > 0)
    judgement = judged(log, "1", roles={"unit_id": "customer"})
    assert passed(judgement) == (later == 0) and holds(judgement.evaluation.lift, (0.5 + 0.9 * later) / 2)
    assert ("next decision" in " ".join(judgement.evaluation.advice)) == (later != 0)


def test_rows_from_before_an_actions_launch_are_named_and_without_them_it_passes():
    log = experiment(ROWS, np.where(np.arange(ROWS) < ROWS / 2, 0, 0.5))
    log["timestamp"] = over_days(ROWS, 40).astype("datetime64[s]")
    judgement = judged(log, "1")
    assert not passed(judgement) and not causes(judgement)
    assert "'1' had no chance before 2025-01-21" in " ".join(judgement.evaluation.advice)
    assert passed(judged(log, "1", spec={"row_filter": "timestamp >= TIMESTAMP '2025-01-21'"}))


def test_a_holdout_is_named_and_without_it_the_action_passes():
    log = experiment(ROWS, np.where(np.arange(ROWS) % 5, 0.5, 0))
    judgement = judged(log, "1")
    assert not passed(judgement) and "holdout" in refusal(judgement)
    assert passed(judged(log, "1", spec={"row_filter": "action_probability < 1"}))


def test_a_reward_that_the_whole_log_holds_once_gets_less_room_than_a_common_one():
    once, often = np.r_[np.zeros(999), 1], np.r_[np.zeros(950), np.ones(50)]
    assert rare_deviations(once, 100)[1] == pytest.approx(40**-0.5, rel=0.01)
    assert rare_deviations(often, 100)[1] == pytest.approx(0.95)
