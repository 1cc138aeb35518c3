import json
import shutil
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from assay.core.errors import ConfigError, DataError
from assay.data.stores.delta import DeltaVersion
from assay.data.table_reader import open_table
from tests.data.stores.lakes import CURRENT, changed_table, renamed_table, rewards, table_with_deletion_vector
from tests.data.tables import single_rows


def test_it_has_its_current_rows_and_none_of_the_old_ones_that_its_files_hold(prepared, tmp_path):
    table = changed_table(tmp_path / "table").rename(tmp_path / "my orders [1]")
    assert sum(pq.read_metadata(file).num_rows for file in table.glob("region=*/*.parquet")) > len(CURRENT)
    log = prepared(table, ["x", "region"])
    assert (rewards(log), log.sources) == (CURRENT, {f"{table}@v2": 5})
    assert rewards(prepared(f"{table}@v0")) == dict.fromkeys(range(0, 60, 10), 1)


def test_rows_that_a_deletion_vector_marks_are_gone(prepared, tmp_path):
    table = table_with_deletion_vector(tmp_path / "table")
    assert list(rewards(prepared(table))) == [0, 20, 40, 50]
    with pytest.raises(DataError, match="uses deletion vectors"):
        DeltaVersion(str(table), tmp_path).plain_files()


def test_a_renamed_column_has_its_values(prepared, tmp_path):
    table = renamed_table(tmp_path / "table")
    assert rewards(prepared(table)) == dict.fromkeys(range(0, 40, 10), 1)
    with pytest.raises(DataError, match="uses column mapping"):
        DeltaVersion(str(table), tmp_path).plain_files()


def test_columns_have_the_types_that_the_table_declares(tmp_path):
    columns = {
        "zip": ["01234", "7"],
        "day": [date(2025, 3, 1)] * 2,
        "at": [datetime(2025, 3, 1, 8, tzinfo=UTC)] * 2,
        "Net Price": [Decimal("1.50"), None],
        "tags": [["a", "b"], []],
        "user": [{"name": "é"}, None],
    }
    write_deltalake(tmp_path / "table", pa.table(columns).slice(0, 1), partition_by=["zip", "day"])
    later = pa.table(columns | {"added": [None, 2]})
    write_deltalake(tmp_path / "table", later.slice(1), mode="append", schema_mode="merge")
    DeltaVersion(str(tmp_path / "table"), tmp_path).write_rows(tmp_path / "rows.parquet")
    assert pq.read_table(tmp_path / "rows.parquet").sort_by("zip").to_pylist() == later.to_pylist()
    with open_table(str(tmp_path / "table")) as table:
        assert table.rows == 2


def test_what_can_t_be_read_right_is_refused_by_name(prepared, tmp_path):
    table = changed_table(tmp_path / "table")

    def with_commit(action):
        copy = shutil.copytree(table, tmp_path / uuid.uuid4().hex)
        (copy / f"_delta_log/{3:020}.json").write_text(json.dumps(action))
        return copy

    features = {"readerFeatures": ["timeWarp"], "writerFeatures": ["timeWarp"]}
    elsewhere = {"path": f"file://{tmp_path}/a", "partitionValues": {}, "size": 1, "modificationTime": 0}
    for name, cause in {
        with_commit({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}): "timeWarp",
        with_commit({"add": elsewhere | {"dataChange": True}}): "is a shallow clone",
        f"{table}@v9": "table@v9 can't be read as a Delta table",
        f"{table}/region=north": "Name that folder itself",
    }.items():
        with pytest.raises(DataError, match=cause):
            prepared(name)
    with pytest.raises(ConfigError, match="rows have no order"):
        prepared(table, episodes_from_row_order=True)
    DeltaTable(table).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(DataError, match="VACUUM"):
        prepared(f"{table}@v0")


def test_the_library_is_asked_for_by_its_extra(prepared, tmp_path, monkeypatch):
    write_deltalake(tmp_path / "table", pa.table(single_rows()))
    monkeypatch.setattr("assay.data.stores.delta.find_spec", lambda name: None)
    with pytest.raises(ConfigError, match="the extra `delta`"):
        prepared(tmp_path / "table")
