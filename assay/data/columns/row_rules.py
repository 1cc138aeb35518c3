"""Rules that each row must keep, and the error that shows the rows which break them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.table import Column, Table
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW

EXAMPLES = 3
MOST_REPORTED = 10
OR_FILTER = ", or leave the rows out with row_filter"
FILL_IN = f"Fill it in{OR_FILTER}."
_LEAST_ROWS_OF_AN_ARM = 10


@dataclass(frozen=True)
class RowRule:
    column: Column
    broken: str
    """SQL over the table's columns: true in a row that breaks the rule."""
    problem: str
    """Follows the column's name: `is empty`."""
    remedy: str
    shown: str = ""
    """SQL of what examples show in place of the column's value."""


def check_rows(
    table: Table, rules: Sequence[RowRule], among: str = "true", episode: str | None = None, action: str | None = None
) -> None:
    """Report all at once the rules that rows break where `among` holds. Finding none is quicker than counting each.

    With the SQL of the `action`, no remedy is a filter that would take a whole arm away.
    """
    if table.has_row(f"{among} AND {sql.combine('OR', [rule.broken for rule in rules])}"):
        counts = sql.select({f"n{i}": sql.count_where(rule.broken) for i, rule in enumerate(rules)})
        found = table.session.fetch_one(f"SELECT {counts} FROM {table.view} WHERE {among}").values()
        broken = [(rule, rows) for rule, rows in zip(rules, found, strict=True) if rows][:MOST_REPORTED]
        spared = {_sparing_arms(table, rule, among, action) if action else rule: rows for rule, rows in broken}
        refuse(table, spared, among, episode)


def refuse(table: Table, broken: Mapping[RowRule, int], among: str = "true", episode: str | None = None) -> NoReturn:
    lines = [
        f"'{rule.column.name}' {rule.problem} in {counted(rows, 'row')}: "
        f"{'; '.join(_examples(table, rule, among, episode))}. {rule.remedy}"
        for rule, rows in list(broken.items())[:MOST_REPORTED]
    ]
    raise DataError("\n".join(lines))


def _sparing_arms(table: Table, rule: RowRule, among: str, action: str) -> RowRule:
    """A control arm is often logged with no propensity, no price or no list of offers."""
    rows = f"SELECT {action} AS arm, {rule.broken} AS broken FROM {table.view} WHERE {among}"
    whole = f"count(*) >= {_LEAST_ROWS_OF_AN_ARM} AND {sql.count_where('broken')} = count(*)"
    query = f"SELECT arm FROM ({rows}) AS r GROUP BY arm HAVING {whole} ORDER BY arm LIMIT {EXAMPLES}"
    if OR_FILTER not in rule.remedy or not (arms := [repr(row["arm"]) for row in table.session.fetch(query)]):
        return rule
    warning = f"Every row of the action {', '.join(arms)} is like that: without those rows nothing shows what it earns."
    return replace(rule, remedy=f"{rule.remedy.replace(OR_FILTER, '')} {warning}")


def _examples(table: Table, rule: RowRule, among: str, episode: str | None) -> list[str]:
    columns = {"shown": f"CAST({rule.shown or rule.column.sql} AS VARCHAR)", "episode": episode or "NULL"}
    rows = f"SELECT {FILE}, {ROW}, {sql.select(columns)} FROM {table.view} WHERE ({among}) AND ({rule.broken})"
    return [
        table.place(row[FILE], row[ROW])
        + (f" (episode {row['episode']})" if row["episode"] else "")
        + f" has {repr(row['shown'][:80]) if row['shown'] else 'nothing'}"
        for row in table.session.fetch(f"{rows} ORDER BY {FILE}, {ROW} LIMIT {EXAMPLES}")
    ]
