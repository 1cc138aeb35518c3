"""Rows that repeat a `decision_id`: copies are kept once, and rows that differ are refused."""

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.parts import SOURCE
from assay.data.columns.row_rules import EXAMPLES
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW
from assay.data.prepare.roles import KEY
from assay.data.prepare.rows import COPY, KEPT, Rows


def mark_copies(rows: Rows, view: str) -> str:
    """`view` holds `rows.query()`. In the view that this gives, all but one of each id's rows have the fate COPY."""
    session, decision = rows.table.session, rows.roles.decision
    repeated = f"SELECT 1 FROM {view} WHERE fate = {KEPT} GROUP BY source, decision HAVING count(*) > 1 LIMIT 1"
    if decision is None or not session.fetch(repeated):
        return view
    _check_alike(rows, decision.sql, decision.column.name)
    # Copies may differ in columns that aren't read, and both engines must keep the same one.
    place = f"row_number() OVER (PARTITION BY source, fate, decision ORDER BY {', '.join(rows.for_audit)})"
    others = ", ".join(name for name in session.schema(view).names if name != "fate")
    fate = f"CASE WHEN fate = {KEPT} AND {place} > 1 THEN {COPY} ELSE fate END"
    return session.define(f"SELECT {others}, {fate} AS fate FROM {view}", store=True)


def _check_alike(rows: Rows, decision: str, name: str) -> None:
    table, read = rows.table, rows.read
    values = {f"value_{i}": value for i, value in enumerate(read.values())}
    kept = f"FROM {table.view} WHERE {rows.fate} = {KEPT}"
    forms = f"SELECT DISTINCT {SOURCE}, {decision} AS id, {sql.select(values)} {kept}"
    clashes = f"SELECT {SOURCE}, id FROM ({forms}) AS f GROUP BY {SOURCE}, id HAVING count(*) > 1"
    found = table.session.fetch(f"SELECT *, count(*) OVER () AS n FROM ({clashes}) AS c ORDER BY id LIMIT {EXAMPLES}")
    examples = []
    for clash in found:
        among = f"{kept} AND {SOURCE} = {clash[SOURCE]} AND {decision} = {sql.text(clash['id'])}"
        sharing = table.session.fetch(f"SELECT {FILE}, {ROW}, {sql.select(values)} {among} ORDER BY {ROW} LIMIT 1000")
        differing = [label for label, key in zip(read, values, strict=True) if len({repr(r[key]) for r in sharing}) > 1]
        places = ", ".join(table.place(row[FILE], row[ROW]) for row in sharing[:EXAMPLES])
        examples.append(f"{places} have {clash['id'][:80]!r} and differ in {', '.join(differing[:5]) or 'a value'}")
    if examples:
        raise DataError(
            f"'{name}' gives one id to different rows, for {counted(found[0]['n'], 'id')}: {'; '.join(examples)}. "
            f"{KEY}.decision_id must be unique. Keep one row for each decision, with row_filter if a column tells "
            "which. If the id is that of a customer or an episode, name it as unit_id or mdp_id instead."
        )
