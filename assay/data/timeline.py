"""Rows into episodes: their order, where they end, and their split."""

from assay.core.errors import DataError
from assay.data import sql
from assay.data.copies import mark_copies
from assay.data.faults import EXAMPLES, counted
from assay.data.roles import KEY
from assay.data.rows import AFTER_WINDOW, BEFORE_WINDOW, END_MARKER, FILTERED, KEPT, Rows
from assay.data.splits import FIRST_FURTHER, UNUSED, place

IN_ORDER = "PARTITION BY source, episode ORDER BY step"


class Timeline:
    """`view` holds the kept rows, each with `part`, `draw`, `episode`, `step`, `is_first`, `terminal`, `is_start`.

    The next state is the next row, so no feature is looked ahead to: one sort of the whole rows is enough.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows, self._session, self._spec = rows, rows.table.session, rows.spec
        self._episodes: str | None = None
        self.all_rows = mark_copies(rows, self._session.define(rows.query()))
        self.view = self._from_episodes() if rows.roles.episode else self._from_single_rows()
        if rows.roles.decision:
            self._check_tables_apart(f"(SELECT * FROM {self.all_rows} WHERE fate = {KEPT}) AS k", "decision")

    def sorted_rows(self) -> str:
        columns = ", ".join(
            ["part", "draw", "is_first", "terminal", "is_start", *self._rows.stored, *self._rows.for_audit]
        )
        return f"SELECT {columns} FROM {self.view} WHERE part <> {UNUSED} ORDER BY part, draw, episode, step"

    def count_partly_filtered(self) -> int:
        if self._episodes is None or self._spec.row_filter is None:
            return 0
        query = f"SELECT {sql.count_where('has_filtered')} AS n FROM {self._episodes}"
        return int(self._session.fetch_one(query)["n"])

    def _from_single_rows(self) -> str:
        rows = self._rows
        numbered = f"SELECT *, hash60({self._row_id()}) AS episode FROM {self.all_rows} WHERE fate = {KEPT}"
        more = {
            "unit": "unit_id" if rows.roles.unit else "decision" if rows.roles.decision else "CAST(episode AS VARCHAR)",
            "terminal": "said_terminal" if rows.roles.terminal else self._ends_unsaid(),
            "is_first": "true",
            "is_start": "true",
        }
        placed = place(f"SELECT *, {sql.select(more)} FROM ({numbered}) AS n", self._spec)
        needed = ["source", "part", "draw", "episode", "step", "is_first", "terminal", "is_start", *rows.stored]
        needed += rows.for_audit
        needed += ["unit"] if rows.roles.unit else []
        needed += ["began"] if self._spec.split_by_time else []
        view = self._session.define(f"SELECT {', '.join(needed)} FROM ({placed}) AS p", store=True)
        if rows.roles.unit:
            self._check_tables_apart(view, "unit")
        return view

    def _row_id(self) -> str:
        """Without ids, identical rows are numbered, so that they spread over the splits."""
        rows = self._rows
        if rows.roles.decision:
            return "decision"
        outcomes = [name for name in rows.stored if name.startswith(("prop", "reward", "kept_"))]
        ties = ", ".join(["checksum", *outcomes, *rows.for_audit])
        return f"content || '|' || CAST(row_number() OVER (PARTITION BY source, content ORDER BY {ties}) AS VARCHAR)"

    def _from_episodes(self) -> str:
        self._episodes = self._session.define(place(self._episode_facts(), self._spec), store=True)
        self._check_units()
        self._check_tables_apart(self._episodes, "episode")
        if self._rows.roles.unit:
            self._check_tables_apart(self._episodes, "unit")
        ends = f"r.step = e.last_step AND (e.has_marker OR (NOT e.goes_on AND {self._ends_unsaid()}))"
        view = self._session.define(
            f"SELECT r.*, e.part, e.draw, e.is_start, r.step = e.first_step AS is_first, "
            f"{'r.said_terminal' if self._rows.roles.terminal else ends} AS terminal "
            f"FROM {self.all_rows} AS r JOIN {self._episodes} AS e ON r.source = e.source AND r.episode = e.episode "
            f"WHERE r.fate = {KEPT}"
        )
        self._check_ends()
        return view

    def _ends_unsaid(self) -> str:
        """Whether an episode's last row is terminal, where no column says so."""
        if self._spec.episode_end:
            return str(self._spec.episode_end == "terminal").lower()
        return "NOT has_next" if self._rows.next_features else "true"

    def _episode_facts(self) -> str:
        roles, folds = self._rows.roles, self._spec.folds

        def has(fate: int) -> str:
            return f"bool_or(fate = {fate})"

        def kept(column: str) -> str:
            return f"CASE WHEN fate = {KEPT} THEN {column} END"

        marks_end = "said_terminal" if roles.terminal else f"fate = {END_MARKER}"
        facts = {
            "unit": f"min({kept('unit_id')})" if roles.unit else "CAST(episode AS VARCHAR)",
            "first_step": f"min({kept('step')})",
            "last_step": f"max({kept('step')})",
            "end_step": f"min(CASE WHEN fate <> {FILTERED} AND {marks_end} THEN step END)",
            "is_start": f"NOT {has(BEFORE_WINDOW)}",
            "goes_on": has(AFTER_WINDOW),
            "has_marker": has(END_MARKER),
            "has_filtered": has(FILTERED),
        }
        if roles.unit:
            facts["other_unit"] = f"max({kept('unit_id')})"
        if self._spec.split_by_time:
            facts["began"] = f"min(CASE WHEN fate <> {FILTERED} THEN began END)"
        if folds and folds.stratify_by:
            facts["stratum"] = f"max({kept('stratum')})"
        columns = f"source, episode, {sql.select(facts)}"
        return f"SELECT {columns} FROM {self.all_rows} GROUP BY source, episode HAVING {has(KEPT)}"

    def _check_units(self) -> None:
        if self._rows.roles.unit and (found := self._episodes_where("unit <> other_unit")):
            raise DataError(
                f"'{self._rows.roles.unit.column.name}' changes within {found}. An episode belongs to one unit: "
                f"if ids start anew for each unit, make those in {KEY}.mdp_id unique."
            )

    def _check_ends(self) -> None:
        if found := self._episodes_where("end_step < last_step"):
            terminal = self._rows.roles.terminal
            end = f"where '{terminal.column.name}' is true" if terminal else "with no possible actions"
            raise DataError(
                f"A row comes after the terminal one, {end}, in {found}. "
                "Nothing follows an episode's end: give the later rows an id of their own, or mend the terminal row."
            )

    def _episodes_where(self, condition: str) -> str:
        query = f"SELECT episode, count(*) OVER () AS n FROM {self._episodes} WHERE {condition} ORDER BY episode"
        found = self._session.fetch(f"{query} LIMIT {EXAMPLES}")
        names = ", ".join(repr(str(row["episode"])) for row in found)
        return f"{counted(found[0]['n'], 'episode')}: {names}" if found else ""

    def _check_tables_apart(self, view: str, column: str) -> None:
        labels = self._rows.table.labels
        shared = (
            f"SELECT {column} AS id, min(source) AS one, max(source) AS other FROM {view} "
            f"WHERE source < {FIRST_FURTHER} GROUP BY {column} HAVING min(source) < max(source) ORDER BY id LIMIT 1"
        )
        for row in self._session.fetch(shared) if len(labels) > 1 else ():
            raise DataError(
                f"{labels[row['one']]} and {labels[row['other']]} overlap: both hold the {column} '{row['id']}'. "
                f"Put each {column} in one table, or give one table and let it be split."
            )
