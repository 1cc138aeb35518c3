"""What `assay check` found, for the terminal."""

from collections.abc import Iterator, Sequence

from assay.core.results.check import CheckResult
from assay.core.wording import figure, percent
from assay.reporting.columns import aligned
from assay.reporting.summary import describe_findings

MOST_LINES = 40


def describe_check(result: CheckResult) -> str:
    splits = [(name, f"{size.rows:,}", f"{size.episodes:,}") for name, size in result.splits.items()]
    features = [
        (
            name,
            feature.feature_type + (f" of {feature.categories:,}" if feature.categories else ""),
            percent(feature.missing) if feature.missing else "",
        )
        for name, feature in result.features.items()
    ]
    parts = [
        _overview(result),
        _table(("Split", "Rows", "Episodes"), splits),
        _table(("Feature", "Type", "Missing"), features),
        _actions(result),
        (f"Warning: {text}" for text in result.warnings),
        describe_findings(result.audit),
        _conclusion(result),
    ]
    return "\n\n".join(text for lines in parts if (text := "\n".join(lines)))


def _overview(result: CheckResult) -> Iterator[str]:
    yield f"{result.rows:,} rows in {result.episodes:,} episodes, of which {result.terminals:,} ended."
    if result.logged_value is not None:
        yield f"As logged, an episode earned {figure(result.logged_value)}."


def _actions(result: CheckResult) -> Iterator[str]:
    if result.kind == "discrete":
        counts = {name: result.action_counts.get(name, 0) for name in result.actions}
        rows = [(name, f"{count:,}", percent(count / result.rows)) for name, count in counts.items()]
        yield from _table(("Action", "Rows", "Share"), rows)
    else:
        yield f"The actions are {result.kind}: {', '.join(result.actions[:MOST_LINES])}."
    if result.propensity_low is not None and result.propensity_high is not None:
        yield f"Propensities go from {figure(result.propensity_low)} to {figure(result.propensity_high)}."


def _conclusion(result: CheckResult) -> Iterator[str]:
    if result.smallest_lift:
        share = result.smallest_lift / abs(result.logged_value) if result.logged_value else None
        of_value = f", {share:.0%} of the logged value," if share and 0.005 < share < 10 else ""
        rounded = figure(float(f"{result.smallest_lift:.2g}"))
        yield f"The test split could show a lift of about {rounded}{of_value} or more."
    if any(finding.blocks for finding in result.audit):
        yield "No policy can pass on this log until the blocking findings are mended, or accepted by name."
    elif result.warnings or result.audit:
        yield "Nothing is wrong beyond those warnings."
    else:
        yield "The config and the table are sound."


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    yield aligned(header, rows[:MOST_LINES])
    if len(rows) > MOST_LINES:
        yield f"and {len(rows) - MOST_LINES:,} more, which --json lists"
