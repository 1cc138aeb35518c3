"""`report.html` in a real browser."""

import math
import shutil
from dataclasses import replace

import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright

from assay import identify_and_train_network
from assay.core.results.audit import Finding
from assay.core.results.cross_validation import CrossValidation, FoldEstimate
from assay.core.results.evaluation import Estimate, Interval
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication, PublishingResult
from assay.core.results.tuning import Trial, TuningResult
from assay.core.results.validation import Check, ValidationResult
from assay.core.wording import span
from assay.reporting.html import write_report
from assay.reporting.summary import summarize
from assay.simulators import Catalogue, Heating
from assay.workflow.config import make_run_config
from assay.workflow.stages.explain import explain
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import bandit_log, spec_for

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
IMAGE, CLOSING = '"><img src=absent.png onerror=alert(2)>', "</style></svg>{{ 7 * 7 }}&amp;" + "w" * 80
KEEP_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH; scripts/install_system_packages.sh installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *KEEP_OFFLINE])


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page()
    page.set_default_timeout(120_000)
    return page


@pytest.fixture
def show(tab):
    """Open a folder's report with every part unfolded. It must fit a phone, and ask for nothing but itself."""

    def open_report(folder):
        address, requests, complaints = (folder / "report.html").as_uri(), [], []
        listeners = {"request": lambda sent: requests.append(sent.url), "console": lambda said: complaints.append(said)}
        for event, listener in listeners.items():
            tab.on(event, listener)
        tab.goto(address)
        tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for width in (360, 1200):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
        # A request that the page's security policy blocked would show as a complaint.
        assert (requests, complaints) == ([address], [])
        assert tab.locator("script, img, iframe, object, [src], [onerror], [href]:not([href='data:,'])").count() == 0
        return tab

    return open_report


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that passes, on a log whose names are all markup or formulas."""
    log = bandit_log(800).to_pandas().replace({"left": SCRIPT, "right": FORMULA, "red": CLOSING})
    return identify_and_train_network(
        spec_for(pa.table(log.rename(columns={"x": IMAGE})), [IMAGE, "colour"]),
        "ContextualBandit",
        num_epochs=2,
        validator=["PolicyImprovement", {"SegmentCheck": {"columns": "colour"}}],
        trainer_options={"updates_per_epoch": 40},
        report_options={"unit": SCRIPT, "monthly_volume": 50_000, "reward_worth": 20},
        out=tmp_path_factory.mktemp("report") / "run",
    )


@pytest.fixture
def show_changed(run, show, tmp_path):
    """The report of that run, had its result been otherwise."""

    def with_changes(**changes):
        folder = shutil.copytree(run.run_folder, tmp_path / "moved")
        replace(RLTrainingOutput.load(folder / "result.json"), **changes).save(folder / "result.json")
        return show(write_report(folder).parent)

    return with_changes


def test_the_policy_comes_first_then_its_lift_and_the_rest_is_folded(run, show):
    page = show(run.run_folder)
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert sections[:4] == ["outcome", "policy", "lift", "verdict"]
    assert page.locator("details section").count() == len(sections) - 4
    assert page.inner_text("h1").startswith(
        "Passed"
    ) and f"+{100 * run.evaluation.lift.value:.1f} points" in page.inner_text("#lift")
    assert all(check.reason in page.inner_text("#verdict") for check in run.validation_result.checks)
    assert page.locator("#training path.line").count() >= 4


def test_a_few_rules_say_who_gets_what(run, show):
    page = show(run.run_folder)
    gets = dict(
        zip(*(page.locator(each).all_inner_texts() for each in (".groups td:first-child", ".most")), strict=True)
    )
    assert [(who.startswith(f"{IMAGE} <="), what.split()[0]) for who, what in gets.items()] == [
        (True, SCRIPT),
        (False, FORMULA),
    ]
    assert "approximation" in page.inner_text("#policy")


def test_the_lift_is_stated_as_money_a_month(run, show):
    page = show(run.run_folder)
    amount, unit, *_ = page.inner_text(".money strong").split()
    assert float(amount.replace(",", "")) == pytest.approx(run.evaluation.lift.value * 20 * 50_000, rel=0.02)
    assert unit == SCRIPT and "percentage points" in page.inner_text("#lift")


def test_single_decisions_are_not_called_episodes(run, show):
    for text in (summarize(run), show(run.run_folder).inner_text("main")):
        assert "decisions" in text and "episode" not in text.lower()


def test_an_interval_is_drawn_where_its_numbers_say(run, show):
    row = show(run.run_folder).locator("#value .row", has_text="Lift").first
    zero, band = row.locator(".zero").bounding_box(), row.locator(".range").bounding_box()
    lower, upper = (edge - zero["x"] - zero["width"] / 2 for edge in (band["x"], band["x"] + band["width"]))
    assert lower / upper == pytest.approx(run.evaluation.lift.lower / run.evaluation.lift.upper, abs=0.01)


def test_names_stay_text(run, show):
    page = show(run.run_folder)
    for section, names in {"changes": [SCRIPT, FORMULA, CLOSING], "training": [SCRIPT], "value": [CLOSING]}.items():
        assert all(name in page.inner_text(f"#{section}") for name in names)
    assert page.locator("#features .label").first.inner_text() == IMAGE


def test_a_refusal_leads_with_the_no_and_says_what_would_help(run, show_changed):
    page = show_changed(
        validation_result=ValidationResult(False, [Check("Fine", True, "Yes."), Check(SCRIPT, False, IMAGE)]),
        evaluation=replace(run.evaluation, advice=["Log more."], warnings=[CLOSING]),
        publishing_result=None,
    )
    assert page.inner_text("h1").startswith("Refused") and "don't plan" in page.inner_text(".money")
    assert page.locator(".checks strong").all_inner_texts() == [SCRIPT, "Fine"]
    assert all(text in page.inner_text("#verdict") for text in (IMAGE, "Log more.", CLOSING))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"validation_result": None, "evaluation": None, "publishing_result": None}, "No verdict"),
        ({"validation_result": ValidationResult(True, [Check("NoValidation", True, "")])}, "Not validated"),
        ({"publishing_result": PublishingResult(False, [Publication("Shelf", False, "Full.")])}, "Shelf failed: Full."),
    ],
)
def test_other_outcomes_are_not_dressed_as_success(show_changed, changes, words):
    assert words in show_changed(**changes).inner_text("main")


@pytest.mark.filterwarnings("ignore:.NoneType. object value")
def test_trials_folds_and_an_estimate_that_overflowed_are_shown(run, show_changed):
    trials = [
        Trial(name="first", params={"lr": 0.001}, status="failed", error=SCRIPT),
        Trial(name="second", params={"sizes": [8, 4], "lr": 0.01}, status="finished", metric=-0.8, epochs=2),
    ]
    sweep = {"best_params": {}, "best_trial": "second", "metric": "cautious_value", "ray_experiment": "sweep"}
    figures = dict.fromkeys(["value", "logged", "lift"], Interval(0.0, 0.0, 0.0))
    page = show_changed(
        tuning_result=TuningResult(trials=trials, seed=0, seconds=9.0, **sweep),
        cross_validation=CrossValidation(
            folds=[FoldEstimate(outer=0, inner=1, folder="", episodes=1, **figures)], **figures
        ),
        evaluation=replace(
            run.evaluation, estimates=run.evaluation.estimates | {"ips": Estimate(math.inf, math.nan, math.inf)}
        ),
    )
    assert "second" in page.inner_text("#trials .chosen") and SCRIPT in page.inner_text("#trials")
    assert all(text in page.inner_text("#value") for text in ("Outer 0, inner 1", "Pooled", "not finite"))


@pytest.mark.parametrize(
    ("simulator", "strongest", "ignored"),
    [(Heating(), "indoor", "price"), (Catalogue(), "style (of the action)", None)],
    ids=["continuous", "parametric"],
)
def test_other_kinds_of_action_are_explained_by_their_means(show, tmp_path, simulator, strongest, ignored):
    setup = prepare_setup(make_run_config(simulator.config(simulator.log(300))), tmp_path)
    setup.save(tmp_path / "setup.json")
    influence = explain(simulator.policy(1), setup.log.train.load(), setup, [], tmp_path).influence
    RLTrainingOutput(workflow_id="w", named_model_ids={}, output_paths={}).save(tmp_path / "result.json")
    page = show(write_report(tmp_path).parent)
    assert f"Mean {simulator.schema.actions[0]}" in page.inner_text("#policy")
    drawn = page.locator("#features .label").all_inner_texts()
    assert drawn[0] == strongest and ignored not in drawn
    assert [name for name, moved in influence.items() if not moved] == ([ignored] if ignored else [])


HOST = """<style>html { font-size: 10px } .cell td, .cell h1 { color: rgb(1, 2, 3) } .label { color: red }</style>
<section id="own"><h1>A notebook</h1><p class="note row">Text</p><table><tr><td>1</td></tr></table></section>
<div class="cell"></div>"""
STYLES = """[document.documentElement, document.body, ...document.querySelectorAll('#own, #own *')].map(each => {
    const style = getComputedStyle(each);
    return [...style].filter(name => !/height|block-size|origin/.test(name)).map(name => style.getPropertyValue(name));
})"""


def test_in_a_notebook_no_style_leaks_out_or_in_and_names_stay_text(run, tab):
    tab.goto("about:blank")
    tab.set_content(HOST)
    before = tab.evaluate(STYLES)
    shown = [run, *run.charts().values()]
    tab.locator(".cell").evaluate("(cell, html) => cell.innerHTML = html", "".join(x._repr_html_() for x in shown))

    assert tab.evaluate(STYLES) == before
    assert tab.locator("script, img").count() == 0
    assert all(text in tab.inner_text(".cell") for text in ("Passed", span(run.evaluation.lift), SCRIPT, IMAGE))
    colours = tab.locator(".cell :is(td, h1, .label)").evaluate_all("all => all.map(x => getComputedStyle(x).color)")
    assert not {"rgb(1, 2, 3)", "rgb(255, 0, 0)"} & set(colours)
    assert tab.locator(".range").first.bounding_box()["height"] == 10
    assert tab.locator("path.line").first.bounding_box()["width"] > 100
    assert {"actions", "value", "segments", "lift_by_segment", "features", "loss"} <= run.charts().keys()


def test_a_result_and_its_parts_print_in_a_line(run):
    parts = [run.evaluation, run.validation_result, run.evaluation.lift, *run.evaluation.estimates.values()]

    assert max(len(repr(part)) for part in parts) < 160
    assert "passed 3 checks" in repr(run) and span(run.evaluation.lift) in repr(run) and len(repr(run)) < 300


def test_a_result_gives_its_parts_as_frames(run):
    estimates, segments = run.to_frame(), run.to_frame("segments")
    lifts = run.validation_result.checks[-1].figures

    assert estimates.value[estimates.primary].to_dict() == {
        run.evaluation.primary: run.evaluation.estimates[run.evaluation.primary].value
    }
    assert segments.lift.dropna().to_dict() == {name: lift.value for name, lift in lifts.items()}
    assert segments.filter(like="policy/").sum(axis=1).tolist() == pytest.approx([1] * len(segments))
    assert run.to_frame("lifts").upper["logged"] == run.evaluation.lift.upper
    assert run.to_frame("checks").passed.all() and run.to_frame("trials").empty
    assert replace(run, audit=[Finding("copies", True, "Twice.")]).to_frame("audit").blocks["copies"]


def test_a_result_shows_nothing_of_a_later_run_in_its_folder(run):
    earlier = replace(run, workflow_id="earlier")

    assert "approximation" in run._repr_html_() and "approximation" not in earlier._repr_html_()
    assert "Passed" in earlier._repr_html_() and "features" not in earlier.charts()
