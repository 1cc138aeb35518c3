"""A live version's health, for a person."""

from collections.abc import Iterator

from assay.core.results.evaluation import Interval
from assay.core.wording import counted, figure, span
from assay.registry.health import Promise, VersionHealth
from assay.reporting.columns import aligned

_STATUSES = {"healthy": "healthy", "too_early": "too early to tell", "harm": "HARM"}
_MOST_FEATURES, _MOST_ACTIONS = 3, 10


def health_text(health: VersionHealth) -> str:
    lines = status_lines(health)
    if health.promise:
        is_diluted = health.harm and not health.promise.fell_short
        lines.append(("Over the whole window: " if is_diluted else "") + promise_text(health.promise))
    if health.against == "logger":
        lines.append(f"The logger earned {interval_text(health.logger)}.")
    lines += [*_drift(health), *_actions(health)]
    lines += [f"Audit ({finding.name}): {finding.message}" for finding in health.audit]
    return "\n  ".join([*lines, *(f"Warning: {warning}" for warning in health.warnings)])


def status_lines(health: VersionHealth) -> list[str]:
    if health.version is None:
        return [f"No version is live. {health.reason}"]
    lines = [f"Version {health.version}: {_STATUSES[health.status]}. {health.reason}"]
    if withdrawal := health.withdrawal:
        live = health.replaced_by or withdrawal.live
        now = f"version {live} is live" if live else "the fallback decides"
        lines.append(f"It has been withdrawn, and {now}. {withdrawal.reason}")
    elif health.replaced_by:
        lines.append(f"Version {health.replaced_by} has replaced it. A rollback would bring it back.")
    elif health.harm:
        lines.append("It is still live. `assay models rollback` or `assay models retire` withdraws it.")
    return lines


def promise_text(promise: Promise) -> str:
    served = counted(promise.episodes, "episode" if promise.sequential else "decision")
    comparison = (
        f"earned {interval_text(promise.earned)} in the {served} that it served, "
        f"and was published with {interval_text(promise.promised)}."
    )
    if lift := promise.lift:
        comparison += (
            f" Its lift there over {lift.baseline} was {interval_text(lift.earned)}, "
            f"and it was published with {interval_text(lift.promised)}."
        )
    if holdback := promise.holdback:
        comparison += (
            f" Its lift over the {holdback.held_back:,} that were held back was {interval_text(holdback.earned)}, "
            f"and it was published with {interval_text(holdback.promised)} over its log's policy."
        )
    if promise.fell_short:
        return f"Warning: version {promise.version} fell short. It {comparison}"
    return f"Version {promise.version} {comparison}"


def interval_text(interval: Interval | None) -> str:
    return f"{figure(interval.value, interval.upper - interval.lower)} ({span(interval)})" if interval else "-"


def _drift(health: VersionHealth) -> Iterator[str]:
    named = sorted(health.drifted or health.drift, key=health.drift.__getitem__, reverse=True)
    listed = ", ".join(f"'{name}' ({health.drift[name]:.0%})" for name in named[:_MOST_FEATURES])
    if health.drifted:
        yield f"Warning: {counted(len(named), 'feature')} drifted. The share of rows that moved: {listed}."
    elif named:
        yield f"No feature has drifted. The largest shares of rows that moved: {listed}."


def _actions(health: VersionHealth) -> list[str]:
    """Those furthest from what was expected, which a server with another file, or overrides, would cause."""
    mixes = sorted(health.actions.items(), key=lambda each: -abs(each[1].logged - each[1].expected))[:_MOST_ACTIONS]
    rows = [(name, figure(mix.logged), figure(mix.expected)) for name, mix in sorted(mixes, key=lambda each: each[0])]
    return aligned(("Action", "Logged", "Expected of its file"), rows).splitlines() if rows else []
