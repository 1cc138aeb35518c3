"""A run's result in plain words, for the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from assay.core.files.run_files import REPORT_FILE
from assay.core.results.audit import Finding
from assay.core.results.cross_validation import CrossValidation
from assay.core.results.evaluation import Evaluation, Interval, Margin
from assay.core.results.output import RLTrainingOutput
from assay.core.results.solution import Solution
from assay.core.results.validation import Check, ValidationResult
from assay.core.wording import figure, percent, with_interval
from assay.reporting.columns import MOST_LINES
from assay.reporting.headline import headline, recipients
from assay.reporting.solution import about_comparison, what_ships
from assay.reporting.words import MARGINS, NO_ATTEMPT, RESTS_ON, catalogue_shown, is_sequential
from assay.rules.words import rules_in_words

MOST_COLUMNS = 110
LABEL_COLUMNS = 30
_LEAST_SHOWN = 0.1
"""Of the interval's lower half. The result and the report have every term."""


def summarize(output: RLTrainingOutput) -> str:
    evaluation, folds = output.evaluation, output.cross_validation
    return _paragraphs(
        _headline(evaluation),
        _training(output),
        _folds(folds, evaluation.confidence) if folds and evaluation and not folds.is_mixture else (),
        *_judgement(evaluation, output.validation_result, output.audit),
        _outcome(output),
    )


def summarize_judgement(
    evaluation: Evaluation | None, verdict: ValidationResult | None, audit: Sequence[Finding] = ()
) -> str:
    """The estimates, the doubts about them, and each validator's answer."""
    return _paragraphs(_headline(evaluation), *_judgement(evaluation, verdict, audit))


def _judgement(
    evaluation: Evaluation | None, verdict: ValidationResult | None, audit: Sequence[Finding]
) -> Iterator[Iterable[str]]:
    reasons = " ".join(check.reason for check in verdict.checks) if verdict else ""
    if evaluation:
        yield _estimates(evaluation)
        yield (_wrap(text, "Warning: ") for text in evaluation.warnings)
    yield describe_findings([finding for finding in audit if finding.message not in reasons])
    if verdict:
        yield _verdict(verdict, evaluation.advice if evaluation else [])


def _paragraphs(*parts: Iterable[str]) -> str:
    return "\n\n".join(text for lines in parts if (text := "\n".join(lines)))


def _headline(evaluation: Evaluation | None) -> list[str]:
    return [_wrap(headline(evaluation), "")] if evaluation else []


def describe_refusals(refusals: Sequence[Check]) -> Iterator[str]:
    for check in refusals:
        yield _wrap(f"{check.name}: {check.reason}", "  NO   ")


def describe_findings(audit: Sequence[Finding]) -> Iterator[str]:
    for finding in audit:
        yield _wrap(f"{finding.name}: {finding.message}", "Audit, blocking: " if finding.blocks else "Audit: ")


def _training(output: RLTrainingOutput) -> Iterator[str]:
    if (report := output.training_report) and report.solutions:
        yield from _solution(output, report.solutions)
        yield from (_wrap(text, "Warning: ") for text in report.warnings)
    elif report:
        among = f" of the best of {len(output.tuning_result.trials)} trials" if output.tuning_result else ""
        if by_fold := report.best_epoch_by_fold:
            kept = f"They kept the epochs {', '.join(map(str, by_fold))}{among and f', each{among}'}."
            yield _wrap(f"The policy is the even mixture of {len(by_fold)} fold policies. {kept}", "")
        else:
            yield f"Kept epoch {report.best_epoch}{among}."
        yield from (_wrap(text, "Warning: ") for text in report.warnings)


def _solution(output: RLTrainingOutput, solutions: Sequence[Solution]) -> Iterator[str]:
    if output.tuning_result:
        yield f"Kept the best of {len(output.tuning_result.trials)} trials."
    yield _wrap(what_ships(output, solutions), "")
    if (tree := solutions[0].tree) and not solutions[1:]:
        yield from (_wrap(text, "  ") for text in rules_in_words(tree))
    if comparison := solutions[0].comparison:
        yield _wrap(about_comparison(solutions), "")
        for each in comparison:
            yield _row(
                each.name, f"{percent(each.gain)} +- {percent(each.standard_error)}{', chosen' * each.is_chosen}"
            )


