"""Naming the version of each Delta table that a run read."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from assay.data.spec import TableSpec
from assay.data.stores.delta import split_version


def as_it_was(spec: TableSpec, stored: TableSpec, sources: Iterable[str]) -> TableSpec:
    """`spec` may have its tables elsewhere than `stored` had. `sources` are those of the lineage."""
    read = dict(sorted(pair for pair in map(split_version, sources) if pair[1] is not None))

    def pinned(table: Any, former: Any) -> Any:
        if not (isinstance(table, str) and isinstance(former, str)):
            return table
        folder, stated = split_version(former)
        version = read.get(folder) if stated is None else stated
        return table if version is None else f"{split_version(table)[0]}@v{version}"

    def with_table(own: Any, former: Any) -> Any:
        return own and replace(own, table_name=pinned(own.table_name, former.table_name))

    further = stored.further_eval_tables
    return replace(
        spec,
        table_name=pinned(spec.table_name, stored.table_name),
        eval_table=pinned(spec.eval_table, stored.eval_table),
        test_table=pinned(spec.test_table, stored.test_table),
        further_eval_tables={name: pinned(each, further.get(name)) for name, each in spec.further_eval_tables.items()},
        outcomes=with_table(spec.outcomes, stored.outcomes),
        item_table=with_table(spec.item_table, stored.item_table),
    )
