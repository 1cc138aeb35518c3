"""A table with a row for each item shown, as slates; and what the audit finds in it."""

import numpy as np
import pytest

from assay.core.errors import AssayError
from assay.simulators import Pages
from assay.workflow.stages.audit import audit_log
from tests.slates.logs import prepared

WORLD = Pages(items=12, candidates=5, logger_skill=1.0)
LOG = WORLD.log(1500).to_pandas()
SMALL = LOG[:300]


def read(table, folder, **settings):
    log = prepared(
        WORLD, WORLD.log(1), folder, **settings | {"spec": {"table_name": table, **settings.get("spec", {})}}
    )
    return log, log.log.whole.load()


def test_shuffled_rows_with_copies_and_short_slates_come_back_as_slates(tmp_path):
    table = SMALL[(SMALL.position < 3) | (SMALL.index % 2 == 0)].assign(position=lambda rows: 10 * rows.position)
    table = table.assign(cost=table.position)
    guardrail = {"Guardrail": {"metric": "cost", "direction": "at_most", "bound": 99}}
    setup, slates = read(table.iloc[[*range(len(table)), 4, 5]].sample(frac=1), tmp_path, validator=guardrail)

    assert setup.log.schema.slates.positions == ["10", "20", "30"] and setup.log.schema.slates.lengths_vary
    assert (len(slates), sum(setup.log.summary.dropped.values())) == (100, 2)
    slate, place = np.nonzero(slates.places.filled)
    due = table.set_index(["slate_id", "position"]).loc[
        zip(slates.columns["slate_id"][slate], 10 + 10 * place, strict=True)
    ]
    shown = slates.states.catalogue.ids[slates.states.candidates_at(slates.action)]
    assert shown[slate, place].tolist() == due.action.tolist()
    for found, name in (
        (slates.places.given_above, "action_probability"),
        (slates.places.at_place, "position_probability"),
        (slates.places.reward, "reward"),
        (slates.places.parts_of(slates.columns["cost"]), "cost"),
    ):
        np.testing.assert_array_equal(found[slate, place], due[name])
    assert slates.reward.sum() == table.reward.sum()


@pytest.mark.parametrize("elsewhere", ["the same", np.nan, 0])
def test_one_reward_for_a_slate_counts_once_however_it_is_written(elsewhere, tmp_path):
    total = SMALL.groupby("slate_id").reward.transform("sum")
    setup, slates = read(
        SMALL.assign(reward=total.where((SMALL.position == 1) | (elsewhere == "the same"), elsewhere)), tmp_path
    )
    assert setup.log.schema.slates.has_one_reward and slates.reward.sum() == SMALL.reward.sum()


def test_a_smaller_slate_size_and_uniform_draws_need_only_ids(tmp_path):
    table = SMALL.drop(columns=["action_probability", "position_probability"])
    spec = {"traffic_split": "uniform", "item_table": None}
    setup, slates = read(table, tmp_path, spec=spec, model={"SlateRanker": {"slate_size": 2}})
    assert setup.log.summary.dropped == {"below the places of slate_size": 100} and setup.log.schema.items.count == 12
    np.testing.assert_allclose([slates.places.given_above[0], slates.places.at_place[0]], [[1 / 5, 1 / 4], [1 / 5] * 2])


@pytest.mark.parametrize(
    ("table", "settings", "words"),
    [
        (SMALL.drop(index=4), {}, "row is missing above another in 1 slate: '0-1'"),
        (SMALL.assign(slate_id=SMALL.index // 6), {}, "must name one page"),
        (SMALL.assign(action=SMALL.groupby("slate_id").action.transform("first")), {}, "shown twice"),
        (SMALL.assign(spare_minutes=SMALL.index), {}, "'spare_minutes' differs from row to row"),
        (SMALL.assign(possible_actions=[[a, a + "x"] for a in SMALL.action]), {}, "possible actions differ"),
        (SMALL.assign(position_probability=0), {}, "'position_probability' is missing or not above 0"),
        (SMALL.drop(columns=["action_probability", "position_probability"]), {}, "needs propensities"),
        (SMALL.assign(reward=1), {"columns": {"action_probability": ""}}, "one reward.*given those above"),
        (SMALL, {"model": {"SlateRanker": {"slate_size": 4}}}, "only 3 positions"),
        (SMALL, {"model": "ContextualBandit", "columns": {"position": "position"}}, "These fit it: SlateRanker"),
        (SMALL, {"serving_options": {"temperature": 1}}, "temperature"),
        (SMALL, {"validator": {"PolicyImprovement": {"baseline": {"action": ["a0001"]}}}}, "3 different items"),
        (SMALL, {"validator": {"PolicyImprovement": {"baseline": {"sort_by": "minute"}}}}, "'minutes'"),
        (SMALL, {"validator": {"SegmentCheck": {"columns": "position"}}}, "differs within slates"),
    ],
)
def test_a_refusal_names_its_cause(table, settings, words, tmp_path):
    with pytest.raises(AssayError, match=words):
        read(table, tmp_path, **settings)


def pinned(log):
    """After the draw, a rule puts one item in the last place wherever it is left."""
    is_left = log.possible_actions.map(lambda ids: "a0003" in ids) & ~(log.action == "a0003").groupby(
        log.slate_id
    ).transform("any")
    return log.assign(action=log.action.mask(is_left & (log.position == 3), "a0003"))


@pytest.mark.parametrize(
    ("table", "finding"),
    [
        (LOG, None),
        (LOG.assign(action_probability=LOG.position_probability), "place_mismatch:action_probability"),
        (LOG.assign(position_probability=LOG.action_probability), "place_mismatch:position_probability"),
        (pinned(LOG), "place_mismatch:position_probability"),
        (LOG[LOG.groupby("slate_id").reward.cumsum() == LOG.reward], "slate_ends_at_reward"),
    ],
)
def test_the_audit_tests_both_kinds_of_propensity_below_the_top(table, finding, tmp_path):
    findings = audit_log(read(table, tmp_path)[0], (), {}, 0).findings
    assert [(each.name, each.blocks) for each in findings] == ([(finding, True)] if finding else [])
