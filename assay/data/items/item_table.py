"""Reads a table with a row for each item."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from assay.core.errors import ConfigError, DataError
from assay.core.wording import counted
from assay.data.columns.agreement import check_files_agree
from assay.data.columns.features import Features, find_features, settled_features
from assay.data.columns.lost_digits import check_digits
from assay.data.columns.row_rules import EXAMPLES, OR_FILTER, RowRule, check_rows
from assay.data.columns.table import Column, Table
from assay.data.columns.totals import refuse_last_total
from assay.data.columns.values import Values
from assay.data.engines import sql
from assay.data.engines.session import Session
from assay.data.io.files import FileOptions, retold_for
from assay.data.items.source import KEY, Items
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema
from assay.data.spec import ItemTable
from assay.data.stores.delta import split_version

_SAVE_PLAINLY = "Save it as Parquet, or as CSV in UTF-8 with decimal points."


def read_item_table(session: Session, spec: ItemTable, exact: Sequence[str]) -> Items:
    """Of a log. Its features take the kinds that their columns show."""
    origin = _called(spec.table_name, "item_table")
    with _opened(session, spec.table_name, spec.file_options, origin) as values:
        column = values.table.get(spec.id, f"{KEY}.id")
        others = ["*"] * (len(values.table.columns) > 1)
        features = item_features(others if spec.features is None else spec.features, values, column)
        if spec.id not in exact:
            check_digits(values.table, column, "true")
            refuse_last_total(values.table)
        return _read(values, column, features, schema_of(spec.id, features), origin)


def read_items_as(session: Session, table: object, options: FileOptions | None, schema: ItemSchema) -> Items:
    """For a policy, whose `schema` has settled the features' kinds."""
    origin = _called(table, "the item table")
    with _opened(session, table, options, origin) as values:
        column = values.table.get(schema.id, f"The policy needs each item's id in {origin}")
        return _read(values, column, features_as(schema, values, origin), schema, origin)


def item_features(listed: Sequence[str], values: Values, id_column: Column, *roles: Column) -> Features:
    """The id gets an embedding anyway, so listing it adds nothing."""
    named = [name for name in listed if values.table.own(name) != id_column]
    return find_features(named, values, {id_column, *roles}, f"{KEY}.features")


def features_as(schema: ItemSchema, values: Values, origin: str) -> Features:
    numeric, categorical = (
        {name: values.table.get(name, f"The policy needs a feature of the items in {origin}") for name in names}
        for names in (schema.numeric, schema.categorical)
    )
    return settled_features(numeric, categorical, schema.vector_sizes, values)


def schema_of(id_column: str, features: Features) -> ItemSchema:
    numeric, categorical = list(features.numeric), list(features.categorical)
    return ItemSchema(id=id_column, numeric=numeric, categorical=categorical, vector_sizes=features.vector_sizes)


def _called(table: object, name: str) -> str:
    return f"{name} {table}" if isinstance(table, str) else name


@contextmanager
def _opened(session: Session, table: object, options: FileOptions | None, origin: str) -> Iterator[Values]:
    """Messages about a table's files and cells are worded for the log, so they are told apart here."""
    try:
        with session.plain_errors():
            opened = Table(session, {0: (origin, table)}, options or FileOptions())
            opened.leave_out_blank_rows()
            yield Values(opened)
    except (ConfigError, DataError) as error:
        if isinstance(error, ConfigError) and "file_options" not in str(error):
            raise
        cause = retold_for(KEY, str(error)).replace(OR_FILTER, "")
        if options is None and "file_options" in cause:
            cause += f"\nA table that is given here takes no file_options. {_SAVE_PLAINLY}"
        raise type(error)(f"In {origin}: {cause}") from None


def _read(values: Values, column: Column, features: Features, schema: ItemSchema, origin: str) -> Items:
    table, name = values.table, values.name(column, "an item's id").sql
    check_rows(table, [RowRule(column, f"{name} IS NULL", "is missing", "Give each item its id."), *features.rules()])
    check_files_agree(table, list(values.read))
    stored = {"key": name, "id": name, **features.stored()}
    rows = table.session.collect(f"SELECT DISTINCT {sql.select(stored)} FROM {table.view}")
    if not len(rows):
        raise DataError("There are no rows. It needs one for each item.")
    _refuse_clashes(rows["id"], column)
    keyed, file = KeyedCatalogue.of(rows, schema, values.natural(column).kind == "integer"), table.files[0].name
    return Items(schema, keyed, origin, None if split_version(file)[1] is None else file)


def _refuse_clashes(ids: pa.ChunkedArray, column: Column) -> None:
    """Rows that are alike in all that is read count once."""
    counts = pc.value_counts(ids)
    if repeated := sorted(counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist()):
        raise DataError(
            f"'{column.name}' gives rows with different features to {counted(len(repeated), 'id')}, such as "
            f"{', '.join(repr(name[:80]) for name in repeated[:EXAMPLES])}. Keep one row for each item. If features "
            "change over time, log them with each candidate instead."
        )
