import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

from assay.rules.parsing import parse_rule
from assay.rules.sql import SqlWriter
from tests.data.test_spark import spark, spark_home  # noqa: F401 (fixtures)
from tests.rules.tables import ODD, RULES, odd_table, setup_of

pytestmark = pytest.mark.xdist_group("spark")


def test_spark_gives_the_actions_that_duckdb_does(spark, tmp_path):  # noqa: F811
    pq.write_table(table := odd_table(), path := tmp_path / "rows.parquet")
    schema = setup_of(table, tmp_path / "log").log.schema
    odd = """IF("{}" <= 0.25, 'a', 'b''s')""".format(ODD.replace('"', '""'))
    rules = [parse_rule(text, schema, "rule") for text in (*RULES, odd)]

    def query(dialect):
        writers = [SqlWriter(rule, schema, dialect) for rule in rules] + [SqlWriter(rules[1], schema, dialect, "may")]
        portable = SqlWriter(rules[2], schema, "duckdb")
        return f"SELECT {', '.join(each.expression() for each in (*writers, portable))} FROM rows ORDER BY id"

    spark.read.parquet(str(path)).createTempView("rows")
    with duckdb.connect() as connection:
        connection.register("rows", table)
        np.testing.assert_array_equal(
            spark.sql(query("spark")).collect(), connection.execute(query("duckdb")).fetchall()
        )
