"""A result in a notebook: the report's head, its charts one by one, and data frames."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

import pandas as pd
from markupsafe import Markup

from assay.core.config.base import dump
from assay.core.errors import ConfigError, DataError, suggest
from assay.core.files.run_files import RESULT_FILE, RUN_FILE
from assay.core.records import read_document
from assay.core.results.evaluation import Interval
from assay.core.results.output import Judgement, PolicyOutput, RLTrainingOutput
from assay.reporting.charts import Chart, learning_curves
from assay.reporting.html import Report

_SCOPE = ".assay-report" * 3
"""Repeated, so that it outranks the notebook's own rules for tables and headings."""


@dataclass(frozen=True, repr=False)
class Display:
    """One chart of the report. A notebook draws it."""

    name: str
    html: str
    """A fragment with its own styles, and no script."""

    def __repr__(self) -> str:
        return f"<chart '{self.name}'>"

    def _repr_html_(self) -> str:
        return self.html


def head(output: PolicyOutput) -> str:
    return _report_of(output).render("notebook.html", part="head", style=_style())


def charts(output: PolicyOutput) -> dict[str, Display]:
    report, evaluation = _report_of(output), output.evaluation
    explanation = report.explanation if report.setup else None
    is_there = {
        "actions": explanation,
        "tree": len(report.solutions) == 1 and report.solutions[0].tree,
        "value": evaluation,
        "budget": evaluation and explanation and explanation.spending,
        "ranking": evaluation and evaluation.ranking,
        "segments": explanation and explanation.segments,
        "lift_by_segment": not _lifts_by_segment(output).empty,
        "features": explanation,
        "folds": evaluation and output.cross_validation,
    }
    parts: dict[str, str | Chart] = {name: name for name, source in is_there.items() if source}
    if output.training_report and not report.solutions:
        parts |= {chart.title.lower().replace(" ", "_"): chart for chart in learning_curves(report.metrics)}
    drawn = {name: report.render("notebook.html", part=part, style=_style()) for name, part in parts.items()}
    return {name: Display(name, html) for name, html in drawn.items() if "<section" in html}


def frame(output: PolicyOutput, part: str) -> pd.DataFrame:
    evaluation, verdict, tuning = output.evaluation, output.validation_result, output.tuning_result
    makers = {
        "estimates": evaluation.to_frame if evaluation else pd.DataFrame,
        "lifts": lambda: _rows({"logged": evaluation.lift, **evaluation.lifts} if evaluation else {}, "over"),
        "checks": verdict.to_frame if verdict else pd.DataFrame,
        "segments": lambda: _segments(output),
        "audit": lambda: pd.DataFrame(map(vars, output.audit), columns=["name", "blocks", "message"]).set_index("name"),
        "trials": tuning.to_frame if tuning else pd.DataFrame,
    }
    if part not in makers:
        raise ConfigError(f"A result has no frame of '{part}'. {suggest(part, makers)}")
    return makers[part]()


def _rows(intervals: Mapping[str, Interval], index: str) -> pd.DataFrame:
    rows = [vars(each) for each in intervals.values()]
    return pd.DataFrame(rows, pd.Index(list(intervals), name=index), ["value", "lower", "upper"])


def _segments(output: PolicyOutput) -> pd.DataFrame:
    rows = {}
    if explanation := _report_of(output).explanation:
        columns = [f"{whose}/{action}" for whose in ("logged", "policy") for action in explanation.actions]
        for each in (explanation.overall, *explanation.segments):
            shares = dict(zip(columns, each.logged + each.policy, strict=True))
            rows[each.name] = {"rows": each.rows, "changed": each.changed, **shares}
    found, lifts = pd.DataFrame.from_dict(rows, orient="index"), _lifts_by_segment(output)
    return (found if lifts.empty else pd.concat([found, lifts], axis=1)).rename_axis("segment")


def _lifts_by_segment(output: PolicyOutput) -> pd.DataFrame:
    checks = output.validation_result.checks if output.validation_result else []
    lifts = {name: lift for check in checks if check.name == "SegmentCheck" for name, lift in check.figures.items()}
    return _rows(lifts, "segment").set_axis(["lift", "lift_lower", "lift_upper"], axis=1)


def _report_of(output: PolicyOutput) -> Report:
    if isinstance(output, Judgement):
        return Report(output, dump(output.config), output.setup_data, output.explanation)
    if isinstance(output, RLTrainingOutput):
        for name in (RUN_FILE, RESULT_FILE):
            with suppress(DataError):  # the folder may be gone, or hold a later run by now
                if read_document(output.run_folder / name).get("workflow_id") == output.workflow_id:
                    return Report.from_folder(output, output.run_folder)
    return Report(output, setup=output.setup_data)


@functools.cache
def _style() -> Markup:
    """The report's rules, nested in one that matches nothing else of the page."""
    rules = (files("assay.reporting") / "templates" / "report.css").read_text(encoding="utf-8")
    rules = re.sub(r"/\*.*?\*/", "", rules, flags=re.DOTALL)
    rules = re.sub(r"(?::root|\bbody) \{", "& {", rules)
    rules = re.sub(r"([\d.]+)rem\b", lambda found: f"{16 * float(found[1]):g}px", rules)  # the page sets what a rem is
    reset = ":where(:not(svg, svg *)) { all: revert; }"  # that would undo an SVG's attributes too
    own = "& { margin: 0; padding: 16px 16px 1px; border-radius: 8px; text-align: left; }"
    own += " table { font: inherit; color: inherit; }"  # a page without a doctype resets those
    return Markup(" ".join(f"{_SCOPE} {{ {reset} {rules} {own} }}".split()))
