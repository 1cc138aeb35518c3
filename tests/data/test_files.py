"""Tables as people really save them: each gives the clean table's rows, or a message that names the cause."""

import bz2
import gzip
import json
import lzma
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.table_reader import open_table
from tests.data.tables import by_x

CLEAN = "x,region,action,reward\n1,NA,a,0.5\n2,Zürich,b,-1\n3,,a,2\n"
COLUMNS = {"x": [1, 2, 3], "region": ["NA", "Zürich", None], "action": ["a", "b", "a"], "reward": [0.5, -1.0, 2.0]}
RECORDS = pa.table(COLUMNS).to_pylist()
JSON_LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="log.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def column_of(prepared, saved):
    """What a CSV column with these cells becomes as a feature."""

    def read(cells, **file_options):
        lines = [f'{row},"{cell}",a,1' for row, cell in enumerate(cells)]
        path = saved("\n".join(["x,f,action,reward", *lines]))
        episodes = prepared(path, ["x", "f"], file_options=file_options).whole.load()
        return by_x(episodes, (episodes.states.numeric | episodes.states.categorical)["f"])

    return read


def assert_clean(log):
    episodes = log.whole.load()
    assert by_x(episodes, episodes.states.numeric["x"]) == [1, 2, 3]
    assert by_x(episodes, episodes.states.categorical["region"]) == ["NA", "Zürich", ""]
    assert by_x(episodes, np.array(log.schema.actions)[episodes.action]) == COLUMNS["action"]
    assert by_x(episodes, episodes.reward) == COLUMNS["reward"]


SAVED_FORMS = {
    "windows.CSV": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "mixed line ends.csv": (CLEAN.replace("\n", "\r\n", 2).rstrip(), {}),
    "blank rows.csv": (CLEAN.replace("\n2", "\n  \n,,,\n2") + "\n\n", {}),
    "spaced.csv": (CLEAN.replace(",", " , ").upper()[:28] + CLEAN[22:].replace(",", ", "), {}),
    "notes above.csv": ("Export\nmade: today\n\n" + CLEAN, {}),
    "title [1].csv": ("Export,,,\nMade,2025-03-01,,\n,,,\n" + CLEAN, {}),
    "wide title.csv": ("Orders,of,last,week\n" + CLEAN, {"skip_rows": 1}),
    "long notes.csv": ("made,by,us\n" * 3 + CLEAN, {"skip_rows": 3}),
    "header again.csv": (CLEAN.replace("\n2", "\n\ufeffx,region,action,reward\n2"), {}),
    "rowid.csv": (CLEAN.replace("\n", ",7,7\n").replace("reward,7,7", "reward,rowid,file_index"), {}),
    "log.tsv": (CLEAN.replace(",", "\t"), {}),
    "german.csv": (
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        {"decimal_mark": ",", "encoding": "cp1252"},
    ),
    "wide.txt": (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "log.dat": (CLEAN.replace(",", "::"), {"format": "csv", "separator": "::"}),
    "log.csv.gz": (gzip.compress(CLEAN.encode()), {}),
    "log.csv.bz2": (bz2.compress(CLEAN.encode()), {}),
    "log.csv.zst": (pa.compress(CLEAN.encode("latin-1"), "zstd", asbytes=True), {"encoding": "latin-1"}),
    "log.jsonl.xz": (lzma.compress(JSON_LINES.encode()), {}),
    "array.json": ("\ufeff" + json.dumps(RECORDS, indent=1), {}),
    "numbers as text.jsonl": (JSON_LINES.replace("0.5", '"0.5"').replace(', "region": null', ""), {}),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_a_saved_form_gives_the_same_rows(prepared, saved, name):
    content, options = SAVED_FORMS[name]
    assert_clean(prepared(saved(content, name), ["x", "region"], file_options=options))


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame(COLUMNS, index=[5, 1, 9]).astype({"region": "category"}), pl.DataFrame(COLUMNS), pa.table(COLUMNS)],
    ids=["pandas", "polars", "arrow"],
)
def test_a_table_in_memory(prepared, frame):
    assert_clean(prepared(frame, ["*"]))


