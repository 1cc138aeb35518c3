"""Tables of several files: each gives the clean table's rows, or a message that names the file."""

import stat

import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.io.staging import remove_staged
from assay.data.prepare import preparation as prepare
from assay.data.table_reader import open_table
from tests.data.tables import by_x, prepare_in, single_rows, write

SUFFIXES = ["parquet", "csv", "jsonl"]


@pytest.fixture
def folder(tmp_path):
    """Saves two rows under each name, with these further columns. `x` counts the rows."""

    def save(files):
        for number, (name, columns) in enumerate(files.items()):
            write(single_rows(2, x=[2 * number, 2 * number + 1], **columns), tmp_path / "log" / name)
        return tmp_path / "log"

    return save


def feature(log, name):
    episodes = log.whole.load()
    values = (episodes.states.numeric | episodes.states.categorical)[name]
    return [None if value != value or value == "" else value for value in by_x(episodes, values)]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("odd", [1, 2, 3])
def test_a_file_that_renames_a_feature_is_refused(prepared, folder, suffix, odd):
    log = folder({f"day{day}.{suffix}": {"spent" if day == odd else "spend": [1.5, 2]} for day in (1, 2, 3)})
    with pytest.raises(DataError, match=rf"'spend' is in .* not in \S*day{odd}.{suffix}. It has 'spent' instead"):
        prepared(log, ["x", "spend"])
    assert prepared(log, ["x"]).summary.rows == 6


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_column_may_start_in_later_files_and_must_be_optional_to_stop(prepared, folder, suffix):
    spend = {"spend": [1.5, 2]}
    log = folder({f"day9.{suffix}": {}, f"day10.{suffix}": spend})
    assert feature(prepared(log, ["x", "spend"]), "spend") == [None, None, 1.5, 2]
    folder({f"day9.{suffix}": {}, f"day10.{suffix}": spend, f"day11.{suffix}": {}})
    with pytest.raises(DataError, match=r"not in \S*day11.*optional_columns"):
        prepared(log, ["x", "spend"])
    assert prepared(log, ["x", "spend"], row_filter="x < 4").summary.rows == 4
    with pytest.raises(DataError, match=r"not in \S*day11"):
        prepared(log, row_filter="spend > 0")
    optional = prepared(log, ["x", "spend"], file_options={"optional_columns": ["spend"]})
    assert feature(optional, "spend") == [None, None, 1.5, 2, None, None]


def test_timestamps_show_which_files_are_later(prepared, folder):
    log = folder({"jan.csv": {"timestamp": [1, 2]}, "feb.csv": {"timestamp": [3, 4], "spend": [1, 2]}})
    assert feature(prepared(log, ["x", "spend"]), "spend") == [None, None, 1, 2]


def test_a_key_that_json_leaves_out_by_chance_is_missing(prepared, folder):
    log = folder({"a.jsonl": {"coupon": [None, 5]}, "b.jsonl": {}})
    assert feature(prepared(log, ["x", "coupon"]), "coupon") == [None, 5, None, None]


@pytest.mark.parametrize(
    ("suffix", "one", "other", "result"),
    [
        ("parquet", [1.5, 2.0], ["3", "4"], r"numbers in \S*a.parquet, and text in \S*b.parquet"),
        ("parquet", [True, False], [1, 0], [1, 0, 1, 0]),
        ("parquet", [1, 2], [0.5, 3.0], [1, 2, 0.5, 3]),
        ("parquet", [1.5, 2.0], pa.nulls(2, pa.string()), [1.5, 2, None, None]),
        ("parquet", ["u", "v"], [float("nan")] * 2, ["u", "v", None, None]),
        ("jsonl", [1.5, 2.0], ["3", "4"], [1.5, 2, 3, 4]),
        ("jsonl", [True, False], [1, 0], [1, 0, 1, 0]),
        ("csv", ["True", "False"], [1, 0], [1, 0, 1, 0]),
        ("csv", ["t", "f"], [1, 0], r"numbers in \S*b.csv, and text in \S*a.csv"),
        ("csv", ["low", "high"], [1, 2], r"numbers in \S*b.csv, and text in \S*a.csv.*text_columns"),
        ("csv", ["F", "F"], ["M", "M"], ["F", "F", "M", "M"]),
        ("csv", ["A7", "12"], [13, 14], ["A7", "12", "13", "14"]),
    ],
)
def test_files_that_hold_a_feature_in_different_forms(prepared, folder, suffix, one, other, result):
    log = folder({f"a.{suffix}": {"f": one}, f"b.{suffix}": {"f": other}})
    if isinstance(result, list):
        assert feature(prepared(log, ["x", "f"]), "f") == result
        return
    with pytest.raises(DataError, match=result):
        prepared(log, ["x", "f"])
    assert prepared(log, ["x"]).summary.rows == 4
    if suffix == "csv":
        assert prepared(log, ["f"], file_options={"text_columns": ["f"]}).schema.categorical == ["f"]


