"""What a prepared log holds, and what its user should know about it."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.dataset import Dataset, RewardFigures
from assay.data.engines import sql
from assay.data.prepare.actions import MOST_ACTIONS
from assay.data.prepare.figures import Figures, figures_by_part
from assay.data.prepare.roles import KEY
from assay.data.prepare.rows import AFTER_WINDOW, BEFORE_WINDOW, COPY, END_MARKER, FILTERED, KEPT, Rows
from assay.data.prepare.timeline import Timeline
from assay.data.schema import LogSchema
from assay.data.setup import LogSummary, TooFewEpisodes
from assay.data.splits import EVAL, FIRST_FURTHER, TEST, TRAIN, UNUSED
from assay.features.look_alikes import look_alikes, spelled_out

_REASONS = {
    FILTERED: "not passing row_filter",
    BEFORE_WINDOW: "before the window",
    AFTER_WINDOW: "after the window",
    END_MARKER: "only marking an episode's end, with no possible actions",
    COPY: "repeating another row and its decision_id",
}
_UNSAMPLED = "in no split's share"
FAINT_DISCOUNT = 0.01
_MANY_ACTIONS = 100
_MOST_SHOWN = 10
_OTHER_MODELS = "For amounts choose a continuous model, such as IQL; for a catalogue, ParametricDQN."


class Survey:
    """All that is learned of a timeline before its rows are written."""

    def __init__(self, rows: Rows, timeline: Timeline) -> None:
        self._rows, self._timeline, self._session = rows, timeline, rows.table.session
        self._parts = figures_by_part(rows, timeline)
        self._main = [figures for part, figures in self._parts.items() if part < FIRST_FURTHER]
        if not self._main:
            causes = "".join(f", {count:,} {reason}" for reason, count in self._dropped.items())
            raise TooFewEpisodes(f"The table has no rows to use{causes}. It needs a row for each logged decision.")
        for part, label in rows.table.labels.items():
            if part != TRAIN and part not in self._parts:
                raise DataError(f"{label} has no rows to use. Fill it, or remove it.")
        self._check_spellings()
        self._check_discount()

    @cached_property
    def schema(self) -> LogSchema:
        rows = self._rows
        kind, features = rows.kind, rows.features
        ranged = range(len(rows.actions.features) if kind == "continuous" else 0)
        fitted = self._parts.get(TRAIN, self._main[0])
        return LogSchema(
            kind=kind,
            actions=sorted({*self._action_counts, *rows.request.actions})
            if kind == "discrete"
            else list(rows.actions.features),
            numeric=list(features.numeric),
            categorical=list(features.categorical),
            has_propensities=rows.roles.propensity is not None,
            sequential=self._total("row_count") > self._total("episodes") or self._total("given_next") > 0,
            vector_sizes=features.vector_sizes,
            action_low=[fitted[f"action_low_{i}"] for i in ranged],
            action_high=[fitted[f"action_high_{i}"] for i in ranged],
        )

    def summary(self) -> LogSummary:
        has_propensities, starts = self.schema.has_propensities, self._total("starts")
        return LogSummary(
            rows=self._total("row_count"),
            episodes=self._total("episodes"),
            terminals=self._total("terminals"),
            logged_value=_steady(sum(figures["returns"] for figures in self._main) / starts) if starts else None,
            action_counts={name: count for name, count in self._action_counts.items() if count},
            propensity_low=min(figures["propensity_low"] for figures in self._main) if has_propensities else None,
            propensity_high=max(figures["propensity_high"] for figures in self._main) if has_propensities else None,
            dropped=self._dropped,
            warnings=[
                *(f"Left out: {counted(count, 'row')} {reason}." for reason, count in self._dropped.items()),
                *self._timeline_warnings(),
                *self._column_warnings(),
                *self._action_warnings(),
            ],
            role_columns={role: value.column.name for role, value in self._rows.role_values.items()},
            ends_unstated=self._timeline.ends_unstated,
            mask_column=mask.name if (mask := self._rows.roles.column("possible_actions")) else None,
        )

    def dataset(self, part: int, location: str) -> Dataset:
        """The parts are stored one after another, so counting finds each."""
        figures = self._parts.get(part, {})
        start = sum(earlier["row_count"] for number, earlier in self._parts.items() if UNUSED < number < part)
        return Dataset(
            location=location,
            schema=self.schema,
            spans=[[start, start + figures["row_count"]]] if figures else [],
            episodes=figures.get("episodes", 0),
            terminals=figures.get("terminals", 0),
            rewards=_rewards(figures) if figures else None,
            kept_columns=list(self._rows.kept),
            group_columns=list(self._rows.groups),
            most_candidates=max(other.get("most_candidates", 0) for other in self._parts.values()),
        )

    def _total(self, figure: str) -> int:
        return sum(figures[figure] for figures in self._main)

    @cached_property
    def _dropped(self) -> dict[str, int]:
        query = f"SELECT fate, count(*) AS n FROM {self._timeline.all_rows} WHERE fate <> {KEPT} GROUP BY fate"
        found = self._session.fetch(query) if self._rows.fate != str(KEPT) or self._rows.roles.decision else []
        dropped = {_REASONS[row["fate"]]: row["n"] for row in sorted(found, key=lambda row: row["fate"])}
        return dropped | ({_UNSAMPLED: self._parts[UNUSED]["row_count"]} if UNUSED in self._parts else {})

    @cached_property
    def _logged_actions(self) -> list[dict[str, Any]]:
        """Each discrete action, with its rows in the log, `n`, and in the train split, `trained`."""
        if self._rows.kind != "discrete":
            return []
        counts = {"n": sql.count_where(f"source < {FIRST_FURTHER}"), "trained": sql.count_where(f"part = {TRAIN}")}
        return self._session.fetch(
            f"SELECT action, {sql.select(counts)} FROM {self._timeline.view} GROUP BY action LIMIT {MOST_ACTIONS + 1}"
        )

    @cached_property
    def _action_counts(self) -> dict[str, int]:
        """An action that only a further eval table has counts 0."""
        found = self._logged_actions
        if len(found) > MOST_ACTIONS:
            raise DataError(
                f"'{self._rows.roles.action_columns[0].name}' holds more than {MOST_ACTIONS:,} different actions. "
                + _OTHER_MODELS
            )
        counts = dict(sorted((row["action"], row["n"]) for row in found))
        if not _could_be_names(counts):
            raise DataError(
                f"'{self._rows.roles.action_columns[0].name}' holds {len(counts):,} different values in "
                f"{sum(counts.values()):,} rows, and this model would take each for an action of its own. "
                f"{_OTHER_MODELS} Or group the values into a few levels."
            )
        return counts

    def _timeline_warnings(self) -> Iterator[str]:
        rows, request = self._rows, self._rows.request
        if request.gamma and not self.schema.sequential:
            yield f"No row has a next one, so only immediate rewards count. Name the episodes in {KEY}.mdp_id."
        if late := self._total("episodes") - self._total("starts"):
            yield f"{counted(late, 'episode')} began before the window or after a gap: they train, and are no starts."
        if skips := self._total("skips"):
            yield (
                f"After {counted(skips, 'row')} the next row is not the given next state, which is the one that "
                "counts. The steps are consecutive, or joined by filter_gaps, so these are taken for no gaps."
            )
        if rows.spec.split_by_time and self._overlap_in_time():
            yield "Some episodes or units go on into a later split's time. Each stays whole where it began."

    def _check_discount(self) -> None:
        """The policy and its verdict would both be blind to the future that `gamma` asks for."""
        request = self._rows.request
        discounts = [figures["mean_discount"] for figures in self._main if figures["mean_discount"] is not None]
        if request.discount_by_time and discounts and max(discounts) < FAINT_DISCOUNT <= request.gamma:
            raise DataError(
                f"Discounting by {request.gamma:g} for each {request.time_unit:g} of time leaves almost nothing of the "
                "next step's value. Set the model's rl.time_diff_unit_length to the time that gamma is meant for, such "
                "as 86400 for a day, or set rl.gamma to 0 if only immediate rewards count."
            )

    def _overlap_in_time(self) -> bool:
        splits = [self._parts[part] for part in (TRAIN, EVAL, TEST) if part in self._parts]
        return any(earlier["latest"] >= later["earliest"] for earlier, later in pairwise(splits))

    def _column_warnings(self) -> Iterator[str]:
        rows = self._rows
        yield from rows.actions.warnings
        if rows.roles.time_in_days:
            yield rows.roles.time_in_days

    @cached_property
    def _listed_actions(self) -> set[str]:
        if self._rows.kind != "discrete" or not self._rows.actions.allowed:
            return set()
        listed = f"SELECT unnest(allowed) AS name FROM {self._timeline.all_rows} WHERE fate = {KEPT}"
        found = self._session.fetch(f"SELECT DISTINCT name FROM ({listed}) AS a LIMIT {2 * MOST_ACTIONS}")
        return {row["name"] for row in found} - {None}

    def _check_spellings(self) -> None:
        """Of the actions that were logged, listed as possible, or named by the model or the policy."""
        rows, counts = self._rows, self._action_counts
        if rows.kind != "discrete" or (column := rows.roles.action_columns[0]) in rows.roles.exact:
            return
        used = {*counts, *rows.request.actions}
        if groups := [names for names in look_alikes(used | self._listed_actions) if used.intersection(names)]:
            aliases: dict[str, str] = {}
            for names in groups[:_MOST_SHOWN]:
                meant = max(names, key=lambda name: (name in rows.request.actions, counts.get(name, 0)))
                aliases |= {name: meant for name in names if name != meant}
            raise DataError(
                f"The actions {'; '.join(map(spelled_out, groups[:_MOST_SHOWN]))} differ only in case or the like. "
                f"If they are one, set input_table_spec.action_aliases to {json.dumps(aliases)}. "
                f"If they differ on purpose, list '{column.name}' in input_table_spec.exact_columns."
            )

    def _action_warnings(self) -> Iterator[str]:
        if untried := sorted(self._listed_actions - set(self.schema.actions)):
            yield (
                f"The log shows nothing of {counted(len(untried), 'possible action')}, never taken, "
                f"so a policy won't offer them: {', '.join(untried[:10])}."
            )
        if TRAIN in self._parts and (unseen := [row["action"] for row in self._logged_actions if not row["trained"]]):
            yield (
                f"The train split has no row of {counted(len(unseen), 'logged action')}: "
                f"{', '.join(sorted(unseen)[:10])}. A policy that is trained on it learns nothing of them, and is "
                "judged on any that it still chooses. Log more of them, or leave their rows out with row_filter."
            )


def _rewards(figures: Figures) -> RewardFigures:
    return RewardFigures(
        low=figures["reward_low"],
        high=figures["reward_high"],
        mean=_steady(figures["reward_mean"]),
        mean_absolute=_steady(figures["reward_mean_absolute"]),
        deviation=_steady(figures["reward_deviation"]),
    )


def _steady(total: float) -> float:
    """Parallel sums differ in their last digits from run to run, and a seeded run must not."""
    return float(f"{total:.10g}")


def _could_be_names(counts: dict[str, int]) -> bool:
    """Names recur, unlike amounts and ids. Numbers with decimals get less benefit of the doubt."""
    has_decimals = sum(bool(re.fullmatch(r"-?\d+\.\d+", name)) for name in counts) > len(counts) / 3
    return len(counts) <= _MANY_ACTIONS or sum(counts.values()) / len(counts) >= (10 if has_decimals else 2)
