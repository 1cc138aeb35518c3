"""Rows that are not independent draws: copies, customers who return, and groups that were assigned whole."""

import numpy as np
import pyarrow as pa
import pytest

from assay.workflow.config import make_run_config
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.evaluate import evaluator_of_test_split
from assay.workflow.stages.prepare import prepare_setup
from tests.audit.logs import audited, blocking, episodes_in, experiment, faults, findings, over_days, take
from tests.logs import spec_for


def customers(count=400, visits=6, assigned_once=True):
    """Each has lasting features and a lasting taste. The log doesn't say who is who; the second result does."""
    who, rng = np.tile(np.arange(count), visits), np.random.default_rng(1)
    log = take(experiment(count), who)
    log["reward"] = log["reward"] + 0.3 * rng.normal(size=len(who))
    return log if assigned_once else log | {"action": rng.integers(2, size=len(who))}, who


def test_copies_are_counted_and_their_id_is_suggested():
    sound = experiment(1500) | {"event": np.arange(1500)}
    twice = take(sound, np.r_[:1500, :500])
    found = findings(twice)
    assert blocking(found) == list(found) == ["copies"]
    assert "About 25% of the rows are copies" in found["copies"].message
    assert "columns.decision_id: 'event' seems to" in found["copies"].message
    assert findings(twice, roles={"decision_id": "event"}) == findings(sound) == {}


def test_whole_episodes_that_were_delivered_twice_are_copies():
    found = faults(take(experiment(), np.r_[:3000, :1500]), length=5)
    assert blocking(found) == ["copies"] and "of the episodes" in found["copies"].message


@pytest.mark.parametrize("kinds", [2, 100, 2000])
def test_rows_that_agree_by_chance_are_no_copies(kinds):
    rng = np.random.default_rng(1)
    assert faults(experiment() | {"x": rng.integers(kinds, size=3000), "reward": rng.random(3000) < 0.1}) == {}


def test_no_copy_of_a_training_row_judges(tmp_path):
    """With an id for each delivery, the split parts a row from its copy."""
    log = take(experiment(), np.r_[:3000, :120]) | {"mdp_id": np.arange(3120)}
    config = make_run_config({"input_table_spec": spec_for(pa.table(log), ["x"]), "model": "ContextualBandit"})
    setup = prepare_setup(config, tmp_path)
    audit = audit_log(setup, config.validator, {}, 0)
    train, chosen_on, test = (
        set(split.load(3120).states.numeric["x"]) for split in (setup.log.train, setup.log.eval, setup.log.test)
    )
    judged = evaluator_of_test_split(setup, 0, 0, audit).episodes.states.numeric["x"]
    assert [(finding.name, finding.blocks) for finding in audit.findings] == [("copies", False)]
    assert test & train
    assert sorted(judged) == sorted(test - train - chosen_on)


def test_customers_who_were_assigned_once_and_return_need_a_unit_id():
    log, who = customers()
    nameless, named = findings(log), findings(log | {"member": who})
    assert blocking(nameless) == ["assigned_groups"]
    assert "says who a row is about as columns.unit_id" in nameless["assigned_groups"].message
    assert blocking(named) == ["assigned_groups:member"]
    assert "2,400 draws that the log seems to hold are only 400" in named["assigned_groups:member"].message
    assert findings(log | {"member": who}, roles={"unit_id": "member"}) == {}


def test_customers_whose_features_change_are_known_by_their_id():
    log, who = customers()
    log |= {"x": experiment(2400)["x"], "timestamp": over_days(2400, 30), "household": who}
    assert blocking(faults(log)) == ["assigned_groups:household"]
    assert faults(log | {"unit_id": who}) == {}


def test_customers_who_are_drawn_afresh_block_nothing_and_count_once():
    log, who = customers(assigned_once=False)
    log["household"] = who
    audit = audited(log)
    assert [(finding.name, finding.blocks) for finding in audit.findings] == [("dependent_rows:household", False)]
    assert audit.fit_to_judge(episodes_in(log), []).unit.tolist() == who.tolist()
    assert faults(log | {"unit_id": who}) == {}


def test_a_column_of_groups_that_have_nothing_in_common_is_no_finding():
    assert faults(experiment() | {"household": np.arange(3000) // 3}) == {}


def test_a_template_that_comes_with_the_action_is_no_assigned_group():
    log = experiment()
    assert findings(log | {"template": 10 * log["action"] + np.arange(3000) % 10}) == {}


def schools(seed):
    """40 schools of 100 pupils. Whole schools are assigned, and that has no effect."""
    rng, school = np.random.default_rng(seed), np.repeat(np.arange(40), 100)
    level = rng.normal(size=40)[school] + rng.normal(size=4000)
    return experiment(4000, seed=seed) | {"action": rng.integers(2, size=40)[school], "reward": level}, school


def test_whole_schools_that_were_assigned_are_named_for_the_unit_id():
    log, school = schools(0)
    found = findings(log | {"school": school})
    assert blocking(found) == ["assigned_groups:school"]
    assert "Set columns.unit_id to 'school'" in found["assigned_groups:school"].message
    assert findings(log | {"school": school}, roles={"unit_id": "school"}) == {}


def test_no_log_of_assigned_schools_gets_by_without_its_unit_and_none_is_blocked_with_it():
    for log, school in map(schools, range(20)):
        assert blocking(faults(log | {"household": school})) == ["assigned_groups:household"]
        assert faults(log | {"unit_id": school}) == {}