def _estimates(evaluation: Evaluation) -> Iterator[str]:
    baseline, constant, lifts = evaluation.baseline, evaluation.best_constant_action, evaluation.lifts
    shown = partial(with_interval, confidence=evaluation.confidence)
    one, many = ("an episode", "episodes") if is_sequential(evaluation) else ("a decision", "decisions")
    if ranking := evaluation.ranking:
        one, many = ("a slate", "slates") if ranking.has_slate_ids else ("an item shown", "items")
    many += " out of fold" * ("fold_overlap" in evaluation.lift_margins)
    yield f"Value of {one}, from {evaluation.episodes:,} {many} ({evaluation.primary.replace('_', ' ')}):"
    yield _row("The logged policy earned", shown(evaluation.logged))
    if baseline:
        yield _row("The baseline would earn", f"{shown(baseline.estimate)}: {baseline.name}")
    yield _row("This policy should earn", shown(evaluation.estimates[evaluation.primary]))
    if evaluation.exploration_cost is not None:
        yield _row("  its exploration costs", figure(evaluation.exploration_cost))
    if baseline:
        yield _row("Lift over the baseline", shown(lifts["baseline"]))
        yield from _margins(baseline.lift_margins, lifts["baseline"])
    yield _row("Lift over the logger" if baseline else "Lift", shown(evaluation.lift))
    if evaluation.exploration_lift:
        yield _row("  from exploring less alone", figure(evaluation.exploration_lift))
    if not baseline:
        yield from _margins(evaluation.lift_margins, evaluation.lift)
    if constant and not (baseline and lifts["baseline"] == lifts.get("best_constant")):
        to_whom = f" for {recipients(constant)}" * (constant.share < 1)
        yield _row("The best constant action", f"{shown(constant.estimate)}: '{constant.action}'{to_whom}")
        if "best_constant" in lifts:
            is_wider = constant.lift not in (None, lifts["best_constant"])
            yield _row("  the lift over it", shown(lifts["best_constant"]) + ", allowing for its choice" * is_wider)
    if ranking:
        yield from (
            _row(f"Lift at position {each.position}", shown(each.lift)) for each in ranking.positions[:MOST_LINES]
        )
        yield _wrap(catalogue_shown(ranking), "")
    if evaluation.rests_on:
        yield _wrap(RESTS_ON[evaluation.rests_on], "")


def _margins(margins: dict[str, Margin], lift: Interval) -> Iterator[str]:
    for name, margin in margins.items():
        if name == "sampling" or margin.below > _LEAST_SHOWN * (lift.value - lift.lower):
            yield _row(f"  {MARGINS[name]}", f"-{figure(margin.below)}, +{figure(margin.above)}")


def _folds(result: CrossValidation, confidence: float) -> Iterator[str]:
    yield "Lift over the logger, by fold. The first fold's policy is the one that is judged below."
    for fold in result.folds:
        yield _row(f"Outer {fold.outer}, inner {fold.inner}", with_interval(fold.lift, confidence))
    yield _row("Pooled", with_interval(result.lift, confidence))


def _verdict(verdict: ValidationResult, advice: list[str]) -> Iterator[str]:
    yield "Verdict: passed." if verdict.should_publish else "Verdict: refused."
    for check in verdict.checks:
        yield _wrap(f"{check.name}: {check.reason}", "  yes  " if check.passed else "  NO   ")
    if not verdict.is_attempt:
        yield NO_ATTEMPT
    for check in verdict.earlier_refusals:
        yield _wrap(f"{check.name}: {check.reason}", "An earlier verdict refused this policy. ")
    for text in advice:
        if not verdict.should_publish and not any(text in check.reason for check in verdict.checks):
            yield _wrap(text, "What would help: ")


def _outcome(output: RLTrainingOutput) -> Iterator[str]:
    if output.validation_result is None:
        yield "There is no test split, so there is no verdict and nothing was published."
    elif output.publishing_result is None:
        yield "Nothing was published."
    elif not output.validation_result.should_publish:
        yield "An earlier verdict published this policy, and this one refuses it. See `assay models rollback`."
    else:
        for publication in output.publishing_result.publications:
            yield publication.detail if publication.success else f"{publication.name} failed: {publication.detail}"
        if not output.publishing_result.success:
            yield f"Mend that, then try what failed again with --out {output.run_folder} --resume"
    yield f"Policy: {output.policy_path}"
    if "sql" in output.output_paths:
        yield f"SQL: {output.output_paths['sql']}"
    yield f"Report: {output.run_folder / REPORT_FILE}"


def _row(label: str, value: str) -> str:
    return f"  {label:<{LABEL_COLUMNS}}{value}"


def _wrap(text: str, prefix: str) -> str:
    """Lines are broken only on a terminal, so that a log can be searched for a phrase."""
    columns = shutil.get_terminal_size((0, 0)).columns
    if not columns:
        return prefix + text
    return textwrap.fill(
        text,
        min(columns, MOST_COLUMNS),
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
    )
