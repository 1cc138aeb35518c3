"""A run's result in plain words, for the terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from assay.core.files.run_files import REPORT_FILE
from assay.core.results.audit import Finding
from assay.core.results.cross_validation import CrossValidation
from assay.core.results.evaluation import Evaluation
from assay.core.results.output import RLTrainingOutput
from assay.core.results.validation import ValidationResult
from assay.core.wording import figure, with_interval
from assay.reporting.words import MARGINS, RESTS_ON, is_sequential

MOST_COLUMNS = 110
LABEL_COLUMNS = 30
_LEAST_SHOWN = 0.1
"""Of the interval's lower half. The result and the report have every term."""


def summarize(output: RLTrainingOutput) -> str:
    parts = [_training(output), summarize_judgement(output.evaluation, output.validation_result, output.audit)]
    if output.cross_validation and output.evaluation:
        parts.insert(1, "\n".join(_folds(output.cross_validation, output.evaluation.confidence)))
    return "\n\n".join(part for part in (*parts, "\n".join(_outcome(output))) if part)


def summarize_judgement(
    evaluation: Evaluation | None, verdict: ValidationResult | None, audit: Sequence[Finding] = ()
) -> str:
    """The estimates, the doubts about them, and each validator's answer."""
    parts = []
    if evaluation:
        parts += [_estimates(evaluation), (_wrap(text, "Warning: ") for text in evaluation.warnings)]
    reasons = " ".join(check.reason for check in verdict.checks) if verdict else ""
    parts.append(describe_findings([finding for finding in audit if finding.message not in reasons]))
    if verdict:
        parts.append(_verdict(verdict, evaluation.advice if evaluation else []))
    return "\n\n".join(text for lines in parts if (text := "\n".join(lines)))


def describe_findings(audit: Sequence[Finding]) -> Iterator[str]:
    for finding in audit:
        yield _wrap(f"{finding.name}: {finding.message}", "Audit, blocking: " if finding.blocks else "Audit: ")


def _training(output: RLTrainingOutput) -> str:
    report, sweep = output.training_report, output.tuning_result
    if report is None:
        return ""
    among = f" of the best of {len(sweep.trials)} trials" if sweep else ""
    return "\n".join(
        [f"Kept epoch {report.best_epoch}{among}.", *(_wrap(text, "Warning: ") for text in report.warnings)]
    )


def _estimates(evaluation: Evaluation) -> Iterator[str]:
    confidence, constant = evaluation.confidence, evaluation.best_constant_action
    one, many = ("an episode", "episodes") if is_sequential(evaluation) else ("a decision", "decisions")
    yield f"Value of {one}, from {evaluation.episodes:,} {many} ({evaluation.primary.replace('_', ' ')}):"
    yield _row("The logged policy earned", with_interval(evaluation.logged, confidence))
    yield _row("This policy should earn", with_interval(evaluation.estimates[evaluation.primary], confidence))
    yield _row("Lift", with_interval(evaluation.lift, confidence))
    if evaluation.exploration_lift:
        yield _row("  from exploring less alone", figure(evaluation.exploration_lift))
    for name, margin in evaluation.lift_margins.items():
        if name == "sampling" or margin.below > _LEAST_SHOWN * (evaluation.lift.value - evaluation.lift.lower):
            yield _row(f"  {MARGINS[name]}", f"-{figure(margin.below)}, +{figure(margin.above)}")
    if constant:
        yield _row("The best constant action", f"{with_interval(constant.estimate, confidence)}: '{constant.action}'")
    if evaluation.rests_on:
        yield _wrap(RESTS_ON[evaluation.rests_on], "")


def _folds(result: CrossValidation, confidence: float) -> Iterator[str]:
    yield "Lift by fold. The first fold's policy is the one that is judged below."
    for fold in result.folds:
        yield _row(f"Outer {fold.outer}, inner {fold.inner}", with_interval(fold.lift, confidence))
    yield _row("Pooled", with_interval(result.lift, confidence))


def _verdict(verdict: ValidationResult, advice: list[str]) -> Iterator[str]:
    yield "Verdict: passed." if verdict.should_publish else "Verdict: refused."
    for check in verdict.checks:
        yield _wrap(f"{check.name}: {check.reason}", "  yes  " if check.passed else "  NO   ")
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
