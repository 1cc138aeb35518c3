"""Workbooks, Arrow and ORC files, and text files that are wide, ragged, nested or have very long lines."""

import gzip
import json
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pytest
import xlsxwriter

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, DataError
from assay.data.io import files
from assay.data.table_reader import open_table
from tests.data.tables import by_x
from tests.data.test_files import CLEAN, COLUMNS, RECORDS, assert_clean

ROWS = [list(COLUMNS), *(list(record.values()) for record in RECORDS)]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def json_lines(tmp_path, more):
    lines = [json.dumps({"x": i, "action": "ab"[i % 2], "reward": 1, **keys}) for i, keys in enumerate(more)]
    (path := tmp_path / "log.jsonl").write_text("\n".join(lines))
    return path


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "log.orc": pyarrow.orc.write_table,
    "log.feather": pyarrow.feather.write_feather,
    "log.arrow": write_stream,
    "log.xlsx": lambda _, path: workbook(path, Notes=[["Made by us"], ["in March"]], Log=[["Orders"], [], *ROWS]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_train_and_are_scored(prepared, tmp_path, name):
    WRITERS[name](pa.table(COLUMNS), tmp_path / name)
    assert_clean(log := prepared(tmp_path / name, ["x", "region"]))
    with open_table(str(tmp_path / name)) as table:
        [(states, _)] = table.states(log.schema)
    assert states.numeric["x"].tolist() == COLUMNS["x"]


@pytest.mark.parametrize("mark", [None, ","])
def test_a_sheets_cells_keep_their_values(prepared, tmp_path, mark):
    rows = [["x", "day", "flag", "zip", "action", "reward"], [1, datetime(2025, 2, 1), True, "01234", 1, 1.788]]
    rows.append([2, datetime(2025, 2, 1, 0, 1), False, 98765, 2, 850])
    log = prepared(workbook(tmp_path / "log.xlsx", Log=rows), ["*"], file_options={"decimal_mark": mark})
    episodes, day = log.whole.load(), datetime(2025, 2, 1, tzinfo=UTC).timestamp()
    read = episodes.states.numeric | episodes.states.categorical | {"reward": episodes.reward}
    expected = {"day": [day, day + 60], "flag": [1, 0], "zip": ["01234", "98765"], "reward": [1.788, 850]}
    assert {name: by_x(episodes, read[name]) for name in expected} == expected
    assert log.schema.actions == ["1", "2"]


def test_of_several_sheets_none_is_guessed(prepared, tmp_path):
    book = workbook(tmp_path / "log.xlsx", January=ROWS[:2], February=ROWS)
    with pytest.raises(DataError, match=r"'January', 'February'.*file_options\.sheet"):
        prepared(book)
    with pytest.raises(DataError, match="Did you mean 'February'"):
        prepared(book, file_options={"sheet": "Febuary"})
    assert_clean(prepared(book, ["x", "region"], file_options={"sheet": "February"}))


def test_a_workbook_that_unpacks_beyond_memory_is_refused(prepared, tmp_path, monkeypatch):
    monkeypatch.setattr("assay.data.io.copies.ResourceOptions", lambda: ResourceOptions(memory=20_000))
    with pytest.raises(DataError, match="unpacks to"):
        prepared(workbook(tmp_path / "log.xlsx", Log=[*ROWS, ["z" * 30_000]]))


def test_json_with_hundreds_of_keys(prepared, tmp_path):
    path = json_lines(tmp_path, [{f"k{key}": key + row for key in range(300)} for row in range(3)])
    episodes = prepared(path, ["x", "k299"]).whole.load()
    assert by_x(episodes, episodes.states.numeric["k299"]) == [299, 300, 301]


def test_json_with_rare_keys(prepared, tmp_path):
    episodes = prepared(json_lines(tmp_path, [{f"k{row}": row} for row in range(60)]), ["x", "k7"]).whole.load()
    np.testing.assert_equal(by_x(episodes, episodes.states.numeric["k7"]), np.where(np.arange(60) == 7, 7, np.nan))


@pytest.mark.parametrize("listed", ["context", "context.user", "context.user.*", "context.user.age"])
def test_nested_keys_go_by_their_path(prepared, tmp_path, listed):
    users = [{"age": 30, "a.b": {"plan": "free"}}, {"age": "41", "a.b": {"plan": 2}}, {}]
    path = json_lines(tmp_path, [{"context": {"user": user}} for user in users])
    log = prepared(path, ["x", listed, "context.user.a.b.plan"], row_filter="coalesce(context.user.age, 0) < 99")
    episodes = log.whole.load()
    np.testing.assert_equal(by_x(episodes, episodes.states.numeric["context.user.age"]), [30, 41, np.nan])
    assert by_x(episodes, episodes.states.categorical["context.user.a.b.plan"]) == ["free", "2", ""]


def test_a_mistyped_nested_key_gets_its_neighbour(prepared, tmp_path):
    with pytest.raises(ConfigError, match=r"Did you mean 'context\.user\.age'"):
        prepared(json_lines(tmp_path, [{"context": {"user": {"age": 3}}}]), ["context.user.ages"])


def test_unused_keys_of_any_shape_stop_nothing(prepared, tmp_path):
    odd = [{"a": 1, "id": 1, "b": {"k": 1, "K": 2}}, {"a": {"c": [1]}, "ID": 2, "d": {}}, {"a": [], "e": 2**70}]
    path = json_lines(tmp_path, odd)
    assert prepared(path).summary.rows == 3
    with pytest.raises(DataError, match="2 columns named 'id'"):
        prepared(path, ["ID"])
    assert prepared(json_lines(tmp_path, [{"": 0}, {"": 1}])).summary.rows == 2


@pytest.mark.parametrize("cell", ["z" * 3_000_000, '"' + "a line of text\n" * 200_000 + '"'], ids=["line", "lines"])
def test_a_cell_of_megabytes_is_read(prepared, tmp_path, cell):
    header, first, *others = CLEAN.splitlines()
    lines = [f"{header},note", f"{first},{cell}", *(f"{line}," for line in others)]
    (path := tmp_path / "log.csv").write_text("\n".join(lines))
    assert_clean(prepared(path, ["x", "region"]))


@pytest.mark.parametrize(("name", "start"), [("log.csv.gz", "x,"), ("log.jsonl.gz", '{"x": "'), ("log.json.gz", "[")])
def test_a_line_of_gigabytes_is_refused_before_it_is_unpacked(prepared, tmp_path, monkeypatch, name, start):
    monkeypatch.setattr(files, "LONGEST_LINE", 2**20)
    (tmp_path / name).write_bytes(gzip.compress(start.encode()) + gzip.compress(b"0" * 2**22) * 1000)
    with pytest.raises(DataError, match="has a line of more than"):
        prepared(tmp_path / name)


def test_an_array_on_one_line_has_no_such_limit(prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_LINE", 2**10)
    (tmp_path / "log.json").write_text(json.dumps(RECORDS * 100))
    assert prepared(tmp_path / "log.json").summary.rows == 300
