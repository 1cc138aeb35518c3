"""Each log whose propensities are wrong is refused with its true cause, and is sound once the advice is followed."""

import numpy as np
import pytest

from tests.audit.logs import DAY, NEW_YEAR, blocking, experiment, faults, findings, over_days, take


def test_a_ramp_is_dated_and_a_steady_period_or_the_true_chances_mend_it():
    time = over_days(4000, 40)
    sound = experiment(4000, np.where(time < NEW_YEAR + 20 * DAY, 0.1, 0.5)) | {"timestamp": time}
    stale = sound | {"action_probability": np.full(4000, 0.5)}
    found = findings(stale)
    assert blocking(found) == ["moved_split"]
    assert any(f"around 2025-01-{day}" in found["moved_split"].message for day in (20, 21))
    assert "row_filter" in found["moved_split"].message
    assert findings(stale, spec={"row_filter": f"timestamp >= {NEW_YEAR + 20 * DAY}"}) == findings(sound) == {}


def test_a_ramp_whose_overall_split_is_as_logged_is_found():
    ramp = experiment(4000, np.linspace(0.2, 0.8, 4000)) | {"timestamp": over_days(4000, 40)}
    assert faults(ramp) == {}
    assert blocking(faults(ramp | {"action_probability": np.full(4000, 0.5)})) == ["moved_split"]


def test_an_override_by_something_that_is_not_logged_is_a_sample_ratio_mismatch():
    forced = np.random.default_rng(1).random(3000) < 0.3
    sound = experiment(chance=np.where(forced, 0.99, 0.5))
    found = faults(sound | {"action_probability": np.full(3000, 0.5)})
    assert blocking(found) == ["sample_ratio_mismatch"]
    assert "overrode" in found["sample_ratio_mismatch"].message
    assert faults(sound) == {}


def test_an_override_by_a_feature_names_the_feature():
    sound = experiment(chance=np.where(experiment()["x"] > 0.5, 1, 0.5))
    found = findings(sound | {"action_probability": np.full(3000, 0.5)})
    assert blocking(found) == ["late_feature:x"]
    assert "a rule" in found["late_feature:x"].message
    assert findings(sound) == {}


@pytest.mark.parametrize("chance", [0.2, np.linspace(0.1, 0.6, 3000)], ids=["constant", "varying"])
def test_the_chance_of_treatment_on_every_row_is_told_from_the_chance_of_the_action(chance):
    log = experiment(chance=chance) | {"action_probability": np.full(3000, chance)}
    found = faults(log)
    assert blocking(found) == ["chance_of_treatment"]
    assert "the chance of treatment, '1'" in found["chance_of_treatment"].message
    assert faults(log | {"action_probability": np.where(log["action"], chance, 1 - chance)}) == {}


def test_rows_that_one_action_lost_are_a_sample_ratio_mismatch():
    log = experiment()
    found = faults(take(log, (log["action"] == 0) | (log["reward"] > log["x"])))
    assert blocking(found) == ["sample_ratio_mismatch"]
    assert "lost or filtered out" in found["sample_ratio_mismatch"].message
    assert faults(take(log, log["x"] > 0)) == {}, "a filter on what was known before the draw is harmless"


def test_a_feature_that_the_action_moved_is_named_and_its_earlier_value_is_not():
    log, features = experiment(), ["x", "colour", "sessions"]
    before = np.random.default_rng(1).poisson(3, 3000)
    found = faults(log | {"sessions": before + log["action"]}, features)
    assert blocking(found) == ["late_feature:sessions"]
    assert "take it out of state_features" in found["late_feature:sessions"].message
    assert faults(log) == faults(log | {"sessions": before}, features) == {}


def test_propensities_that_were_rounded_down_are_called_rounded():
    sound = experiment(20_000, np.random.default_rng(1).choice([0.14, 0.14, 0.24, 0.34], 20_000))
    found = faults(sound | {"action_probability": sound["action_probability"].round(1)})
    assert list(found) == ["rounded_propensities"]
    assert "rounded to 0.1" in found["rounded_propensities"].message
    assert faults(sound) == faults(sound | {"action_probability": sound["action_probability"].round(3)}) == {}


def test_propensities_that_were_raised_to_a_floor_are_called_floored():
    sound = experiment(6000, np.random.default_rng(1).uniform(0.01, 0.3, 6000))
    found = faults(sound | {"action_probability": sound["action_probability"].clip(min=0.2)})
    assert blocking(found) == ["floored_propensities"]
    assert "pile up at 0.2" in found["floored_propensities"].message
    assert faults(sound) == {}


def test_an_action_that_had_no_chance_in_unmarked_rows_asks_for_the_mask_and_does_not_block():
    in_stock = np.random.default_rng(1).random(3000) < 0.6
    log = experiment(chance=np.where(in_stock, 0.5, 0))
    log["action"] = np.where(log["action"], 2, np.random.default_rng(2).integers(2, size=3000))
    log["action_probability"] = np.where(log["action"] == 2, 0.5, log["action_probability"] / 2)
    found = faults(log)
    assert (list(found), blocking(found)) == (["missing_actions"], [])
    assert "'2' was taken" in found["missing_actions"].message
    assert faults(log | {"allowed": np.c_[np.ones((3000, 2), bool), in_stock]}) == {}


def test_one_draw_for_a_whole_episode_is_found():
    log, step = experiment(), np.arange(3000) % 5
    held = log | {"action": np.repeat(log["action"][::5], 5)}
    found = faults(held, length=5)
    assert blocking(found) == ["repeated_action"]
    assert "a propensity of 1 where it was only repeated" in found["repeated_action"].message
    assert faults(held | {"action_probability": np.where(step, 1, 0.5)}, length=5) == faults(log, length=5) == {}


def test_a_logger_that_never_explored_is_blocked():
    log = experiment()
    assert blocking(faults(log | {"action": (log["x"] > 0).astype(int), "action_probability": np.ones(3000)})) == [
        "no_overlap"
    ]
