"""Rows into episodes: their order, where they end, and their split."""

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.row_rules import EXAMPLES
from assay.data.engines import sql
from assay.data.prepare.copies import mark_copies
from assay.data.prepare.counts import one_row_each
from assay.data.prepare.roles import KEY
from assay.data.prepare.rows import AFTER_WINDOW, BEFORE_WINDOW, END_MARKER, FILTERED, KEPT, WAITING, WEIGHTLESS, Rows
from assay.data.prepare.slates import SlateViews
from assay.data.splits import FIRST_FURTHER, UNUSED, place

IN_ORDER = "PARTITION BY source, episode ORDER BY step"


class TimelineViews:
    """`view` holds the kept rows, each with `part`, `draw`, `episode`, `step`, `is_first`, `terminal`, `is_start`.

    The next state is the next row, so no feature is looked ahead to: one sort of the whole rows is enough.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows, self._session, self._spec = rows, rows.table.session, rows.spec
        self._episodes: str | None = None
        self.ends_unstated = False
        view = self._session.define(rows.query())
        self.slates = SlateViews(rows, view) if rows.roles.position else None
        self.all_rows = mark_copies(rows, self.slates.view if self.slates else view)
        self._written = ["part", "draw", "is_first", "terminal", "is_start", *rows.stored, *rows.for_audit]
        self._written += self.slates.stored if self.slates else ()
        self.view = self._from_episodes() if rows.roles.episode else self._from_single_rows()
        if rows.roles.episode and rows.next_features and self._spec.filter_gaps != "join":
            self.view = self._cut_at_missing_steps()
        if rows.roles.decision:
            self._check_tables_apart(f"(SELECT * FROM {self.all_rows} WHERE fate = {KEPT}) AS k", "decision")

    def sorted_rows(self) -> str:
        columns = ", ".join(self._written)
        return f"SELECT {columns} FROM {self.view} WHERE part <> {UNUSED} ORDER BY part, draw, episode, step"

    def _from_single_rows(self) -> str:
        rows = self._rows
        each = (
            f"({one_row_each(self._session, self.all_rows)}) AS r" if self._spec.weights_are_counts else self.all_rows
        )
        numbered = f"SELECT *, hash60({self._row_id()}) AS episode FROM {each} WHERE fate = {KEPT}"
        more = {
            "unit": "unit_id" if rows.roles.unit else "decision" if rows.roles.decision else "CAST(episode AS VARCHAR)",
            "terminal": "said_terminal" if rows.roles.terminal else self._last_row_ends(),
            "is_first": "true",
            "is_start": "true",
        }
        placed = place(f"SELECT *, {sql.select(more)} FROM ({numbered}) AS n", self._spec)
        needed = ["source", "episode", "step", *self._written]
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
        outcomes = [name for name in rows.stored if name.startswith(("prop", "sample_", "reward", "kept_"))]
        ties = ", ".join(["checksum", *outcomes, *rows.for_audit])
        return f"content || '|' || CAST(row_number() OVER (PARTITION BY source, content ORDER BY {ties}) AS VARCHAR)"

    def _from_episodes(self) -> str:
        self._episodes = self._session.define(place(self._episode_facts(), self._spec), store=True)
        self._check_units()
        self._check_weights()
        self._check_tables_apart(self._episodes, "episode")
        if self._rows.roles.unit:
            self._check_tables_apart(self._episodes, "unit")
        self._check_ends()
        if (question := self._open_question()) and self._rows.request.gamma:
            raise DataError(question)
        self.ends_unstated = question is not None
        is_cut = self._spec.filter_gaps == "cut"
        ends = f"r.step = e.last_step AND (e.has_marker OR (NOT e.goes_on AND {self._last_row_ends()}))"
        columns = {
            "is_start": "e.is_start" + (" AND (r.last_gap IS NULL OR r.last_gap <= e.first_step)" if is_cut else ""),
            "is_first": "r.step = e.first_step" + (" OR coalesce(r.last_gap > r.step_before, false)" if is_cut else ""),
            "terminal": "r.said_terminal" if self._rows.roles.terminal else ends,
        }
        if is_cut and not self._rows.roles.terminal:
            columns["terminal"] += " AND coalesce(e.last_filtered <= e.last_step, true)"
        return self._session.define(
            f"SELECT r.*, e.part, e.draw, {sql.select(columns)} FROM {self._with_gaps() if is_cut else self.all_rows} "
            f"AS r JOIN {self._episodes} AS e ON r.source = e.source AND r.episode = e.episode WHERE r.fate = {KEPT}"
        )

    def _cut_at_missing_steps(self) -> str:
        """A row that isn't the next state of the one before it begins a new stretch, unless it is the very next step.

        Joined, the logged return would lack the missing rewards, which an estimate by next states includes.
        """
        roles, follows = self._rows.roles, f"next_state <> lead(state) OVER ({IN_ORDER})"
        steps = (
            f"SELECT source, episode, step, lead(step) OVER ({IN_ORDER}) AS resumed, has_next AND {follows} AS skips"
        )
        is_gap = "skips AND resumed - step <> 1" if roles.step and roles.order is roles.step else "skips"
        query = f"SELECT DISTINCT source, episode, resumed FROM ({steps} FROM {self.view}) AS s WHERE {is_gap}"
        gaps = self._session.define(query, store=True)
        if not self._session.fetch(f"SELECT 1 FROM {gaps} LIMIT 1"):
            return self.view
        firsts = f"SELECT source, episode, min(resumed) AS resumed FROM {gaps} GROUP BY source, episode"
        columns = {name: f"r.{sql.quote(name)}" for name in self._session.schema(self.view).names} | {
            "is_first": "r.is_first OR g.resumed IS NOT NULL",
            "is_start": "r.is_start AND coalesce(r.step < f.resumed, true)",
        }
        return self._session.define(
            f"SELECT {sql.select(columns)} FROM {self.view} AS r "
            f"LEFT JOIN {gaps} AS g ON r.source = g.source AND r.episode = g.episode AND r.step = g.resumed "
            f"LEFT JOIN ({firsts}) AS f ON r.source = f.source AND r.episode = f.episode"
        )

    def _with_gaps(self) -> str:
        """Each row with the steps of the latest kept row and the latest gap before it."""
        before = (
            "OVER (PARTITION BY source, episode ORDER BY step, fate ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        )
        steps = {
            name: f"max(CASE WHEN fate = {fate} THEN step END) {before}"
            for name, fate in (("step_before", KEPT), ("last_gap", FILTERED))
        }
        return f"(SELECT *, {sql.select(steps)} FROM {self.all_rows})"

    def _last_row_ends(self) -> str:
        """Whether an episode's last row is terminal, where no column says so."""
        if self._spec.episode_end:
            return str(self._spec.episode_end == "terminal").lower()
        return "NOT has_next" if self._rows.next_features else "true"

    def _open_question(self) -> str | None:
        """What only the config can say about the episodes' futures, if it doesn't."""
        rows, spec = self._rows, self._spec
        if not self._episodes_where("first_step < last_step OR goes_on OR last_filtered > last_step"):
            return None
        is_stated = rows.roles.terminal or spec.episode_end or self._next_states_show_ends()
        if not is_stated and (found := self._episodes_where("NOT has_marker AND NOT goes_on")):
            return (
                f"Nothing says what follows the last row of {found}. Set input_table_spec.episode_end to terminal if "
                "episodes ended there, or to cutoff if they went on and only the log stops. "
                f"If it differs by episode, name a column that is true at an end in {KEY}.terminal."
            )
        if spec.row_filter is not None and not (spec.filter_gaps or rows.next_features) and (found := self._gaps()):
            return (
                f"row_filter takes steps out of {found}. Set input_table_spec.filter_gaps to cut if those were "
                "decisions, so that an episode is cut off at each gap, or to join if they were not, so that the rows "
                "around them are consecutive. Or filter whole episodes."
            )
        return None

    def _next_states_show_ends(self) -> bool:
        """Next states that were copied from the next row are empty at every last row, ended or not."""
        if (following := self._rows.next_features) is None:
            return False
        by_reagent = all(value.column.path[0].lower() == "next_state_features" for value in following.values.values())
        return by_reagent or bool(self._episodes_where("last_with_next = last_step AND NOT goes_on"))

    def _gaps(self) -> str:
        """Episodes whose left-out steps lie between kept ones, or after one that would count as the end."""
        steps = (
            f"SELECT source, episode, step FROM {self.all_rows} GROUP BY source, episode, step "
            f"HAVING bool_and(fate = {FILTERED})"
        )
        ends = f"e.has_marker OR (NOT e.goes_on AND {str(self._spec.episode_end == 'terminal').lower()})"
        return self._episodes_where(
            "true",
            f"(SELECT DISTINCT e.source, e.episode FROM ({steps}) AS s JOIN {self._episodes} AS e "
            "ON s.source = e.source AND s.episode = e.episode "
            f"WHERE s.step > e.first_step AND (s.step < e.last_step OR {ends})) AS g",
        )

    def _episode_facts(self) -> str:
        roles, folds = self._rows.roles, self._spec.folds

        def kept(column: str) -> str:
            return f"CASE WHEN fate = {KEPT} THEN {column} END"

        marks_end = "said_terminal" if roles.terminal else f"fate = {END_MARKER}"
        facts = {
            "unit": f"min({kept('unit_id')})" if roles.unit else "CAST(episode AS VARCHAR)",
            "first_step": f"min({kept('step')})",
            "last_step": f"max({kept('step')})",
            "end_step": f"min(CASE WHEN fate <> {FILTERED} AND {marks_end} THEN step END)",
            "is_start": f"NOT bool_or(fate = {BEFORE_WINDOW})",
            "goes_on": f"bool_or(fate IN ({AFTER_WINDOW}, {WAITING}))",
            "has_marker": f"bool_or(fate = {END_MARKER})",
            "last_filtered": f"max(CASE WHEN fate = {FILTERED} THEN step END)",
        }
        if self._rows.next_features:
            facts["last_with_next"] = f"max({kept('CASE WHEN has_next THEN step END')})"
        if roles.unit:
            facts["other_unit"] = f"max({kept('unit_id')})"
        if self._spec.split_by_time:
            facts["began"] = f"min(CASE WHEN fate <> {FILTERED} THEN began END)"
        if folds and folds.stratify_by:
            facts["stratum"] = f"max({kept('stratum')})"
        if roles.weight:
            weight = f"CASE WHEN fate IN ({KEPT}, {WEIGHTLESS}) THEN sample_weight END"
            facts["weight_changes"] = f"min({weight}) < max({weight})"
        if not (roles.unit or roles.episode_id):
            # As for single rows without ids: by how it starts, which other episodes don't change as they come and go.
            start = f"coalesce(arg_min({'decision' if roles.decision else 'content'}, step), '')"
            number = f"row_number() OVER (PARTITION BY source, {start} ORDER BY min(step), episode)"
            facts["unit"] = f"{start} || '|' || CAST({number} AS VARCHAR)"
        columns = f"source, episode, bool_or(fate = {KEPT}) AS is_kept, {sql.select(facts)}"
        return f"SELECT * FROM (SELECT {columns} FROM {self.all_rows} GROUP BY source, episode) AS f WHERE is_kept"

    def _check_weights(self) -> None:
        if self._rows.roles.weight and (found := self._episodes_where("weight_changes")):
            raise DataError(
                f"'{self._rows.roles.weight.column.name}' changes within {found}. An episode is kept whole or not, "
                "so give all its rows the number of episodes that it stands for. If each row is a decision by itself, "
                "give the id as unit_id rather than mdp_id."
            )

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

    def _episodes_where(self, condition: str, episodes: str | None = None) -> str:
        among = f"{episodes or self._episodes} WHERE {condition}"
        if not (count := self._session.count(among)):
            return ""
        found = self._session.fetch(f"SELECT episode FROM {among} ORDER BY episode LIMIT {EXAMPLES}")
        return f"{counted(count, 'episode')}: {', '.join(repr(str(row['episode'])) for row in found)}"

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
