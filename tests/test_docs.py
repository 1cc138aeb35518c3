"""The manual's examples run, its links lead somewhere, and its reference is current."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest
import typer
from ruamel.yaml import YAML

from assay.cli.main import app
from assay.workflow.config import make_run_config
from scripts.config_reference import PAGE, reference
from scripts.tutorials import TUTORIALS, blocks, follow

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LEAST_CONFIG = {"input_table_spec": {"table_name": "offers.csv"}, "model": "DiscreteDQN"}
FIRST_TUTORIAL = ROOT / "docs/tutorials/ab_test.md"


def examples(page, language):
    return [text for found, text in blocks(page) if found == language]


def pages_with(language, among=PAGES):
    return pytest.mark.parametrize("page", [page for page in among if examples(page, language)], ids=lambda p: p.name)


def wording(text):
    """Without the numbers, which may differ on another processor, and without the layout."""
    return " ".join(re.sub(r"[-+]?\d[\d,.]*", "0", text).split())


def assert_printed(shown, printed):
    assert [line for line in re.split(r"[\n…]", shown) if wording(line) not in wording(printed)] == [], printed


@pytest.fixture(scope="module")
def first_tutorial(tmp_path_factory):
    """Its folder, whose table and policy the other pages' examples use, and its output."""
    folder = tmp_path_factory.mktemp("tutorial")
    with contextlib.chdir(folder):
        return folder, list(follow(FIRST_TUTORIAL))


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.name)
def test_a_tutorial_prints_what_it_shows(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = request.getfixturevalue("first_tutorial")[1] if page == FIRST_TUTORIAL else list(follow(page))

    assert outputs
    for shown, printed in outputs:
        assert_printed(shown, printed)


def test_the_readme_shows_the_first_tutorials_result(first_tutorial):
    (shown,) = examples(ROOT / "README.md", "text")

    assert_printed(shown, "".join(printed for _, printed in first_tutorial[1]))


@pages_with("python", among=[page for page in PAGES if page not in TUTORIALS and page.name != "python.md"])
def test_python_examples_run(page, first_tutorial, monkeypatch):
    monkeypatch.chdir(first_tutorial[0])
    namespace = {"__name__": "example"}
    for code in examples(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)


@pages_with("yaml")
def test_config_examples_are_valid(page):
    for text in examples(page, "yaml"):
        keys = YAML(typ="safe").load(text)
        table_spec = LEAST_CONFIG["input_table_spec"] | keys.get("input_table_spec", {})
        make_run_config(LEAST_CONFIG | keys | {"input_table_spec": table_spec})


@pages_with("sh")
def test_commands_and_flags_exist(page):
    for line in re.findall(r"^assay .*", "".join(examples(page, "sh")), re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor


def test_the_config_reference_is_current():
    assert PAGE.read_text() == reference(), "Run `python -m scripts.config_reference`."


def test_the_manual_stays_short():
    texts = [page.read_text() for page in PAGES]

    assert sum(len(text.split()) for text in texts if "<!-- Generated" not in text) < 24_000
