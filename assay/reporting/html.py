"""`report.html`: one file with no script and no request, drawn from what a run folder stores."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from assay.core.config.yaml_file import read_config_file
from assay.core.files.atomic import write_text
from assay.core.files.run_files import CONFIG_FILE, EXPLANATION_FILE, METRICS_FILE, REPORT_FILE, RESULT_FILE, SETUP_FILE
from assay.core.release import VERSION
from assay.core.results.explanation import Explanation
from assay.core.results.output import Judgement, PolicyOutput, RLTrainingOutput
from assay.core.results.solution import Solution
from assay.core.wording import counted, figure, percent, span
from assay.data.setup import SetupData
from assay.reporting.charts import Axis, GainChart, Series, learning_curves, read_metrics, resources_used
from assay.reporting.headline import headline
from assay.reporting.lift import RewardWords, headline_lift
from assay.reporting.solution import about_comparison, what_ships
from assay.reporting.words import ACTION_WORDS, MARGINS, NO_ATTEMPT, RESTS_ON, catalogue_shown, is_sequential
from assay.rules.words import condition_in_words

MOST_ROWS = 12

_TEMPLATES = Environment(
    loader=PackageLoader("assay.reporting"),
    extensions=["jinja2.ext.do"],
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"figure": figure, "percent": percent, "span": span, "thousands": "{:,}".format}
_TEMPLATES.filters |= {"counted": counted, "rounded": lambda value: figure(float(f"{value:.3g}"))}
_TEMPLATES.tests["sequential"] = is_sequential
_TEMPLATES.globals |= {"Axis": Axis, "zip": zip, "version": VERSION, "headline": headline, "no_attempt": NO_ATTEMPT}
_TEMPLATES.globals |= {"rests_on": RESTS_ON, "margin_names": MARGINS}
_TEMPLATES.globals |= {"condition_in_words": condition_in_words, "GainChart": GainChart, "headline_lift": headline_lift}
_TEMPLATES.globals |= {
    "what_ships": what_ships,
    "about_comparison": about_comparison,
    "catalogue_shown": catalogue_shown,
}


@dataclass(frozen=True)
class Report:
    """A result, and what else the report draws on. A part whose source is lacking is left out."""

    output: PolicyOutput
    config: Mapping[str, Any] = field(default_factory=dict)
    setup: SetupData | None = None
    explanation: Explanation | None = None
    metrics: dict[str, Series] = field(default_factory=dict)

    @classmethod
    def from_folder(cls, output: RLTrainingOutput, folder: Path) -> Self:
        def read(name: str, load: Callable[[Path], Any]) -> Any:
            return load(folder / name) if (folder / name).exists() else None

        config, metrics = read(CONFIG_FILE, read_config_file) or {}, read(METRICS_FILE, read_metrics) or {}
        return cls(output, config, read(SETUP_FILE, SetupData.load), read(EXPLANATION_FILE, Explanation.load), metrics)

    @property
    def solutions(self) -> list[Solution]:
        return self.output.training_report.solutions if self.output.training_report else []

    def render(self, template: str, **more: Any) -> str:
        output, solutions, verdict = self.output, self.solutions, self.output.validation_result
        is_checked = verdict and any(check.name != "NoValidation" for check in verdict.checks)
        return _TEMPLATES.get_template(template).render(
            output=output,
            evaluation=output.evaluation,
            verdict=verdict,
            outcome="refused" if verdict and not verdict.should_publish else "passed" if is_checked else "undecided",
            is_run=isinstance(output, RLTrainingOutput),
            is_opaque=isinstance(output, Judgement) and output.is_opaque,
            solutions=solutions,
            is_rule=solutions and (solutions[0].rule or (solutions[0].tree and len(solutions) == 1)),
            subject=_subject(self.config) if self.config else None,
            reward=RewardWords.of(self.config, self.setup),
            setup=self.setup,
            words=ACTION_WORDS[self.setup.log.schema.kind] if self.setup else None,
            explanation=self.explanation,
            curves=learning_curves(self.metrics),
            resources=resources_used(self.metrics),
            most_rows=MOST_ROWS,
            **more,
        )


def write_report(folder: Path) -> Path:
    """Needs `result.json`."""
    report = Report.from_folder(RLTrainingOutput.load(folder / RESULT_FILE), folder)
    write_text(folder / REPORT_FILE, report.render("report.html"))
    return folder / REPORT_FILE


def _subject(config: Mapping[str, Any]) -> str:
    """The manager and the table. Only the table's last name is shown, since a URI can hold a password."""
    [manager], table = config["model"], config["input_table_spec"]["table_name"]
    return manager if table.startswith("<") else f"{manager} on {PurePath(table).name}"  # `<DataFrame>`: in memory
