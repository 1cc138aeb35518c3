"""What `assay check` found, for the terminal."""

from collections.abc import Iterator

from assay.core.results.check import CheckResult
from assay.core.wording import figure, percent
from assay.reporting.columns import shortened
from assay.reporting.summary import describe_findings, describe_refusals
from assay.reporting.words import ACTION_WORDS, is_sequential


def describe_check(result: CheckResult) -> str:
    split = "Split of the first fold" if result.cross_fit_folds else "Split"
    header = (split, "Rows", "Episodes") if is_sequential(result) else (split, "Decisions")
    splits = [(name, f"{size.rows:,}", f"{size.episodes:,}")[: len(header)] for name, size in result.splits.items()]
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
        [shortened(header, splits)],
        [shortened(("Feature", "Type", "Missing"), features) if features else "There are no features."],
        _actions(result),
        (f"Warning: {text}" for text in result.warnings),
        describe_findings(result.audit),
        _conclusion(result),
    ]
    return "\n\n".join(text for lines in parts if (text := "\n".join(lines)))


def _overview(result: CheckResult) -> Iterator[str]:
    episodes = f"rows in {result.episodes:,} episodes, of which {result.terminals:,} ended"
    many, one = (episodes, "an episode") if is_sequential(result) else ("decisions", "a decision")
    yield f"{result.rows:,} {'rows' if result.decisions and not is_sequential(result) else many}."
    if result.decisions is not None:
        yield f"By their weights they stand for {figure(result.decisions)} decisions. Each is one row of evidence."
    if result.outcomes:
        yield result.outcomes.sentence
    if result.logged_value is not None:
        yield f"As logged, {one} earned {figure(result.logged_value)}."


def _actions(result: CheckResult) -> Iterator[str]:
    yield ACTION_WORDS[result.kind].logged_actions(result)
    if result.propensity_low is not None and result.propensity_high is not None:
        yield f"Propensities go from {figure(result.propensity_low)} to {figure(result.propensity_high)}."


def _conclusion(result: CheckResult) -> Iterator[str]:
    if result.smallest_lift:
        share = result.smallest_lift / abs(result.logged_value) if result.logged_value else None
        of_value = f", {share:.0%} of the logged value," if share and 0.005 < share < 10 else ""
        rounded = figure(float(f"{result.smallest_lift:.2g}"))
        rows = (
            f"With every row judging, in {folds} folds, the log"
            if (folds := result.cross_fit_folds)
            else "The test split"
        )
        yield f"{rows} could show a lift of about {rounded}{of_value} or more."
    if blocking := [finding.message for finding in result.audit if finding.blocks]:
        yield "No policy can pass on this log until the blocking findings are mended, or accepted by name."
        yield from describe_refusals([check for check in result.refusals if blocking[0] not in check.reason])
    elif result.refusals:
        yield "No policy can pass: whatever a run learned, it would be refused."
        yield from describe_refusals(result.refusals)
    elif result.warnings or result.audit:
        yield "Nothing is wrong beyond those warnings."
    else:
        yield "The config and the table are sound."
