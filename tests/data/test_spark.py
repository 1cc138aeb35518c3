"""Starting Java is slow, so each test here covers much."""

import os
import stat
import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, DataError
from assay.data.columns.expressions import expression_sql
from assay.data.columns.table import Table
from assay.data.columns.values import Values
from assay.data.engines import sql
from assay.data.engines.spark_session import SparkSQLSession
from assay.data.engines.spark_start import own_session
from assay.data.engines.union import DuckDB, Spark
from assay.data.io.files import FileOptions
from assay.data.prepare.identify import identify
from assay.data.prepare.request import Window
from assay.features.options import PreprocessingOptions
from assay.simulators import Pages
from assay.simulators.feeds import Feed
from tests.data import expression_cases
from tests.data.stores.lakes import CURRENT, changed_table
from tests.data.tables import as_plain, episode_columns, shuffled, single_rows, write
from tests.items.shop import by_candidate, shop_log

pytestmark = pytest.mark.xdist_group("spark")

QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms1g -XX:ReservedCodeCacheSize=256m"
SMALL = {
    "spark.driver.memory": "1g",
    "spark.driver.extraJavaOptions": QUICK_JAVA,
    "spark.executor.extraJavaOptions": QUICK_JAVA,
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.subexpressionElimination.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "100",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module", autouse=True)
def spark_home(tmp_path_factory):
    """A local cluster writes into Spark's home, so it gets one made of links."""
    home = tmp_path_factory.mktemp("spark_home")
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        yield


@pytest.fixture
def spark(tmp_path):
    folders = {"spark.sql.warehouse.dir": str(tmp_path), "spark.local.dir": str(tmp_path / "spill")}
    with own_session("local[1]", SMALL | folders, ResourceOptions()) as session:
        yield session


def random_table(seed):
    """Every kind of column, with odd names, missing values and numbers that the engines print differently."""
    rng = np.random.default_rng(seed)
    table = episode_columns(rng.integers(1, 5, size=60))
    rows, episode = len(table["x"]), np.array(table["mdp_id"])
    action = rng.integers(3, size=rows)
    return table | {
        "mdp_id": episode * 1e7,
        "customer": [f"é{number // 2}" for number in episode],
        "timestamp": [
            START + timedelta(days=int(e) // 6, hours=20 * int(s))
            for e, s in zip(episode, table["sequence_number"], strict=True)
        ],
        "action": action.astype(float),
        "possible_actions": [sorted({int(a), int(rng.integers(3))}) for a in action],
        "reward": rng.normal(size=rows),
        "terminal": np.array(table["terminal"]) & (episode % 3 > 0),
        "spend `it's`": np.where(
            rng.random(rows) < 0.2, np.nan, rng.lognormal(size=rows) * 10.0 ** rng.integers(-6, 9)
        ),
        "region": rng.choice(["NA", "${env:HOME}", "a\\b", None], rows).tolist(),
        "member": rng.random(rows) < 0.5,
        "taste": [None if rng.random() < 0.1 else rng.normal(size=3).tolist() for _ in range(rows)],
    }


def assert_engines_agree(prepared, table, features, *, on_spark=None, **options):
    ours = prepared(table, features, **options)
    theirs = prepared(table if on_spark is None else on_spark, features, engine="Spark", **options)
    assert (theirs.schema, theirs.summary) == (ours.schema, ours.summary)
    for split in ("train", "eval", "test"):
        one, other = getattr(ours, split), getattr(theirs, split)
        assert (one and replace(one, location="")) == (other and replace(other, location=""))
    np.testing.assert_equal(as_plain(theirs.whole.load()), as_plain(ours.whole.load()))
    assert identify(theirs, PreprocessingOptions(), 0) == identify(ours, PreprocessingOptions(), 0)
    return theirs


def test_the_engines_give_the_same_transitions_splits_and_features(spark, prepared, tmp_path):
    features = ["x", "spend*", "region", "member", "taste", "timestamp"]
    window = Window(START + timedelta(days=1), START + timedelta(days=9))
    variations = [
        {"columns": {"unit_id": "customer"}, "window": window, "discount_by_time": True, "time_unit": 86400.0},
        {
            "columns": {"mdp_id": "", "decision_id": "x"},
            "row_filter": "region IS DISTINCT FROM '${env:HOME}'",
            "reward": {"custom_reward_expression": "reward / 2 - 5 * member"},
        },
        {"columns": {"terminal": ""}, "folds": {"outer": 3, "inner": 2, "stratify_by": "member"}}
        | {"episode_end": "terminal", "row_filter": "x % 7 <> 1", "filter_gaps": "cut", "action_aliases": {2: "two"}},
    ]
    for seed, options in enumerate(variations):
        table = pa.table(random_table(seed))
        if "decision_id" in options["columns"]:
            table = pa.concat_tables([table, table[:20]])
        pq.write_table(shuffled(table, seed), path := tmp_path / f"log[{seed}].parquet")
        assert_engines_agree(prepared, path, features, split_seed=seed, **options)


def test_spark_reads_a_delta_table_s_current_rows_from_a_copy_or_in_place(spark, s3, tmp_path):
    table = changed_table(tmp_path / "table")
    for name, is_local in ((s3.put("table", table), True), (str(table), False)):
        with closing(SparkSQLSession(spark)) as session:
            session.is_local = is_local
            opened = Table(session, {0: ("table_name", name)}, FileOptions())
            rows = session.fetch(f"SELECT x, reward, region FROM {opened.view} ORDER BY x")
        assert {row["x"]: row["reward"] for row in rows} == CURRENT
        assert (rows[1]["region"], {file.name for file in opened.files}) == ("far: south", {f"{name}@v2"})


def computed(engine, rows, expressions):
    """Many in a query, since each takes Spark a job. Times lose their zone, which is UTC."""
    with engine.connect(ResourceOptions(cpu=1)) as session:
        values = Values(table := Table(session, {0: ("table_name", rows)}, FileOptions()))
        listed = sql.select({f"c{i}": expression_sql(each, "row_filter", values) for i, each in enumerate(expressions)})
        result = session.collect(f"SELECT id, {listed} FROM {table.view}").sort_by("id").columns[1:]
    return [column.cast(pa.timestamp("us")) if pa.types.is_timestamp(column.type) else column for column in result]


@pytest.mark.skipif(duckdb.__version__.startswith("1."), reason="It refuses ln(0) and sqrt(-1) itself.")
def test_spark_computes_users_sql_as_duckdb_does_or_refuses_it_by_name(spark):
    rows, known = expression_cases.rows(120, seed=3), expression_cases.KNOWN
    expressions = [*known, *expression_cases.expressions(seed=3, depth=1)]
    results = zip(expressions, computed(DuckDB(), rows, expressions), computed(Spark(), rows, expressions), strict=True)
    for expression, ours, theirs in results:
        assert theirs.type == ours.type, expression
        if pa.types.is_floating(ours.type):  # C's and Java's exp and pow may differ in the last bit
            assert theirs.is_null().equals(ours.is_null()), expression
            np.testing.assert_allclose(theirs.to_numpy(), ours.to_numpy(), rtol=1e-12, err_msg=expression)
        else:
            assert theirs.to_pylist() == ours.to_pylist(), expression
        assert expression not in known or theirs[0].as_py() == known[expression]

    for expression, name in expression_cases.REFUSED.items():
        with pytest.raises(ConfigError, match=f"row_filter: Spark can't compute.*{name}"):
            computed(Spark(), rows, [expression])
    for expression, cause in expression_cases.FAILING.items():
        with pytest.raises(DataError, match=cause):
            computed(Spark(), rows, [expression])


def test_the_engines_join_outcomes_alike(spark, prepared, tmp_path):
    decisions, events = Feed(days=8, decisions_a_day=60, rate=0.3).tables()
    ids, rng = events["decision_id"].to_numpy(), np.random.default_rng(0)
    units = {"unit_id": decisions["decision_id"].to_numpy() % 50, "mdp_id": decisions["decision_id"].to_numpy() % 150}
    write(decisions.to_pydict() | units, tmp_path / "decisions.parquet")
    more = {"unit_id": ids % 55, "id": ids // 2}
    more |= {name: rng.choice([0.1, -2.5, None], len(ids)).tolist() for name in ("reward", "first", "most")}
    write(pa.concat_tables([pa.table(events.to_pydict() | more)] * 2), tmp_path / "events.parquet")
    values = {"reward": "sum", "first": "first", "most": "max", "events": "count"}
    outcomes = {"table_name": tmp_path / "events.parquet", "match": "unit_id", "id": "id", "window": "2h"}
    options = {"outcomes": outcomes | {"values": values}, "keep": tuple(values), "gamma": 0}
    log = assert_engines_agree(prepared, tmp_path / "decisions.parquet", ["keen"], **options)
    assert log.summary.outcomes.credited and log.summary.outcomes.repeated


def test_the_engines_read_items_alike(spark, prepared):
    rows = by_candidate(shop_log(30)).rename(columns={"price": "j.price"})
    items = {"id": "sku", "features": ["genre", "j.price", "style"]}
    options = {"kind": "items", "item_table": items, "columns": {"decision_id": "visit", "candidate": "sku"}}
    ours, theirs = (prepared(pa.table(rows), ["budget"], engine=name, **options) for name in ("DuckDB", "Spark"))
    assert (theirs.schema, theirs.summary) == (ours.schema, ours.summary)
    loaded = (log.whole.load() for log in (ours, theirs))
    np.testing.assert_equal(*([each.action, each.states.offered, vars(each.states.catalogue)] for each in loaded))


def test_the_engines_gather_slates_alike(spark, prepared):
    world = Pages(items=8, candidates=4)
    table = world.log(20).take([*range(59), 3])
    options = {"kind": "slates", "columns": {"position": "position", "position_probability": ""}}
    ours, theirs = (prepared(table, ["spare_minutes"], engine=name, **options) for name in ("DuckDB", "Spark"))
    assert (vars(theirs.schema.slates), theirs.summary) == (vars(ours.schema.slates), ours.summary)
    np.testing.assert_equal(*(vars(log.whole.load().places) for log in (ours, theirs)))


def test_the_engines_read_text_and_maps_alike(spark, prepared, tmp_path):
    for day, lines in enumerate(
        [
            ['1.5,NA,yes,13/01/2025,7.0,"[7, 8]",1', "NA,EU,no,02/01/2025 10:30,8,8|9,0"],
            ['2e3,"a ""b""",T,03/01/2025,9,9,0'],
        ]
    ):
        (folder := tmp_path / "log" / f"day={day}").mkdir(parents=True)
        (folder / "part.csv").write_text("\n".join(["x,region,member,at,action,possible_actions,reward", *lines]))
    log = assert_engines_agree(prepared, tmp_path / "log", ["x", "region", "member", "at", "day"], table_sample=100)
    assert (log.schema.numeric, log.schema.actions) == (["at", "day", "member", "x"], ["7", "8", "9"])

    features = pa.map_(pa.int64(), pa.float64())
    maps = pa.table(
        episode_columns([2], x=None, terminal=None)
        | {
            "state_features": pa.array([{0: 1.0}, {0: 2.0, 1: 3.0}], features),
            "next_state_features": pa.array([{0: 2.0, 1: 3.0}, {1: 4.0}], features),
            "action": pa.array([{5: 1.0}, {4: 1.0}], features),
            "possible_actions": pa.array([[{4: 1.0}, {5: 1.0}]] * 2, pa.list_(features)),
            "possible_next_actions": pa.array([[{4: 1.0}, {5: 1.0}], [{5: 1.0}]], pa.list_(features)),
        }
    )
    assert_engines_agree(prepared, maps, None, kind="parametric", table_sample=100)


def test_the_engines_read_folders_alike(spark, prepared, tmp_path):
    root = tmp_path / "reward=9" / "a b+c"
    for suffix in ("parquet", "csv"):
        first, second = root / suffix / "day=1/store=007/price=0.5", root / suffix / "day=2/store=7/price=2"
        write(single_rows(2, region=["de", "fr"], f=[True, False]), first / f"a.{suffix}")
        write(single_rows(3, f=[1, 0, 1], new=[1, 2, 3]), second / f"region=a%2Fb/a.{suffix}")
        log = assert_engines_agree(prepared, root / suffix, ["*"], table_sample=100)
        assert {"day", "f", "new", "x"} <= {*log.schema.numeric} and {"region", "store"} <= {*log.schema.categorical}
    (path := tmp_path / "marks.csv").write_text("x;action;reward\n1 234,5;a;1.788\n1;b;900")
    assert_engines_agree(prepared, path, ["x"], table_sample=100, file_options={"separator": ";", "decimal_mark": ","})


def test_the_engines_read_exported_experiments_alike(spark, prepared, tmp_path):
    rng = np.random.default_rng(0)
    for day in range(2):
        ends = {"terminal": np.arange(30) % 3 == 2, "timeout": np.arange(30) % 7 == 0, "w": [1.0 + day] * 30}
        actions = {"email": rng.choice(["True", "False"], 30), "off": rng.choice([5, None], 30).tolist()}
        write(single_rows(30, action=None, action_probability=None, **ends, **actions), tmp_path / f"log/{day}.csv")
    columns = {"action": ["email", "off"], "truncated": "timeout", "sample_weight": "w"}
    options = {"traffic_split": "uniform", "action_aliases": {"": 0}, "episodes_from_row_order": True}
    log = assert_engines_agree(prepared, tmp_path / "log", ["x"], columns=columns, **options)
    assert (log.summary.episodes, log.summary.decisions, len(log.schema.actions)) == (28, 90, 4)

    cells = {"action": [True, True, False], "possible_actions": ["True|False", "True", "False|True"]}
    cells = pa.table(cells | {"reward": [0, 1, 0], "n": [30, 5, 20]})
    options = {"columns": {"sample_weight": "n"}, "weights_are_counts": True, "traffic_split": {True: 0.6, False: 0.4}}
    assert assert_engines_agree(prepared, cells, [], **options).summary.rows == 55
    with pytest.raises(DataError, match="have no order"):
        prepared(single_rows(terminal=[True] * 4), engine="Spark", episodes_from_row_order=True)


def test_spark_refuses_what_duckdb_does(spark, prepared, tmp_path):
    def refused(table, cause, features=("x",), **options):
        with pytest.raises(DataError, match=cause):
            prepared(table, features, engine="Spark", **options)

    write(single_rows(2, spend=[1, 2], status=["Paid"] * 2), tmp_path / "log/a.parquet")
    write(single_rows(2, spent=[1, 2], status=["Paid"] * 2), tmp_path / "log/b.parquet")
    refused(tmp_path / "log", r"not in \S*b.parquet. It has 'spent' instead", ["spend"])
    refused(tmp_path / "log", "'paid' and 'Paid'", row_filter="status = 'paid'")
    write(single_rows(1, mdp_id=[2**60]), tmp_path / "ids/a.parquet")
    write(single_rows(1, mdp_id=[2.0**60]), tmp_path / "ids/b.parquet")
    refused(f"file://{tmp_path}/ids", r"lost digits in 1 row: a row of \S*b.parquet")
    write(single_rows(), tmp_path / "log/_delta_log/0.jsonl")
    refused(f"file://{tmp_path}/log/*.parquet", "Delta format")
    refused(pa.table(episode_columns([3])), "filter_gaps", row_filter="x <> 1")
    changing = "CAST(reflect('java.lang.Math', 'random') AS DOUBLE) AS x"
    refused(spark.range(3).selectExpr(changing, "'a' AS action", "1 AS reward"), "changed while it was being read")


def test_the_callers_session_serves_frames_and_catalog_tables_and_is_left_as_it_was(spark, prepared, tmp_path):
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    table = pa.table(single_rows(3, action=[[0.5, 1.0], [1.5, 2.0], [2.5, 3.0]], reward=[1.0, None, 1.0]))
    frame = spark.createDataFrame(table).cache()
    with pytest.raises(DataError, match=r"'reward' is a reward that is missing.* in 1 row"):
        prepared(frame, kind="continuous")
    frame.createTempView("decisions")
    options = {"kind": "continuous", "row_filter": "reward IS NOT NULL", "table_sample": 100}
    assert_engines_agree(prepared, table, ["x"], on_spark="decisions", **options)
    with pytest.raises(DataError, match="nowhere"):
        prepared("nowhere", engine="Spark")
    with pytest.raises(ConfigError, match="running already"):
        prepared("decisions", engine={"Spark": {"master": "local[7]"}})
    assert [view.tableName for view in spark.sql("SHOW TABLES").collect()] == ["decisions"]
    assert spark.catalog.isCached("decisions")
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    java = [child for child in psutil.Process().children(recursive=True) if child.name() == "java"]
    listening = {link.laddr.ip for child in java for link in child.net_connections() if link.status == "LISTEN"}
    assert listening and listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in tmp_path.glob("spill/blockmgr-*")} == {0o700}


def test_real_executors_write_the_splits_to_the_staging_path(prepared, tmp_path):
    pq.write_table(shuffled(episode_columns([1, 3, 5] * 20)), path := tmp_path / "log.parquet")
    engine = {"Spark": {"master": "local-cluster[2,1,1024]", "conf": SMALL | {"spark.sql.shuffle.partitions": "2"}}}
    log = prepared(path, engine=engine, staging_path=(tmp_path / "staging").as_uri())
    assert log.train.location.startswith((tmp_path / "staging").as_uri())
    assert len(list((tmp_path / "staging").glob("*/*.parquet"))) > 1
    assert stat.S_IMODE(next((tmp_path / "staging").iterdir()).stat().st_mode) == 0o700
    assert len(list(Path(os.environ["SPARK_HOME"]).glob("work/*/*/stderr"))) == 2
    np.testing.assert_equal(as_plain(log.whole.load()), as_plain(prepared(path).whole.load()))


def test_without_java_or_pyspark_one_sentence_says_what_to_install(prepared, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(ConfigError, match=r"^Spark needs Java 17"):
        prepared(single_rows(), engine="Spark")
    monkeypatch.setitem(sys.modules, "pyspark", None)
    with pytest.raises(ConfigError, match=r"pip install .*\[spark\]"):
        prepared(single_rows(), engine="Spark")
