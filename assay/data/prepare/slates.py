"""Rows into slates: each slate's top row comes to stand for it, with columns for what lay at each place."""

from collections.abc import Iterator
from functools import cached_property

from assay.core.errors import ConfigError, DataError
from assay.core.wording import counted
from assay.data.columns.row_rules import EXAMPLES
from assay.data.engines import sql
from assay.data.io.stored_rows import stored_names
from assay.data.prepare.roles import KEY
from assay.data.prepare.rows import AFTER_WINDOW, BEFORE_WINDOW, BELOW, COPY, IN_A_SLATE, KEPT, WAITING, Rows
from assay.data.schema import MOST_PLACES, SlateSchema
from assay.data.slates.stored import AT_PLACE, GIVEN_ABOVE, ITEM_REWARD, SHOWN, by_place

_BY_PLACE = f'To judge each place by itself, set {KEY}.slate_id to "".'
_POOLS_DIFFER = "The possible actions differ from row to row"
_EVEN_CHANCE = "1 / CAST(whole_pool AS DOUBLE)"
_EVEN = 0.01
"""Chances that lie this near to even ones were even, and rounded."""


class SlateViews:
    """`view` holds the rows of `rows.query()`, with the `stored` columns. Without slate ids each stands alone."""

    def __init__(self, rows: Rows, view: str) -> None:
        self._rows, self._session, self._has_ids = rows, rows.table.session, rows.roles.slate is not None
        self._positions = self._find_positions(view)
        self._places = range(min(rows.request.most_places or MOST_PLACES, len(self._positions)))
        self._placed = self._session.define(self._place(view), store=self._has_ids)
        self._kept = f"{self._placed} WHERE fate = {KEPT}"
        self._summed: list[str] = []
        if self._has_ids:
            self._check_slates()
            self._summed = self._find_summed()
        self.stored = self._by_place()
        self.view = self._gathered() if self._has_ids else self._alone()

    @cached_property
    def schema(self) -> SlateSchema:
        figures = {
            "items": "count(*)",
            "slates": sql.count_where("place = 0" if self._has_ids else "true"),
            "is_negative": "min(reward) < 0",
            "candidates": f"avg({self._pool})",
            "rewarded": sql.count_where("reward <> 0" + " AND place = 0" * self._rows.reward_form.is_repeated),
        }
        found = self._session.fetch_one(f"SELECT {sql.select(figures)} FROM {self._kept}")
        is_short = f"count(*) < least({len(self._places)}, max({self._pool}))"
        return SlateSchema(
            positions=[f"{position:.15g}" for position in self._positions[: len(self._places)]],
            has_ids=self._has_ids,
            has_one_reward=self._rows.reward_form.is_of_slates,
            mean_length=found["items"] / max(found["slates"], 1),
            lengths_vary=self._has_ids and bool(self._slates_where(is_short)),
            has_negative_rewards=bool(found["is_negative"]),
            mean_candidates=round(float(found["candidates"] or 1), 6),
            rewarded=found["rewarded"] if 2 * found["rewarded"] < found["slates"] else None,
        )

    def _find_positions(self, view: str) -> list[float]:
        found = f"SELECT DISTINCT at_position FROM {view} WHERE fate = {KEPT} ORDER BY at_position"
        positions = [row["at_position"] for row in self._session.fetch(f"{found} LIMIT {MOST_PLACES + 1}")]
        size, name = self._rows.request.most_places, self._rows.spec.columns.position
        if size is None and len(positions) > MOST_PLACES:
            raise DataError(f"'{name}' has over {MOST_PLACES} positions. Set SlateRanker.slate_size to rank the top.")
        if size and size > len(positions) > 0:
            raise ConfigError(
                f"SlateRanker.slate_size is {size}, and '{name}' has only {counted(len(positions), 'position')}. The "
                "log can't show what a lower place would earn, so lower it, or remove it."
            )
        if size and size < len(positions) and self._rows.reward_form.is_of_slates:
            raise ConfigError(
                f"SlateRanker.slate_size is {size}, and each reward is a whole slate's, of up to {len(positions)}. "
                "Remove it, or log a reward for each item."
            )
        return positions or [0]

    def _place(self, view: str) -> str:
        """A slate that is partly outside the window, or partly waiting, is so as a whole."""
        cases = " ".join(f"WHEN {sql.number(self._positions[place])} THEN {place}" for place in self._places)
        columns = {name: sql.quote(name) for name in self._session.schema(view).names}
        place, fate = f"CASE at_position {cases} END", f"CASE WHEN fate <> {KEPT} THEN fate"
        if self._has_ids:
            late = f"max(CASE WHEN fate IN ({BEFORE_WINDOW}, {AFTER_WINDOW}, {WAITING}) THEN fate END)"
            late += " OVER (PARTITION BY source, slate)"
            alike = ", ".join(["source, slate, at_position, fate, action, reward", *filter(None, self._logged_chances)])
            number = f"row_number() OVER (PARTITION BY {alike} ORDER BY {', '.join(self._rows.for_audit)})"
            fate += f" WHEN {late} IS NOT NULL THEN {late} WHEN {number} > 1 THEN {COPY}"
        fate += f" WHEN {place} IS NULL THEN {BELOW} ELSE {KEPT} END"
        return f"SELECT {sql.select(columns | {'place': place, 'fate': fate})} FROM {view}"

    def _check_slates(self) -> None:
        for condition, problem, remedy in self._slate_rules():
            if found := self._slates_where(condition):
                raise DataError(f"{problem} in {found}. {remedy}")

    def _slate_rules(self) -> Iterator[tuple[str, str, str]]:
        rows, roles = self._rows, self._rows.roles
        assert roles.slate and roles.position
        yield (
            "count(DISTINCT place) < count(*)",
            f"Different rows have the same '{roles.position.column.name}'",
            f"'{roles.slate.column.name}' must name one page. If it names a visit or a person, give it as unit_id.",
        )
        yield (
            "max(place) >= count(*)",
            "A row is missing above another",
            f"Each place down to a slate's last needs its row, so filter whole slates only. {_BY_PLACE}",
        )
        yield "count(DISTINCT action) < count(*)", "An item is shown twice", "A ranking has no repeats. Mend the rows."
        if rows.actions.allowed:
            whole, less_above = (f"min({each}) = max({each})" for each in (self._pool, f"{self._pool} + place"))
            remedy = f"A slate is drawn from one pool: give all its rows the top row's list. {_BY_PLACE}"
            yield f"NOT ({whole} OR {less_above})", _POOLS_DIFFER, remedy
            tops = f"SELECT source, slate, allowed AS at_top FROM {self._kept} AND place = 0"
            strangers = (
                f"SELECT DISTINCT slate FROM (SELECT * FROM {self._kept}) AS r JOIN ({tops}) AS t "
                f"USING (source, slate) WHERE allowed <> at_top "
                f"AND array_length(list_intersect(allowed, at_top)) < {self._pool}"
            )
            if found := self._examples(strangers):
                raise DataError(f"{_POOLS_DIFFER} in {found}. {remedy}")
        features = dict(zip(rows.features.stored(), [*rows.features.numeric, *rows.features.categorical], strict=True))
        of_slates = {"unit_id": roles.unit, "sample_weight": roles.weight}
        shared = features | {stored: value.column.name for stored, value in of_slates.items() if value}
        texts = [f"coalesce(CAST({stored} AS VARCHAR), '')" for stored in shared]
        for stored in self._varying(dict(zip(shared, texts, strict=True))):
            text = f"coalesce(CAST({stored} AS VARCHAR), '')"
            remedy = "Give all of a slate's rows the same."
            if stored in features:
                remedy = (
                    "A ranker sees what its items share. Take it out of state_features: an item's go in item_table."
                )
            yield f"min({text}) < max({text})", f"'{shared[stored]}' differs from row to row", remedy

    def _find_summed(self) -> list[str]:
        """The stored names of the further columns that are each item's own."""
        rows, of_roles = self._rows, {value.column.name for value in self._rows.role_values.values()}
        kept = {stored: name for name, stored in stored_names("kept", list(rows.kept)).items() if name not in of_roles}
        varying = self._varying({stored: stored for stored in kept})
        for stored in varying:
            if not rows.kept[kept[stored]].is_number or rows.kept[kept[stored]].kind == "time":
                raise DataError(f"'{kept[stored]}' differs within slates, which are judged whole. Name another column.")
        return varying

    def _varying(self, values: dict[str, str]) -> list[str]:
        if not values:
            return []
        spans = sql.select({f"varies_{name}": f"min({value}) < max({value})" for name, value in values.items()})
        anywhere = sql.select({name: f"bool_or(varies_{name})" for name in values})
        slates = f"SELECT {spans} FROM {self._kept} GROUP BY source, slate"
        found = self._session.fetch_one(f"SELECT {anywhere} FROM ({slates}) AS s")
        return [name for name, varies in found.items() if varies]

    def _by_place(self) -> dict[str, str]:
        """Each stored column's SQL over one row, which is null unless the row lies at its place."""
        given_above, at_place = self._chances()
        groups = {SHOWN: "action", GIVEN_ABOVE: given_above, AT_PLACE: at_place}
        groups[ITEM_REWARD] = None if self._rows.reward_form.is_of_slates else "reward"
        groups |= {stored: f"CAST({stored} AS DOUBLE)" for stored in self._summed}
        return {
            name: f"CASE WHEN place = {place} THEN {value} END"
            for group, value in groups.items()
            for place, name in enumerate(by_place(group, len(self._places)))
            if value
        }

    @property
    def _logged_chances(self) -> tuple[str | None, str | None]:
        """As the roles have them: given the items above, and at the place."""
        roles = self._rows.roles
        return "propensity" if roles.propensity else None, "at_place" if roles.at_place else None

    def _chances(self) -> tuple[str | None, str | None]:
        """Those, and what follows from them. Without the items above, a chance can only be the one at the place."""
        given_above, at_place = self._logged_chances
        if self._rows.spec.traffic_split:
            return "1 / CAST(whole_pool - place AS DOUBLE)" if self._has_ids else None, _EVEN_CHANCE
        if not self._has_ids or len(self._places) == 1:
            return None, at_place or given_above
        if given_above is None and self._rows.reward_form.is_of_slates:
            raise ConfigError(
                "Each slate has one reward, which can be judged only with each item's chance given those above it. "
                f"Name that as {KEY}.action_probability, or for uniform draws set traffic_split to uniform."
            )
        is_uneven = f"abs({given_above} * (whole_pool - place) - 1) > {_EVEN}"
        if at_place is None and not self._session.count(f"({self._with_pools}) AS p WHERE {is_uneven}"):
            at_place = _EVEN_CHANCE
        return given_above, at_place

    @property
    def _pool(self) -> str:
        """The number of a row's candidates."""
        actions = self._rows.actions
        return "array_length(list_distinct(allowed))" if actions.allowed else str(actions.option_count)

    @property
    def _with_pools(self) -> str:
        """The kept rows, with the number of their slate's candidates."""
        return f"SELECT *, max({self._pool}) OVER (PARTITION BY source, slate) AS whole_pool FROM {self._kept}"

    def _alone(self) -> str:
        rows = f"SELECT *, {self._pool} AS whole_pool FROM {self._placed}"
        return self._session.define(f"SELECT *, {sql.select(self.stored)} FROM ({rows}) AS p")

    def _gathered(self) -> str:
        def total(group: str) -> str:
            return " + ".join(f"coalesce(s.{name}, 0)" for name in by_place(group, len(self._places)))

        columns = {name: f"max({value})" for name, value in self.stored.items()}
        columns["whole_reward"] = "max(reward)" if self._rows.reward_form.is_repeated else "sum(reward)"
        slates = f"SELECT source, slate, {sql.select(columns)} FROM ({self._with_pools}) AS p GROUP BY source, slate"
        joined = {name: f"r.{sql.quote(name)}" for name in self._session.schema(self._placed).names}
        joined |= {name: f"s.{name}" for name in self.stored} | {stored: total(stored) for stored in self._summed}
        joined["reward"] = "s.whole_reward" if self._rows.reward_form.is_of_slates else total(ITEM_REWARD)
        joined["fate"] = f"CASE WHEN r.fate = {KEPT} AND r.place > 0 THEN {IN_A_SLATE} ELSE r.fate END"
        return self._session.define(
            f"SELECT {sql.select(joined)} FROM {self._placed} AS r "
            f"LEFT JOIN {self._session.define(slates, store=True)} AS s ON r.source = s.source AND r.slate = s.slate"
        )

    def _slates_where(self, condition: str) -> str:
        return self._examples(f"SELECT slate FROM {self._kept} GROUP BY source, slate HAVING {condition}")

    def _examples(self, slates: str) -> str:
        counted_slates = f"SELECT slate, count(*) OVER () AS n FROM ({slates}) AS s"
        if not (found := self._session.fetch(f"{counted_slates} ORDER BY slate LIMIT {EXAMPLES}")):
            return ""
        return f"{counted(found[0]['n'], 'slate')}: {', '.join(repr(row['slate'][:80]) for row in found)}"