def test_a_table_to_score_keeps_its_order_and_its_files_must_agree(prepared, folder):
    log = folder({f"{day}.csv": {"f": [1, 2], **({"more": [1, 2]} if day % 2 else {})} for day in range(5)})
    schema = prepared(log, ["x", "f"]).schema
    with open_table(str(log)) as table:
        assert [x for states, _ in table.states(schema) for x in states.numeric["x"]] == list(range(10))
    write(single_rows(2), log / "5.csv")
    with pytest.raises(DataError, match=r"not in \S*5.csv"), open_table(str(log)) as table:
        list(table.states(schema))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_folders_name_never_replaces_a_column(prepared, folder, suffix):
    log = folder({f"reward=9/old/region=eu/day=3/log.{suffix}": {"region": ["de", "fr"]}}) / "reward=9/old"
    for name in (f"region=eu/day=3/log.{suffix}", "region=eu", "*/*/*", ""):
        read = prepared(log / name, ["*"])
        assert (feature(read, "region"), feature(read, "day")) == (["de", "fr"], [3, 3])


def test_a_folder_far_above_the_table_is_no_column(prepared, folder):
    assert prepared(folder({"run=5/data/log.csv": {}}) / "run=5/data", ["*"]).schema.numeric == ["x"]


def test_partitions_of_uneven_depth_keep_their_columns(prepared, folder):
    log = folder({"day=1/a.parquet": {"region": ["de", "fr"]}, "day=2/region=a%2Fb/a.parquet": {}})
    read = prepared(log, ["*"])
    assert (feature(read, "day"), feature(read, "region")) == ([1, 1, 2, 2], ["de", "fr", "a/b", "a/b"])
    write(single_rows(2, region=["de", "fr"]), log / "late.parquet")
    with pytest.raises(DataError, match=r"'day' is in .* not in \S*late.parquet"):
        prepared(log, ["*"])


def test_links_are_followed_and_each_file_counts_once(prepared, folder):
    root = folder({"table/day=1/a.csv": {}, "elsewhere/a.csv": {}, "table/_temporary/a.csv": {}})
    for link, target in (("day=2", "../elsewhere"), ("latest", "day=2"), ("day=1/up", "..")):
        (root / "table" / link).symlink_to(target)
    for name in ("table", "table/*/*.csv"):
        assert feature(prepared(root / name, ["*"]), "day") == [1, 1, 2, 2]
    (root / "table/day=3").symlink_to("unmounted")
    with pytest.raises(DataError, match="day=3 is a link to"):
        prepared(root / "table")


@pytest.mark.parametrize(
    ("kind", "log"),
    [("Delta", "_delta_log/0.json"), ("Hudi", ".hoodie/1.commit"), ("Iceberg", "metadata/v1.metadata.json")],
)
def test_a_table_with_a_log_of_its_files_is_refused_by_name_however_it_is_reached(prepared, folder, kind, log):
    root = folder({"lake/orders/data/day=1/a.parquet": {}, "export/a.parquet": {}})
    (marker := root / "lake/orders" / log).parent.mkdir()
    marker.write_text("{}")
    (root / "link").symlink_to("lake/orders/data")
    for name in ("lake", "lake/orders", "lake/**/*.parquet", "lake/orders/data/day=1/a.parquet", "link"):
        is_its_own = (kind, name) == ("Delta", "lake/orders")  # and its log is no real one
        with pytest.raises(
            DataError, match="as a Delta table" if is_its_own else f"orders is a table in {kind} format"
        ):
            prepared(root / name)
    assert prepared(root / "export").summary.rows == 2


@pytest.mark.parametrize("staged", [False, True])
def test_a_table_that_is_replaced_after_its_checks_leaves_no_splits(folder, tmp_path, monkeypatch, staged):
    log, timeline = folder({"a.parquet": {}}), prepare.TimelineViews
    options = {"staging_path": tmp_path / "staging"} if staged else {}

    def replace_first(rows):
        write(single_rows(2, x=[0, 1], action_probability=[0.0, 7.0]), log / "a.parquet")
        return timeline(rows)

    monkeypatch.setattr(prepare, "TimelineViews", replace_first)
    with pytest.raises(DataError, match=r"a\.parquet changed while it was being read"):
        prepare_in(tmp_path / "splits", log, **options)
    assert [*tmp_path.glob("splits/*"), *tmp_path.glob("staging/*")] == []


@pytest.mark.parametrize("staged", [False, True])
def test_only_their_owner_can_read_the_splits(tmp_path, staged):
    log = prepare_in(tmp_path / "splits", single_rows(), **({"staging_path": tmp_path / "staging"} if staged else {}))
    rows = tmp_path / log.train.location
    assert [stat.S_IMODE(path.stat().st_mode) for path in (rows, *rows.iterdir())] == [0o700, 0o600]


def test_nothing_is_removed_but_staged_rows(tmp_path):
    for name in ("splits/rows/mine.csv", "splits/.partial-notes/mine.csv", "shared/mine.csv"):
        write(single_rows(), tmp_path / name)
    with pytest.raises(DataError, match="is in the way"):
        prepare_in(tmp_path / "splits", single_rows())
    shared = (tmp_path / "shared").as_uri()
    for uri in (f"{shared}?x=1", "s3a://key:password@bucket/assay"):
        with pytest.raises(ConfigError, match="must be a plain URI"):
            prepare_in(tmp_path / "splits", single_rows(), staging_path=uri)
    remove_staged(shared)
    remove_staged(prepare_in(tmp_path / "splits", single_rows(), staging_path=tmp_path / "shared").train.location)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["mine.csv"] * 3
