"""Amounts with a currency never become categories without a word."""

import pyarrow as pa
import pytest

from assay.core.config.resources import ResourceOptions
from assay.core.errors import DataError
from assay.data.columns.table import Table
from assay.data.columns.values import Values
from assay.data.engines.duckdb_session import connect
from assay.data.io.files import FileOptions
from tests.data.tables import single_rows, write

AMOUNTS = [
    *("$5", "2100.00 CHF", "USD 900.00", "900 kr", "kr. 900,-", "R$ 1.234,50", "US$5", "CHF 1'234.50", "1 234,50 zł"),
    *("Rs. 1,00,000", "500円", "-EUR 5", "(5.00 GBP)", "12 eur", "ZAR900.00", "R 900", "$5 CAD", "1500 Ft", "99 грн"),
]
NAMES = ["SKU 123", "AMD64", "E11.65", "Q1", "5 GB", "36 months", "0.75 L", "v 1.10", "USD", "top 10", "R2"]


def test_any_currency_on_either_side_is_refused_and_names_are_not(tmp_path):
    write({f"c{i}": [cell] * 2 for i, cell in enumerate(AMOUNTS + NAMES)}, tmp_path / "log.csv")
    with connect(ResourceOptions(cpu=1), None) as session:
        table = Table(session, {0: ("log", str(tmp_path / "log.csv"))}, FileOptions())
        (values := Values(table)).survey(table.columns)
        for column in table.columns[: len(AMOUNTS)]:
            with pytest.raises(DataError, match=f"'{column.name}' is no plain number"):
                values.feature(column)
        assert {values.feature(column).kind for column in table.columns[len(AMOUNTS) :]} == {"text"}


def test_in_a_typed_table_a_few_amounts_are_tiers_and_many_are_a_mistake(prepared):
    table = pa.table(single_rows(30, tier=["$5", "$10"] * 15, price=[f"{n}.50 CHF" for n in range(30)]))
    assert prepared(table, ["tier"]).schema.categorical == ["tier"]
    with pytest.raises(DataError, match=r"'price' is no plain number.*text_columns"):
        prepared(table, ["price"])
    assert prepared(table, ["price"], file_options={"text_columns": ["price"]}).schema.categorical == ["price"]
