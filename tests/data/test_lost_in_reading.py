"""Rows, digits and spellings that a reader could lose without a word."""

import numpy as np
import pytest

from assay.core.errors import DataError
from tests.data.tables import single_rows, write

HEADER, ROWS = "x,action,reward\n", "1,a,1\n2,b,0\n"


@pytest.fixture
def folder(tmp_path):
    def folder(**files):
        (tmp_path / "log").mkdir(exist_ok=True)
        for name, content in files.items():
            if isinstance(content, str):
                (tmp_path / f"log/{name}.csv").write_text(content)
            else:
                write(content, tmp_path / f"log/{name}.parquet")
        return tmp_path / "log"

    return folder


def test_an_export_with_another_separator_is_no_title(prepared, folder):
    first, second = HEADER + ROWS * 20, (HEADER + ROWS * 300).replace(",", ";")
    with pytest.raises(DataError, match=r"Line 42 .* joined"):
        prepared(folder(a=first + second))
    assert prepared(folder(a=first, b=second)).summary.rows == 640
    assert prepared(folder(a="Orders, by day\nMade by us, today, at noon\n" + second)).summary.rows == 1200


def test_rows_between_two_stray_quotes_are_no_cell(prepared, folder):
    def log(first, second):
        plain = "1,hat,a,1\n" * 50
        return folder(a=f"x,item,action,reward\n{plain}1,{first},a,1\n{plain}1,{second},b,1\n{plain}")

    with pytest.raises(DataError, match=r"quote before 'big,a,1'.* 51 rows .*'item'"):
        prepared(log('"big', '27"'))
    assert prepared(log("big", '27"')).summary.rows == 152
    assert prepared(log('"a,b,c\nd,e,f,g\nh,i"', '"one\ntwo"')).summary.rows == 152


@pytest.mark.parametrize(
    "files", [{"a": "1;a;0.5\n" * 20, "b": "1;a;900\n2;b;1.788\n" * 20}, {"a": "1;a;+900\n2;b;+1.788\n"}]
)
def test_no_sign_and_no_other_file_shows_what_a_point_marks(prepared, folder, files):
    log = folder(**{name: f"x;action;reward\n{rows}" for name, rows in files.items()})
    with pytest.raises(DataError, match=r"may mark thousands.*decimal_mark"):
        prepared(log)
    assert prepared(log, file_options={"decimal_mark": "."}).whole.rewards.high == 900


def test_a_small_file_may_have_only_such_points_by_chance(prepared, folder):
    amounts = np.random.default_rng(0).uniform(1, 9, 200).round(3)
    usual = "".join(f"1,a,{amount}\n" for amount in amounts)
    assert prepared(folder(a=HEADER + usual, b=HEADER + "1,a,2\n" + "1,b,1.788\n" * 20)).summary.rows == 221


@pytest.mark.parametrize(
    "pair", [("free_ship", "free ship"), ("e-mail", "email"), ("email\u200b", "email"), ("café", "cafe"), ("1", "True")]
)
def test_separators_accents_and_flags_are_spellings_too(prepared, pair):
    held, sought = pair
    with pytest.raises(DataError, match="differ only in case or the like"):
        prepared(single_rows(2, action=pair))
    assert prepared(single_rows(2, action=pair), action_aliases={held: sought}).schema.actions == [sought]
    table = single_rows(2, status=[held, "paid"])
    with pytest.raises(DataError, match="count as different"):
        prepared(table, row_filter=f"status <> '{sought}'")
    assert prepared(table, row_filter=f"status <> '{held}'").summary.rows == 1


def test_signs_series_and_other_scripts_marks_make_other_actions(prepared):
    actions = ["-1", "1", "A", "A-", "offer_1_2", "offer_12", "かき", "かぎ"]
    assert prepared(single_rows(8, action=actions)).schema.actions == sorted(actions)


def test_long_ids_lose_no_digits_to_another_files_floats(prepared, folder):
    long = single_rows(4, unit_id=2**60 + np.arange(4))
    with pytest.raises(DataError, match="'unit_id' would lose digits, since another file holds it as floats"):
        prepared(folder(a=long, b=single_rows(4, unit_id=np.arange(4.0))))
    assert len(set(prepared(folder(b=single_rows(4, unit_id=np.arange(4)))).whole.load().unit)) == 8


def test_actions_are_ids_that_can_lose_digits(prepared):
    actions = 2**60 + np.arange(4)
    with pytest.raises(DataError, match="'action' has lost digits"):
        prepared(single_rows(4, action=actions.astype(float)))
    assert len(prepared(single_rows(4, action=actions)).schema.actions) == 4
