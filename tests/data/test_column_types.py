"""The types that pandas, Polars and Arrow give a column, in memory and in their files."""

import enum
import uuid
from datetime import UTC, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from assay.core.errors import DataError
from assay.data.prepare.request import Window
from tests.data.tables import by_x, single_rows

START = datetime(2025, 3, 1, tzinfo=UTC).timestamp()
SECONDS = [START, START + 86400, START + 2 * 86400]
TIMES = pd.date_range("2025-03-01", periods=3, unit="ns") + pd.Timedelta(123, "ns")
IDS = [uuid.UUID(int=number) for number in range(3)]
Plan = enum.Enum("Plan", "free paid")

STORABLE = {
    "nanoseconds": (TIMES, SECONDS),
    "utc": (TIMES.tz_localize("UTC"), SECONDS),
    "zoned": (TIMES.tz_localize("UTC").tz_convert("Asia/Kolkata"), SECONDS),
    "period": (TIMES.to_period("D"), SECONDS),
    "duration": (pd.to_timedelta([1.5, None, 60], "s").as_unit("ns"), [1.5, np.nan, 60]),
    "coarse_duration": (pd.to_timedelta([1, 2, 60], "s").as_unit("s"), [1, 2, 60]),
    "coded_numbers": (pd.Categorical([5, None, 7]), [5, np.nan, 7]),
    "coded_times": (pd.Categorical(TIMES), SECONDS),
    "nullable": (pd.array([1, None, 3], "Int8"), [1, np.nan, 3]),
    "nullable_flag": (pd.array([True, None, False]), [1, np.nan, 0]),
    "decimal": ([Decimal("1.50"), None, Decimal(2)], [1.5, np.nan, 2]),
    "long_decimal": ([Decimal("0.5" + "0" * 45)] * 3, [0.5] * 3),
    "half": (np.array([0.5, 1, 2], np.float16), [0.5, 1, 2]),
    "halves": (list(np.ones((3, 2), np.float16)), [[1, 1]] * 3),
    "uuid": (IDS, list(map(str, IDS))),
}
BINS = {"bins": (pd.cut([1, 5, np.nan], [0, 2, 4, 6]), ["(0, 2]", "(4, 6]", ""])}
IN_MEMORY = {
    "sparse": (pd.arrays.SparseArray([True, False, False]), [1, 0, 0]),
    "huge": ([2**70, 1, None], [2.0**70, 1, np.nan]),
    "numbers": ([1, Decimal("0.5"), 2.5], [1, 0.5, 2.5]),
    "big_endian": (np.array([1, 2, 3], ">i4"), [1, 2, 3]),
    "enum": ([Plan.free, Plan.paid, None], ["Plan.free", "Plan.paid", ""]),
}
NO_FEATURES = {
    "mixed": [1, "unknown", 2.5],
    "complex": [1j, 2j, 3j],
    "matrix": [np.ones((2, 2))] * 3,
    "uneven": [{"a": 1}, {"a": "x"}, {}],
    "nothing": [{}] * 3,
    "clock": [time(9)] * 3,
    "bytes": [b"\xff"] * 3,
}


def frame_of(columns):
    return pd.DataFrame(single_rows(3) | {name: given for name, (given, _) in columns.items()})


def assert_read(log, columns):
    episodes = log.whole.load()
    read = episodes.states.numeric | episodes.states.categorical
    np.testing.assert_equal({n: by_x(episodes, read[n]) for n in columns}, {n: v for n, (_, v) in columns.items()})


def test_pandas_columns_as_features(prepared):
    columns = STORABLE | BINS | IN_MEMORY
    assert_read(prepared(frame_of(columns), ["*"]), columns)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("log.parquet", STORABLE),
        ("log.parquet", {name: pair for name, pair in STORABLE.items() if name != "period" and "duration" not in name}),
        ("log.feather", STORABLE),
    ],
)
def test_a_frames_file_gives_what_the_frame_does(prepared, tmp_path, name, columns):
    write = pq.write_table if name.endswith("parquet") else pyarrow.feather.write_feather
    write(pa.table(frame_of(columns).set_axis([9, 2, 5])), tmp_path / name)
    log = prepared(tmp_path / name, ["*"])
    assert_read(log, columns)
    assert {*log.schema.numeric, *log.schema.categorical} == {"x", *columns}