def test_nan_in_a_parquet_file_is_missing(prepared, tmp_path):
    """A file's statistics leave NaN out, and must not answer for it."""
    path = tmp_path / "log.parquet"
    pq.write_table(pa.table(COLUMNS | {"f": [0.5, np.nan, 0.5]}), path)
    episodes = prepared(path, ["x", "f"]).whole.load()
    np.testing.assert_equal(by_x(episodes, episodes.states.numeric["f"]), [0.5, np.nan, 0.5])
    with pytest.raises(DataError, match=r"'f' is a reward that is missing.* row 2"):
        prepared(path, columns={"reward": "f"})


def test_folders_partitions_and_globs(prepared, saved, tmp_path):
    pq.write_to_dataset(pa.table(COLUMNS), tmp_path / "parquet", partition_cols=["action"])
    saved("", "parquet/_SUCCESS")
    saved("region,x,reward\nNA,1,0.5\n,3,2\n", "csv/action=a/0.csv")
    saved("x;region;reward\n2;Zürich;-1\n", "csv/action=b/0.csv")
    for name in ("parquet", "parquet/*/*.parquet", "csv"):
        assert_clean(prepared(tmp_path / name, ["x", "region"]))
    with pytest.raises(DataError, match="different formats"):
        prepared(tmp_path)


