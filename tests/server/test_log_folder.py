"""The log's files: while they grow, when they are torn or compacted, and on a full disk."""

import json
import shutil
import threading

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import assay
from assay.server import log_writer
from tests.server.shops import eventually, files_of_at_most, logged, write_config


def ids_in(folder):
    return sorted(int(row["decision_id"]) for row in logged(folder))


def decide(config, ids):
    with assay.Decider(config) as decider:
        for number in ids:
            decider.decide({"x": number, "zip": "7"}, decision_id=number)


@pytest.mark.parametrize(("shift", "findings"), [(0, []), (0.5, ["reused_ids"])], ids=["retries", "two counters"])
def test_ids_that_different_decisions_share_block_the_verdict(tmp_path, request, shift, findings):
    config = write_config(tmp_path, reward_options={"custom_reward_expression": "(action = 'mail')::INT"})
    with assay.Decider(config) as decider:
        for number, x in [*((i, i) for i in range(200)), *((i, i + shift) for i in range(50))]:
            decider.decide({"x": x, "taste": [1, None], "gap": None}, decision_id=number)
    (tmp_path / "log" / ".partial-1-assay-20250301T080000Z-000000000000.jsonl").write_text("{}")
    checked = request.getfixturevalue("assay")("check", config, "--json").out
    found = json.loads(checked)["audit"]

    assert ".partial" not in checked  # a killed writer's leftover, which nobody must be told to rename
    assert [each["name"] for each in found] == findings
    assert all(each["blocks"] and each["message"].startswith("20") for each in found)


@pytest.mark.parametrize("tail", [b'{"format_version":1,"decision_id":"9', b'{"x":"\xc3', b"\0" * 50 + b"ull}\n"])
def test_a_torn_last_line_loses_nothing_else_before_or_after_compaction(tmp_path, tail):
    config = write_config(tmp_path)
    decide(config, range(5))
    (segment,) = tmp_path.glob("log/*.jsonl")
    assert all(json.loads(line)["format_version"] for line in segment.read_text().splitlines())
    segment.write_bytes(segment.read_bytes() + tail)
    before = logged(tmp_path / "log")
    with assay.Decider(config):
        eventually(lambda: not segment.exists())

    assert len(before) == 5
    assert logged(tmp_path / "log") == before


def test_a_damaged_line_among_others_is_named(tmp_path):
    decide(write_config(tmp_path), range(3))
    (segment,) = tmp_path.glob("log/*.jsonl")
    segment.write_text(segment.read_text().replace('"decision_id":"1"', "?"))

    with pytest.raises(assay.DataError, match="line 2"):
        logged(tmp_path / "log")


def test_a_compaction_that_was_killed_before_it_removed_its_source_doubles_nothing(tmp_path):
    decide(write_config(tmp_path), range(5))
    (segment,) = tmp_path.glob("log/*.jsonl")
    content = segment.read_bytes()
    assert log_writer.compact(segment)
    segment.write_bytes(content)

    assert ids_in(tmp_path / "log") == list(range(5))
    assert log_writer.compact(segment)
    assert ids_in(tmp_path / "log") == list(range(5))


def test_a_reader_has_each_row_once_while_two_workers_write_and_compact(tmp_path, monkeypatch):
    monkeypatch.setattr(log_writer, "SEGMENT_BYTES", 1)
    config = write_config(tmp_path, spec={"outcomes": {"table_name": "events", "id": "id", "window": "1h"}})
    acknowledged, done = [], threading.Event()

    def write(workers):
        while not done.wait(0.002):  # rows with an id of their own, whose copies the reader would not hide
            acknowledged.append(workers[len(acknowledged) % 2].outcome("d", {"reward": 1}))

    with assay.Decider(config) as one, assay.Decider(config) as other:
        writer = threading.Thread(target=write, args=[(one, other)])
        writer.start()
        try:
            while len(list(tmp_path.glob("events/*.parquet"))) < 30:
                due, found = set(acknowledged), [row["id"] for row in logged(tmp_path / "events")]
                assert len(found) == len(set(found))
                assert due <= set(found)
        finally:
            done.set()
            writer.join()


@pytest.mark.parametrize(("name", "write"), [("a.csv", pyarrow.csv.write_csv), ("z.parquet", pa.parquet.write_table)])
def test_files_that_were_there_are_read_with_the_servers(tmp_path, name, write):
    (tmp_path / "log").mkdir()
    write(pa.table({"decision_id": ["0"], "x": [0.5], "action": ["mail"]}), tmp_path / "log" / name)
    decide(write_config(tmp_path), [1, 2])
    rows = logged(tmp_path / "log")

    assert [float(row["x"]) for row in rows] == [0.5, 1, 2]
    assert "possible_actions" not in rows[0]  # the first row would lack its own action there


def test_a_full_disk_is_said_and_leaves_no_row_of_a_refused_decision(tmp_path):
    with assay.Decider(write_config(tmp_path)) as decider:
        decider.decide({"x": 0}, decision_id=0)
        (segment,) = tmp_path.glob("log/*.jsonl")
        with files_of_at_most(segment.stat().st_size + 20):
            with pytest.raises(assay.AssayError, match="can't be written"):
                decider.decide({"x": 1}, decision_id=1)
            health = decider.health()
        eventually(lambda: decider.health().ready)  # with no request, as behind a load balancer
        decider.decide({"x": 2}, decision_id=2)

    assert not health.ready
    assert "can't be written" in health.problems[0]
    assert ids_in(tmp_path / "log") == [0, 2]


def test_a_folder_that_is_moved_away_is_made_again(tmp_path):
    with assay.Decider(write_config(tmp_path)) as decider:
        decider.decide({"x": 0})
        shutil.move(tmp_path / "log", tmp_path / "archive")
        eventually(lambda: decider.decide({"x": 1}) and list(tmp_path.glob("log/*.jsonl")))

    assert logged(tmp_path / "log")[0]["x"] == 1