def test_a_folders_files_may_differ_in_units(prepared, tmp_path):
    for place, unit in enumerate(["ns", "ms"]):
        times = TIMES.floor("s").tz_localize("UTC").as_unit(unit)
        columns = single_rows(3, x=np.arange(3) + 3 * place) | {"at": times, "wait": times - times[0]}
        pd.DataFrame(columns).to_parquet(tmp_path / f"{place}.parquet")
    expected = {"at": (None, SECONDS * 2), "wait": (None, [0, 86400, 172800] * 2)}
    assert_read(prepared(tmp_path / "*.parquet", ["*"]), expected)


def test_polars_columns(prepared, tmp_path):
    columns = {
        "enum": (pl.Series(["a", "b", None], dtype=pl.Enum(["a", "b"])), ["a", "b", ""]),
        "array": (pl.Series([[1, 2]] * 3, dtype=pl.Array(pl.Float32, 2)), [[1, 2]] * 3),
        "duration": (pl.Series([1500, 0, 1000], dtype=pl.Duration("ms")), [1.5, 0, 1]),
    }
    frame = pl.DataFrame(single_rows(3, action=["a", "b", "a"]) | {name: pair[0] for name, pair in columns.items()})
    frame.write_ipc(tmp_path / "log.arrow")
    assert_read(prepared(tmp_path / "log.arrow", ["*"]), columns)
    columns |= {"wide": (pl.Series([1, 2, 3], dtype=pl.Int128), [1, 2, 3])}
    columns |= {"object": (pl.Series(IDS, dtype=pl.Object), list(map(str, IDS)))}
    assert_read(prepared(frame.with_columns(**{name: pair[0] for name, pair in columns.items()}), ["*"]), columns)


def test_a_column_that_is_no_feature_stops_only_a_run_that_uses_it(prepared):
    frame = pd.DataFrame(single_rows(3) | NO_FEATURES | {"span": pd.interval_range(0, 3)})
    assert prepared(frame).summary.rows == 3
    for name in NO_FEATURES:
        with pytest.raises(DataError, match=f"'{name}' holds .* Convert it"):
            prepared(frame, [name])
    as_numbers = frame.assign(mixed=pd.to_numeric(frame.mixed, errors="coerce"))
    assert_read(prepared(as_numbers, ["x", "mixed"]), {"mixed": (None, [1, np.nan, 2.5])})


@pytest.mark.parametrize("name", [None, "log.csv", "log.parquet"])
def test_a_repeated_name_stops_only_a_run_that_uses_it(prepared, tmp_path, name):
    table = pa.table(single_rows(3))
    for label, value in (("id", 1), ("ID", 2), ("id_1", 3)):
        table = table.append_column(label, [[value] * 3])
    if name:
        (pq.write_table if name.endswith("parquet") else pa.csv.write_csv)(table, table := tmp_path / name)
    assert_read(prepared(table, ["x", "id_1"]), {"id_1": (None, [3] * 3)})
    for features in (["ID"], ["*"]):
        with pytest.raises(DataError, match="2 columns named 'id'"):
            prepared(table, features)


def test_labels_that_are_no_text_and_named_indexes_are_columns(prepared):
    frame = pd.DataFrame(single_rows(3) | {0: [4, 5, 6], ("a", 1): [7, 8, 9], "": [0, 0, 1]}).rename_axis("place")
    expected = {"0": (None, [4, 5, 6]), "('a', '1')": (None, [7, 8, 9]), "place": (None, [0, 1, 2])}
    assert_read(prepared(frame, ["*"]), expected)


@pytest.mark.parametrize("times", [TIMES, TIMES.tz_localize("UTC")])
def test_nanoseconds_place_rows_in_a_window(prepared, tmp_path, times):
    pd.DataFrame(single_rows(3) | {"timestamp": times}).to_parquet(tmp_path / "log.parquet")
    window = Window(start=None, end=datetime(2025, 3, 2, 12, tzinfo=UTC))
    log = prepared(tmp_path / "log.parquet", window=window, row_filter="timestamp > '2025-01-01'")
    assert (log.summary.rows, log.latest_time) == (2, SECONDS[1])
    assert log.whole.load().columns["timestamp"].dtype == "datetime64[us]"