BAD_FILES = {
    "short row.csv": (CLEAN + "4,EU\n5,EU,a,1\n", r"Line 5 of \S*short row.csv is '4,EU'"),
    "long row.csv": (CLEAN.replace("-1", "-1,5"), "Line 3 of .* Found: 5"),
    "joined.csv": (
        "x,action,reward\n" + "1,a,1\n" * 600 + "x,more,action,reward\n" + "2,z,b,0\n" * 300,
        r"Line 602 of \S*joined.csv has more fields.*skip_rows to 601",
    ),
    "joined early.csv": ("x,action,reward\n1,a,1\n" + CLEAN * 3, "Line 3 of .* has more fields"),
    "narrow first.csv": ("x,action\n1,a\n" + CLEAN + "4,EU,a,1\n" * 5, "Line 3 of .* has more fields"),
    "reordered.csv": (CLEAN + "region,x,action,reward\n5,4,a,1\n", "second header, with other columns.* row 4"),
    "twice.csv": (CLEAN.replace("region", "X"), "2 columns named 'x'"),
    "latin.csv": (CLEAN.encode("latin-1"), "not in UTF-8.*file_options.encoding"),
    "comma.csv": (CLEAN.replace(",", ";").replace(".", ","), "'reward' is no plain number.*row 1 has '0,5'.*decimal_m"),
    "header.csv": ("x,action,reward\n", "no rows"),
    "empty.csv": ("", "is empty"),
    "spaces.csv": ("  \n", "is empty"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], "can't be unpacked"),
    "cut.jsonl": (JSON_LINES[:-9], r"Line 3 of \S*/cut.jsonl is '{"),
    "comment.jsonl": ("// exported\n" + JSON_LINES, "Line 1 of .* is '// exported'"),
    "cut.json": (json.dumps(RECORDS, indent=1)[:-20], "Malformed JSON"),
    "fenced.csv": (f"```csv\n{CLEAN}```\n", "header reads '```csv'"),
    "text.parquet": (CLEAN, "can't be read as Parquet"),
    "book.xlsx": ("PK", "can't be read as Excel"),
    "cut.orc": ("ORC", "can't be read as ORC"),
    "cut.arrow": ("ARROW1", "can't be read as Arrow"),
    "log.sav": (CLEAN, "Save the table as"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(prepared, saved, name):
    content, cause = BAD_FILES[name]
    with pytest.raises((DataError, ConfigError), match=cause):
        prepared(saved(content, name))


def test_what_is_not_there_or_has_no_effect_is_refused(prepared, saved):
    with pytest.raises(DataError, match="There is no table at"):
        prepared("nowhere.csv")
    with pytest.raises(ConfigError, match="is no path, nor an address in s3://"):
        prepared("hdfs://bucket/log.parquet")
    with pytest.raises(ConfigError, match="separator is for csv files only"):
        prepared(saved(JSON_LINES, "log.jsonl"), file_options={"separator": ";"})


MARCH_13 = datetime(2025, 3, 13, tzinfo=UTC).timestamp()
FEBRUARY_1 = datetime(2025, 2, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1", "NA", "None", "null", "", " 2e3", "-.5"], {}, [1, np.nan, np.nan, np.nan, np.nan, 2000, -0.5]),
        (["EU", "NA", "None", "'90s", "#1"], {}, ["EU", "NA", "None", "'90s", "#1"]),
        (["EU", "?", "NA"], {"missing_words": ["?"]}, ["EU", "", "NA"]),
        (["1", "-999"], {"missing_words": [-999]}, [1, np.nan]),
        (["TRUE", "false", "Yes", "n", "NA"], {}, [1, 0, 1, 0, np.nan]),
        (["True", "0", "1.0", "no", "NA"], {}, [1, 0, 1, 0, np.nan]),
        (["1.234.567,5", "1.000", "12,5"], {"decimal_mark": ","}, [1234567.5, 1000, 12.5]),
        (["1\xa0234,5", "1 000", "1'000"], {"decimal_mark": ","}, [1234.5, 1000, 1000]),
        (["1,234.5", "1,000", "1.000"], {"decimal_mark": "."}, [1234.5, 1000, 1]),
        (["e0", "E100"], {}, ["e0", "E100"]),
        (["01234", "98765"], {}, ["01234", "98765"]),
        (["1", "2"], {"text_columns": ["f"]}, ["1", "2"]),
        (["2025-03-13", "2025-03-13T01:00:10+01:00", "2025/03/13 00:00:00.5Z"], {}, MARCH_13 + np.array([0, 10, 0.5])),
        (["13.03.2025", "01/02/2025", "13 Mar 2025"], {}, [MARCH_13, FEBRUARY_1, MARCH_13]),
        (["3/13/2025 12:00 AM", "Feb 1, 2025"], {}, [MARCH_13, FEBRUARY_1]),
        (["1 Feb 2025", "01-Feb-2025 00:01"], {}, [FEBRUARY_1, FEBRUARY_1 + 60]),
        (["01/02/25"], {"timestamp_format": "%d/%m/%y"}, [FEBRUARY_1]),
        (["[1, 2.5]", "[3 nan]", ""], {}, [[1, 2.5], [3, np.nan], [np.nan, np.nan]]),
    ],
)
def test_a_column_is_what_all_its_cells_are(column_of, cells, options, values):
    np.testing.assert_equal(column_of(cells, **options), values)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2025", "03/04/2025"], "day or the month is first.*timestamp_format"),
        (["1,234", "5"], "row 1 has '1,234'.*thousands marks"),
        (["$5", "7%"], "without units"),
        ([*"123456789", "10", "unknown"], "row 11 has 'unknown'.*missing_words"),
        ([*range(20), *["?"] * 30], "in 30 rows: row 21 has '\\?'"),
    ],
)
def test_an_unclear_column_is_refused_rather_than_made_into_categories(column_of, cells, cause):
    with pytest.raises(DataError, match=cause):
        column_of(cells)


def test_long_and_padded_ids_stay_distinct(prepared, saved):
    ids = ["007", "7", "12345678901234567890", "12345678901234567891"]
    assert prepared(saved("\n".join(["mdp_id,x,action,reward", *(f"{id},1,a,1" for id in ids)]))).summary.episodes == 4


def test_a_table_to_score_is_typed_as_the_policy_was_trained(prepared, saved):
    schema = prepared(saved(CLEAN), ["x", "region"]).schema
    with open_table(str(saved("id,region,x,allowed\n007,12,,b\n008,NA,02,a b\n", "new.csv"))) as table:
        [(states, kept)] = table.states(schema, "allowed", keep=["id"])
    np.testing.assert_equal(states.numeric["x"], [np.nan, 2])
    assert states.categorical["region"].tolist() == ["12", "NA"]
    assert states.allowed.tolist() == [[False, True], [True, True]]
    assert kept.to_pydict() == {"id": ["007", "008"]}
