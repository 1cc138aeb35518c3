"""The weeks as an SVG picture, which needs no plotting library."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from examples.closed_loop.weeks import FIRST_SHIFTED_WEEK, Week

LEFT, TOP, WEEK_WIDTH, HEIGHT = 50, 80, 85, 260
SERVED, PUBLISHED, REFUSED, FAINT = "#1f5fa8", "#1a7f4b", "#777", "#ddd"


@dataclass(frozen=True)
class Scale:
    low: int
    high: int

    def x(self, weeks_gone: float) -> float:
        return round(LEFT + WEEK_WIDTH * weeks_gone, 1)

    def y(self, value: float) -> float:
        return round(TOP + HEIGHT * (self.high - value) / (self.high - self.low), 1)


def plot(weeks: list[Week]) -> str:
    values = [
        value
        for week in weeks
        for value in (week.served_value, week.best_value, week.estimate["lower"], week.estimate["upper"])
    ]
    scale = Scale(math.floor(min(values) - 0.5), math.ceil(max(values)))
    marks = [
        '<rect width="100%" height="100%" fill="white"/>',
        _text(LEFT, 20, "Profit per shopper", anchor="start"),
        _text(LEFT, 40, "Lines: the true value of what served the week (solid) and of the expert (dashed).", "start"),
        _text(LEFT, 58, "Bars: each candidate's estimate and 95% interval. Dots: its true value.", "start"),
        *_frame(weeks, scale),
        _steps([(week.best_value, week.number) for week in weeks], scale, 'stroke="black" stroke-dasharray="4 4"'),
        _steps([step for week in weeks for step in _served(week)], scale, f'stroke="{SERVED}" stroke-width="3"'),
        *(mark for week in weeks for mark in _candidate(week, scale)),
        *(
            _text(scale.x(week.number - 0.6), scale.y(week.served_value) + 16, "withdrawn")
            for week in weeks
            if week.alarm
        ),
    ]
    size = f"0 0 {scale.x(len(weeks)) + 50} {TOP + HEIGHT + 50}"
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *marks, "</svg>\n"])


def _frame(weeks: list[Week], scale: Scale) -> Iterator[str]:
    left, right = scale.x(FIRST_SHIFTED_WEEK - 1), scale.x(len(weeks))
    yield f'<rect x="{left}" y="{TOP}" width="{right - left}" height="{HEIGHT}" fill="#fdf3e1"/>'
    yield _text(right - 8, TOP + HEIGHT - 8, "the shoppers have changed", "end")
    for value in range(scale.low, scale.high + 1):
        yield f'<path d="M{LEFT} {scale.y(value)}H{right}" stroke="{FAINT}"/>'
        yield _text(LEFT - 8, scale.y(value) + 4, str(value), "end")
    for week in weeks:
        yield _text(scale.x(week.number - 0.5), TOP + HEIGHT + 18, f"week {week.number}")


def _served(week: Week) -> list[tuple[float, float]]:
    switch = week.number - 1 + (week.withdrawn_after or 7) / 7
    return [(week.served_value, switch), (week.value_afterwards, week.number)]


def _steps(steps: list[tuple[float, float]], scale: Scale, style: str) -> str:
    """Each is a value, and the weeks that have gone at its end."""
    path = "".join(f"V{scale.y(value)}H{scale.x(gone)}" for value, gone in steps)
    return f'<path d="M{LEFT} {scale.y(steps[0][0])}{path}" fill="none" {style}/>'


def _candidate(week: Week, scale: Scale) -> Iterator[str]:
    x, colour = scale.x(week.number - 0.15), PUBLISHED if week.published else REFUSED
    lower, value, upper = (scale.y(week.estimate[end]) for end in ("lower", "value", "upper"))
    yield f'<path d="M{x} {lower}V{upper}M{x - 6} {value}h12" stroke="{colour}" stroke-width="2"/>'
    yield f'<circle cx="{x}" cy="{scale.y(week.candidate_value)}" r="4" fill="{colour}" stroke="white"/>'
    outcome = f"version {week.published}" if week.published else "refused"
    yield _text(scale.x(week.number - 0.5), TOP + HEIGHT + 36, outcome, colour=colour)


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "black") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
