"""A refusal's advice, once followed, gives the rows that were meant, and never takes the control arm away."""

import re

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from tests.data.tables import single_rows, write

ARMS = ["control", "offer"] * 12
BOTH = {"control": 12, "offer": 12}


def refusal(prepared, *given, **options):
    with pytest.raises((ConfigError, DataError)) as refused:
        prepared(*given, **options)
    return str(refused.value)


def experiment(**changes):
    return single_rows(24, **{"action": ARMS, **changes})


def test_a_word_for_the_control_arm_that_also_means_missing(prepared, tmp_path):
    write(experiment(action=["none", "offer"] * 12, x=["none", *map(str, range(22)), "?"]), log := tmp_path / "log.csv")
    assert "missing_words" in refusal(prepared, log)
    options = {"missing_words": ["?", "none"]}
    advice = refusal(prepared, log, file_options=options)
    assert "text_columns" not in advice
    assert advice.index('action_aliases to {"": control}') < advice.index("row_filter")
    assert prepared(log, file_options=options, action_aliases={"": "control"}).summary.action_counts == BOTH


def test_a_word_for_the_control_arm_among_numbers(prepared, tmp_path):
    write(experiment(action=["None", "5"] * 12, action_probability=None), log := tmp_path / "log.csv")
    assert "text_columns" in refusal(prepared, log)
    assert prepared(log, file_options={"text_columns": ["action"]}).summary.action_counts == {"5": 12, "None": 12}


@pytest.mark.parametrize(
    "lacking",
    [
        {"action_probability": [None, 0.5] * 12},
        {"reward": [None, 1.0] * 12},
        {"possible_actions": [["offer"]] * 24},
        {"unit_id": [None, "u"] * 12},
    ],
    ids=lambda lacking: next(iter(lacking)),
)
def test_no_filter_is_advised_that_would_remove_an_arm(prepared, lacking):
    advice = refusal(prepared, experiment(**lacking))
    assert "Every row of the action 'control'" in advice
    assert "row_filter" not in advice


def test_a_few_lost_propensities_can_be_filtered(prepared):
    table = experiment(action_probability=[None, None] + [0.5] * 22)
    assert "row_filter" in refusal(prepared, table)
    assert prepared(table, row_filter="action_probability > 0").summary.action_counts == {"control": 11, "offer": 11}


def test_the_expression_for_empty_rewards_runs_as_it_is_printed(prepared):
    table, columns = experiment(reward=None) | {"net revenue": [None, 4.0] * 12}, {"reward": "net revenue"}
    expression = re.search(r"custom_reward_expression to (.*?\))\.", refusal(prepared, table, columns=columns))[1]
    log = prepared(table, reward={"custom_reward_expression": expression})
    assert (log.summary.action_counts, log.summary.logged_value) == (BOTH, 2)


def test_a_misspelled_arm_of_a_split_is_not_to_be_filtered(prepared):
    table = experiment(action_probability=None)
    assert "row_filter" not in refusal(prepared, table, traffic_split={"holdout": 0.5, "offer": 0.5})
    assert prepared(table, traffic_split={"control": 0.5, "offer": 0.5}).summary.action_counts == BOTH


def test_only_options_that_would_help_are_named(prepared, tmp_path):
    def saved(cells):
        write(single_rows(2, reward=cells), tmp_path / "log.csv")
        return tmp_path / "log.csv"

    assert "file_options" not in refusal(prepared, saved(["$5", "7 kr"]))
    assert "missing_words" not in refusal(prepared, typed := pa.table(single_rows(2, reward=["1,5", "unknown"])))
    assert "decimal_mark" in refusal(prepared, typed := typed.slice(0, 1))
    assert prepared(typed, file_options={"decimal_mark": ","}).whole.rewards.high == 1.5
    assert "missing_words" in refusal(prepared, saved(["1", "-?-"]))


def test_advice_on_an_item_table_names_its_own_options(prepared, tmp_path):
    write({"id": ["control", "offer"], "size": ["1,5", "2"]}, items := tmp_path / "items.csv")
    spec = {"table_name": items, "id": "id"}
    advice = refusal(prepared, experiment(), kind="items", item_table=spec)
    assert set(re.findall(r"[\w.]*file_options", advice)) == {"input_table_spec.item_table.file_options"}
    log = prepared(experiment(), kind="items", item_table=spec | {"file_options": {"decimal_mark": ","}})
    assert log.schema.items.numeric == ["size"]


def test_files_that_are_skipped_for_their_names_are_counted(prepared, tmp_path):
    for number, name in enumerate(
        ["a.csv", "_b.csv", ".c.csv", "_old/d.csv", "._a.csv", "_temporary/e.csv", "_f.jsonl"]
    ):
        write(single_rows(4, x=np.arange(4) + 4 * number), tmp_path / "log" / name)
    summary = prepared(tmp_path / "log").summary
    assert summary.rows == 4
    assert any(text.startswith("Left out: 3 files") for text in summary.warnings)
    (tmp_path / "log/_b.csv").rename(tmp_path / "log/b.csv")
    assert prepared(tmp_path / "log").summary.rows == 8


def test_a_row_of_totals_is_neither_a_control_arm_nor_an_item(prepared, tmp_path):
    (log := tmp_path / "log.csv").write_text("x,action,reward\n1,a,1\n2,b,2\nTotal,,3\n")
    assert "row 3, reads like a total" in refusal(prepared, log, [], action_aliases={"": "control"})
    write({"id": ["control", "offer", "Total"], "price": [1, 2, 3]}, items := tmp_path / "items.csv")
    spec = {"table_name": items, "id": "id"}
    assert "reads like a total" in refusal(prepared, experiment(), kind="items", item_table=spec)


def test_a_damaged_column_is_named(prepared, tmp_path):
    table = pa.table(single_rows(2, note=pa.array([b"caf\xe9", b"tea"]).view(pa.string())))
    write(table, log := tmp_path / "log.parquet")
    assert re.search(r"(?s)column 'note' of \S+log.parquet .* without it", refusal(prepared, log))
    write(table.drop_columns("note"), log)
    assert prepared(log).summary.rows == 2
