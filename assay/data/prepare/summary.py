"""What a prepared log holds, and what its user should know about it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.parts import SOURCE
from assay.data.dataset import Dataset, RewardFigures
from assay.data.engines import sql
from assay.data.folds import Cell
from assay.data.outcomes.feed import Logged, feed_health
from assay.data.prepare.figures import Figures, figures_by_part
from assay.data.prepare.roles import KEY
from assay.data.prepare.rows import (
    AFTER_WINDOW,
    BEFORE_WINDOW,
    BELOW,
    COPY,
    END_MARKER,
    FILTERED,
    IN_A_SLATE,
    KEPT,
    WAITING,
    WEIGHTLESS,
    Rows,
)
from assay.data.prepare.timeline import TimelineViews
from assay.data.schema import LogSchema
from assay.data.setup import LogSummary, TooFewEpisodes
from assay.data.splits import EVAL, FIRST_FURTHER, TEST, TRAIN, UNUSED, cell_of

_REASONS = {
    FILTERED: "not passing row_filter",
    BEFORE_WINDOW: "before the window",
    AFTER_WINDOW: "after the window",
    END_MARKER: "only marking an episode's end, with no possible actions",
    COPY: "repeating another row and its decision_id",
    WEIGHTLESS: "with a sample_weight of 0",
    WAITING: "waiting for their outcomes",
    BELOW: "below the places of slate_size",
}
_UNSAMPLED = "in no split's share"
FAINT_DISCOUNT = 0.01


class Survey:
    """All that is learned of a timeline before its rows are written."""

    def __init__(self, rows: Rows, timeline: TimelineViews) -> None:
        self._rows, self._timeline, self._session = rows, timeline, rows.table.session
        self._parts = figures_by_part(rows, timeline)
        self._main = [figures for part, figures in self._parts.items() if part < FIRST_FURTHER]
        if not self._main:
            causes = "".join(f", {count:,} {reason}" for reason, count in self._dropped.items())
            remedy = "It needs a row for each logged decision."
            if rows.roles.join and _REASONS[WAITING] in self._dropped:
                remedy = f"A decision waits until outcomes.window ({rows.roles.join.spec.window}) has passed."
            raise TooFewEpisodes(f"The table has no rows to use{causes}. {remedy}")
        for part, label in rows.table.labels.items():
            if part != TRAIN and part not in self._parts:
                raise DataError(f"{label} has no rows to use. Fill it, or remove it.")
        is_exact = all(column in rows.roles.exact for column in rows.actions.id_columns)
        train = self._parts.get(TRAIN) or self._actions_of_all_rows()
        self._actions = rows.actions.summarize(timeline.view, train, rows.request.actions, is_exact)
        self._check_discount()
        self.schema = LogSchema(
            kind=rows.actions.kind,
            actions=self._actions.names,
            numeric=list(rows.features.numeric),
            categorical=list(rows.features.categorical),
            has_propensities=rows.propensity is not None,
            has_traffic_split=rows.spec.traffic_split is not None,
            action_columns=self._actions.columns,
            items=self._actions.items,
            slates=timeline.slates.schema if timeline.slates else None,
            sequential=self._total("row_count") > self._total("episodes") or self._total("given_next") > 0,
            vector_sizes=rows.features.vector_sizes,
            flags=rows.features.of_kind("flag"),
            times=rows.features.of_kind("time"),
            feature_paths=rows.features.paths,
            integers=rows.features.of_kind("integer"),
            table_order=rows.features.in_order_of(rows.table),
            action_low=self._actions.low,
            action_high=self._actions.high,
        )

    def summary(self) -> LogSummary:
        has_propensities, starts = self.schema.has_propensities, self._total("start_weight")
        join = self._rows.roles.join
        return LogSummary(
            rows=self._total("row_count"),
            episodes=self._total("episodes"),
            terminals=self._total("terminals"),
            logged_value=_steady(sum(figures["returns"] for figures in self._main) / starts) if starts else None,
            decisions=_steady(self._total("decisions")) if "sample_weight" in self._rows.stored else None,
            action_counts=self._actions.counts,
            propensity_low=min(figures["propensity_low"] for figures in self._main) if has_propensities else None,
            propensity_high=max(figures["propensity_high"] for figures in self._main) if has_propensities else None,
            dropped=self._dropped,
            warnings=[
                *(f"Left out: {counted(count, 'row')} {reason}." for reason, count in self._dropped.items()),
                *self._rows.table.warnings,
                *(join.events_table.warnings if join else ()),
                *self._timeline_warnings(),
                *filter(None, [self._rows.roles.time_in_days]),
                *self._actions.warnings,
                *filter(None, [self.schema.slates.too_few_rewards if self.schema.slates else None]),
            ],
            role_columns={role: value.column.name for role, value in self._rows.role_values.items()},
            outcomes=join.counts(self._dropped.get(_REASONS[WAITING], 0)) if join else None,
            feed=feed_health(self._logged(), join) if join else None,
            reused_ids=self._reused_ids(),
            ends_unstated=self._timeline.ends_unstated,
            mask_column=mask.name if (mask := self._rows.roles.column("possible_actions")) else None,
        )

    def dataset(self, part: int, location: str) -> Dataset:
        figures, start = self._parts.get(part, {}), self._starts.get(part, 0)
        return Dataset(
            location=location,
            schema=self.schema,
            spans=[[start, start + figures["row_count"]]] if figures else [],
            episodes=figures.get("episodes", 0),
            terminals=figures.get("terminals", 0),
            rewards=_rewards(figures) if figures else None,
            kept_columns=list(self._rows.kept),
            group_columns=list(self._rows.groups),
            mean_candidates=max(other.get("mean_candidates", 0.0) for other in self._parts.values()),
        )

    def cells(self) -> list[Cell]:
        """Of a log with folds."""
        return [
            Cell(
                **vars(cell_of(part, self._rows.spec)),
                start=self._starts[part],
                stop=self._starts[part] + figures["row_count"],
                episodes=figures["episodes"],
                terminals=figures["terminals"],
                rewards=_rewards(figures),
            )
            for part, figures in self._parts.items()
            if part < UNUSED
        ]

    @cached_property
    def _starts(self) -> dict[int, int]:
        """The parts are stored one after another, so counting finds each."""
        rows = {part: figures["row_count"] for part, figures in self._parts.items() if part != UNUSED}
        return dict(zip(rows, accumulate(rows.values(), initial=0), strict=False))

    def _actions_of_all_rows(self) -> Figures:
        """Where no part trains every policy."""
        figures = sql.select({"row_count": "count(*)", **self._rows.actions.aggregates})
        return self._session.fetch_one(f"SELECT {figures} FROM {self._timeline.view} WHERE part < {FIRST_FURTHER}")

    def _logged(self) -> Logged:
        rows, counts = self._rows, self._actions.counts
        return Logged(
            table=rows.table,
            time=rows.roles.seconds("input_table_spec.outcomes"),
            among=f"{SOURCE} < {FIRST_FURTHER} AND {rows.roles.passes_filter}",
            start=rows.request.window.start if rows.request.window else None,
            action=rows.actions.action,
            names=sorted(counts, key=lambda name: (-counts[name], name)),
            propensity=rows.propensity,
            is_sequential=self.schema.sequential,
        )

    def _reused_ids(self) -> float:
        window, among = self._rows.request.window, "true"
        if window:
            start = window.start.timestamp() if window.start else 0
            among = f"seconds BETWEEN {sql.number(start)} AND {sql.number(window.end.timestamp())}"
        counts = (f"SELECT count(*) AS n FROM {view} WHERE {among}" for view in self._rows.table.reuses)
        reused = sum(self._session.fetch_one(query)["n"] for query in counts)
        others = self._total("row_count") + sum(self._dropped.get(_REASONS[fate], 0) for fate in (WAITING, FILTERED))
        return float(reused and reused / (reused + others))

    def _total(self, figure: str) -> int:
        return sum(figures[figure] for figures in self._main)

    @cached_property
    def _dropped(self) -> dict[str, int]:
        is_dropped = f"fate NOT IN ({KEPT}, {IN_A_SLATE})"
        query = f"SELECT fate, count(*) AS n FROM {self._timeline.all_rows} WHERE {is_dropped} GROUP BY fate"
        could_drop = self._rows.fate != str(KEPT) or self._rows.roles.decision or self._timeline.slates
        found = self._session.fetch(query) if could_drop else []
        counts = Counter({row["fate"]: row["n"] for row in found}) + Counter({COPY: self._rows.table.repeats})
        dropped = {_REASONS[fate]: count for fate, count in sorted(counts.items())} | self._rows.table.left_out
        return dropped | ({_UNSAMPLED: self._parts[UNUSED]["row_count"]} if UNUSED in self._parts else {})

    def _timeline_warnings(self) -> Iterator[str]:
        rows, request = self._rows, self._rows.request
        if request.gamma and not self.schema.sequential:
            yield f"No row has a next one, so only immediate rewards count. Name the episodes in {KEY}.mdp_id."
        if (
            rows.spec.columns.sample_weight is None
            and not rows.roles.weight
            and (weight := rows.table.own("sample_weight"))
        ):
            yield f"'{weight.name}' is read as weights only where it is named. If it is, set {KEY}.sample_weight."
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
