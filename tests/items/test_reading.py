"""Each way in which a team keeps its items gives the same decisions, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.core.config.base import parse
from assay.core.errors import ConfigError, DataError
from assay.data.prepare.preparation import fingerprint
from assay.data.spec import TableSpec
from assay.policy.items import ItemCatalogue, ItemStates, sorted_sets
from tests.data.tables import prepare_in
from tests.items.shop import ITEMS, LOGGED, by_candidate, item_table, shop_log
from tests.logs import spec_for

LOG = shop_log(40).drop(columns="taste")
DESCRIBED = {"id": "sku", "features": ["genre", "price", "style"]}
BY_ROW = {"candidate": "sku"}


@pytest.fixture
def read(tmp_path):
    def prepared(log=LOG, items=None, features=("budget",), columns=None, **options):
        options |= {"item_table": items or item_table(), "columns": {"decision_id": "visit", **(columns or {})}}
        return prepare_in(tmp_path / "splits", log, features, kind="items", gamma=0, **options)

    return prepared


def structs(log):
    described = ITEMS.set_index("sku", drop=False).to_dict("index")
    return log.assign(possible_actions=[[described[sku] for sku in pool] for pool in log.possible_actions])


def as_csv(folder):
    """With the ids as `7.0` in one file and as text in the other, a repeated row, and an id that is listed twice."""
    lists = [";".join(map(str, [*pool, pool[0]])) for pool in LOG.possible_actions]
    LOG.assign(possible_actions=lists, action=LOG.action.astype(float)).to_csv(folder / "log.csv", index=False)
    items = ITEMS.assign(sku=ITEMS.sku.astype(str), style=[str(each.tolist()) for each in ITEMS["style"]])
    pd.concat([items, items[:1]]).to_csv(folder / "items.csv", index=False)
    return str(folder / "log.csv"), item_table(str(folder / "items.csv")), ["budget"], None


def flagged():
    rows = by_candidate(LOG)
    return rows.assign(action=rows.action == rows.sku, reward=rows.reward.where(rows.action == rows.sku))


FORMS = {
    "ids": lambda _: (LOG, item_table(ITEMS.assign(sku=ITEMS.sku.astype(str)))),
    "csv": as_csv,
    "structs": lambda _: (structs(LOG), {"id": "sku"}),
    "rows that name the choice": lambda _: (by_candidate(LOG), item_table(), ["budget"], BY_ROW),
    "rows with a flag": lambda _: (flagged(), DESCRIBED, ["budget"], BY_ROW),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_decisions(read, tmp_path, form):
    log = read(*FORMS[form](tmp_path))
    episodes = log.whole.load()
    states, due = episodes.states, LOG.set_index("visit").loc[episodes.columns["visit"]]
    assert (log.schema.items.categorical, log.schema.items.vector_sizes) == (["genre"], {"style": 2})
    assert states.catalogue.ids[states.candidates].tolist() == [sorted(map(str, pool)) for pool in due.possible_actions]
    chosen = states.catalogue.take(states.candidates_at(episodes.action[:, None])[:, 0])
    assert chosen.ids.tolist() == due.action.astype(str).tolist()
    np.testing.assert_allclose(chosen.numeric["style"], np.stack(ITEMS["style"])[due.action - 5])
    np.testing.assert_allclose(episodes.reward, due.reward)


def test_features_that_the_log_gives_may_change_from_row_to_row(read):
    rows = flagged()
    episodes = read(rows.assign(price=rows.visit + rows.sku / 100), DESCRIBED, columns=BY_ROW).whole.load()
    rows, items = episodes.states.candidates, episodes.states.catalogue
    np.testing.assert_allclose(
        items.numeric["price"][rows], episodes.columns["visit"][:, None] + items.ids[rows].astype(int) / 100
    )
    chosen = items.ids[rows[np.arange(len(rows)), episodes.action]].astype(int)
    assert chosen.tolist() == LOG.action[episodes.columns["visit"]].tolist()


def test_without_lists_every_item_is_a_candidate_and_none_is_copied(read):
    log = read(LOG.drop(columns=["possible_actions", "action_probability"]), traffic_split="uniform")
    episodes = log.whole.load()
    assert set(episodes.states.option_counts) == {len(ITEMS)} == {len(episodes.states.lists.values)}
    np.testing.assert_allclose(episodes.propensity, 1 / len(ITEMS))
    assert "never came up" in "".join(log.summary.warnings)


def test_a_change_of_an_item_is_a_change_of_the_table():
    tables = (ITEMS, ITEMS[::-1], ITEMS.assign(price=ITEMS.price + 1))
    first, reordered, changed = (
        fingerprint(parse(TableSpec, spec_for(LOG, [], item_table=item_table(each)))) for each in tables
    )
    assert first == reordered != changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": item_table(ITEMS[1:LOGGED])}, "1 id that item_table lacks, such as '5'"),
        ({"items": item_table(ITEMS.assign(sku=[f"{sku:03}" for sku in ITEMS.sku]))}, "'010' where the table has '10'"),
        ({"items": item_table(pd.concat([ITEMS, ITEMS[:1].assign(price=1.0)]))}, "different features to 1 id"),
        ({"items": item_table(features=["prize"])}, "item_table.features.*'price'"),
        ({"items": {"id": "sku"}}, "must describe its candidates"),
        ({"log": LOG.assign(action=34)}, "lacks the logged action"),
        ({"log": flagged()[lambda rows: ~rows.action | (rows.visit > 0)], "columns": BY_ROW}, "'0' has 0"),
        ({"log": flagged(), "columns": BY_ROW, "features": ["price"]}, "describes a candidate"),
        ({"log": flagged(), "columns": BY_ROW, "row_filter": "price > 9"}, "describes a candidate"),
        ({"log": flagged(), "columns": BY_ROW, "items": {"id": "sku", "features": ["dwell"]}}, "after the decision"),
    ],
)
def test_what_is_wrong_is_named(read, arguments, message):
    if "columns" in arguments:
        arguments["log"] = arguments["log"].assign(dwell=lambda rows: rows.action * rows.budget)
    with pytest.raises((ConfigError, DataError), match=message):
        read(**arguments)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 19), min_size=1), min_size=1, max_size=6), st.integers(2, 6))
def test_thinning_keeps_the_logged_item_and_repeats_none(pools, width):
    lists = sorted_sets(np.concatenate(pools), np.array(list(map(len, pools))))
    states, rng = (
        ItemStates({}, {}, lists, ItemCatalogue(np.arange(20).astype(object), {}, {})),
        np.random.default_rng(0),
    )
    action = rng.integers(lists.length)
    thinned, position = states.thinned(action, width, rng)
    thinned = thinned.compact()
    for row, pool in enumerate(pools):
        kept = thinned.catalogue.ids[thinned.take([row]).offered].tolist()
        assert len(set(kept) & set(pool)) == len(kept) == min(len(set(pool)), width)
        assert kept[position[row]] == sorted(set(pool))[action[row]]
