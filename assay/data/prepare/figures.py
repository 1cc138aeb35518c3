"""A timeline's figures by split, and the checks of each episode's order, in one pass over its narrow columns."""

from typing import Any

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.row_rules import EXAMPLES
from assay.data.engines import sql
from assay.data.prepare.roles import KEY
from assay.data.prepare.rows import Rows
from assay.data.prepare.timeline import IN_ORDER, TimelineViews

Figures = dict[str, Any]


def figures_by_part(rows: Rows, timeline: TimelineViews) -> dict[int, Figures]:
    session = rows.table.session
    steps = _steps(rows, timeline)
    query = f"SELECT part, {sql.select(_aggregates(rows))} FROM ({steps}) AS s GROUP BY part ORDER BY part"
    parts = {figures["part"]: figures for figures in session.fetch(query)}
    if repeats := sum(figures["repeats"] for figures in parts.values()):
        raise DataError(_repeats_message(rows, repeats, _examples(rows, steps, "repeats")))
    if backward := sum(figures["backward"] for figures in parts.values()):
        raise DataError(
            f"Time runs backward after {counted(backward, 'row')}: {_examples(rows, steps, 'gap < 0')}. "
            f"To discount by time, {KEY}.timestamp must rise with sequence_number."
        )
    return parts


def _steps(rows: Rows, timeline: TimelineViews) -> str:
    """Each row, with what it knows of its neighbours."""
    stored = rows.stored
    columns = {"since_start": "0", "repeats": "false", "gap": "1", "skips": "false"}
    if rows.roles.episode:
        columns |= {
            "since_start": f"row_number() OVER ({IN_ORDER}) - 1",
            "repeats": f"step = lead(step) OVER ({IN_ORDER})",
        }
        if "clock" in stored:
            columns["since_start"] = f"clock - first_value(clock) OVER ({IN_ORDER})"
            columns["gap"] = f"lead(clock) OVER ({IN_ORDER}) - clock"
        if "elapsed" in stored:
            columns["since_start"] = f"sum(elapsed) OVER ({IN_ORDER} ROWS UNBOUNDED PRECEDING) - elapsed"
            columns["gap"] = "elapsed"
        if rows.next_features:
            following = f"lead(CASE WHEN NOT is_first THEN state END) OVER ({IN_ORDER})"
            columns["skips"] = f"has_next AND next_state <> {following}"
    return f"SELECT *, {sql.select(columns)} FROM {timeline.view}"


def _aggregates(rows: Rows) -> dict[str, str]:
    gamma = sql.number(rows.request.gamma)
    earned = f"CASE WHEN is_start THEN pow({gamma}, abs(since_start)) * reward ELSE 0 END"
    aggregates = {
        "row_count": "count(*)",
        "episodes": sql.count_where("is_first"),
        "starts": sql.count_where("is_first AND is_start"),
        "terminals": sql.count_where("terminal"),
        "given_next": sql.count_where("has_next AND NOT terminal" if rows.next_features else "false"),
        "repeats": sql.count_where("repeats"),
        "backward": sql.count_where("gap < 0"),
        "skips": sql.count_where("skips"),
        "mean_discount": f"avg(pow({gamma}, abs(gap)))",
        "returns": f"sum({earned})",
        "reward_low": "min(reward)",
        "reward_high": "max(reward)",
        "reward_mean": "avg(reward)",
        "reward_mean_absolute": "avg(abs(reward))",
        "reward_deviation": "stddev_pop(reward)",
    }
    aggregates["start_weight"] = aggregates["starts"]
    if "sample_weight" in rows.stored:
        aggregates |= _weighted(earned)
    if rows.propensity:
        aggregates |= {"propensity_low": "min(propensity)", "propensity_high": "max(propensity)"}
    if rows.spec.split_by_time:
        aggregates |= {"earliest": "min(began)", "latest": "max(began)"}
    return aggregates | rows.actions.aggregates


def _weighted(earned: str) -> dict[str, str]:
    def mean(value: str) -> str:
        return f"(sum(sample_weight * {value}) / sum(sample_weight))"

    return {
        "decisions": "sum(sample_weight)",
        "start_weight": "sum(CASE WHEN is_first AND is_start THEN sample_weight ELSE 0 END)",
        "returns": f"sum(sample_weight * {earned})",
        "reward_mean": mean("reward"),
        "reward_mean_absolute": mean("abs(reward)"),
        "reward_deviation": f"sqrt(greatest({mean('reward * reward')} - pow({mean('reward')}, 2), 0))",
    }


def _examples(rows: Rows, steps: str, condition: str) -> str:
    query = (
        f"SELECT DISTINCT episode, step FROM ({steps}) AS s WHERE {condition} ORDER BY episode, step LIMIT {EXAMPLES}"
    )
    found = rows.table.session.fetch(query)
    if order := rows.roles.order:
        return "; ".join(f"episode '{row['episode']}', {order.column.name} {row['step']!r}" for row in found)
    return "; ".join(f"episode '{row['episode']}'" for row in found)


def _repeats_message(rows: Rows, count: int, examples: str) -> str:
    roles = rows.roles
    order = roles.order
    if order is None or roles.episode is None:
        return (
            f"Episodes have several rows ({examples}), and nothing gives their order. Name a column in "
            f"{KEY}.sequence_number. If each row is a decision by itself, give the id as unit_id rather than mdp_id."
        )
    return (
        f"The key ({roles.episode.column.name}, {order.column.name}) is duplicated in {counted(count, 'row')}: "
        f"{examples}. Each step of an episode must occur once: remove the copies, or number the steps apart."
    )
