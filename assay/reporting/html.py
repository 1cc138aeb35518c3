"""`report.html`: one file with no script and no request, drawn from what a run folder stores."""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from assay.core.config.yaml_file import read_config_file
from assay.core.files.atomic import write_text
from assay.core.files.run_files import CONFIG_FILE, EXPLANATION_FILE, METRICS_FILE, REPORT_FILE, RESULT_FILE, SETUP_FILE
from assay.core.release import VERSION
from assay.core.results.explanation import Explanation
from assay.core.results.output import RLTrainingOutput
from assay.core.wording import counted, figure, percent, span
from assay.data.setup import SetupData
from assay.reporting.charts import Axis, GainChart, learning_curves, read_metrics, resources_used
from assay.reporting.headline import headline
from assay.reporting.lift import RewardWords, headline_lift
from assay.reporting.solution import about_comparison, what_ships
from assay.reporting.words import ACTION_WORDS, MARGINS, NO_ATTEMPT, RESTS_ON, catalogue_shown, is_sequential
from assay.rules.words import condition_in_words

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
_TEMPLATES.globals |= {"rests_on": RESTS_ON, "margin_names": MARGINS, "action_words": ACTION_WORDS}
_TEMPLATES.globals |= {"condition_in_words": condition_in_words, "GainChart": GainChart, "headline_lift": headline_lift}
_TEMPLATES.globals |= {
    "what_ships": what_ships,
    "about_comparison": about_comparison,
    "catalogue_shown": catalogue_shown,
}


def write_report(folder: Path) -> Path:
    """Needs `result.json`. A part whose file the folder lacks is left out."""
    explanation, metrics_file = folder / EXPLANATION_FILE, folder / METRICS_FILE
    config = read_config_file(folder / CONFIG_FILE) if (folder / CONFIG_FILE).exists() else {}
    setup = SetupData.load(folder / SETUP_FILE) if (folder / SETUP_FILE).exists() else None
    metrics = read_metrics(metrics_file) if metrics_file.exists() else {}
    page = _TEMPLATES.get_template("report.html").render(
        output=RLTrainingOutput.load(folder / RESULT_FILE),
        subject=_subject(config) if config else None,
        reward=RewardWords.of(config, setup),
        setup=setup,
        explanation=Explanation.load(explanation) if explanation.exists() else None,
        curves=learning_curves(metrics),
        resources=resources_used(metrics),
    )
    write_text(folder / REPORT_FILE, page)
    return folder / REPORT_FILE


def _subject(config: Mapping[str, Any]) -> str:
    """The manager and the table. Only the table's last name is shown, since a URI can hold a password."""
    [manager], table = config["model"], config["input_table_spec"]["table_name"]
    return manager if table.startswith("<") else f"{manager} on {PurePath(table).name}"  # `<DataFrame>`: in memory
