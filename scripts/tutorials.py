"""Runs the tutorials, prints what they print and draws their pictures: `python -m scripts.tutorials [PAGE ...]`.

A tutorial's blocks run in their order, in an empty folder. A YAML block that begins with `# NAME.yaml` is that file.
A command must exit 0 unless its comment says `exits N`. A text block shows lines of what the block before it printed.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import sync_playwright

from assay.cli.main import main as assay

DOCS = Path(__file__).resolve().parent.parent / "docs"
TUTORIALS = sorted((DOCS / "tutorials").glob("*.md"))
PICTURES = {
    "ab_test.md": {"who.png": ("runs/tree", "#policy"), "qini.png": ("runs/tree", "#budget")},
    "ranking.md": {"positions.png": ("runs/pages", "#ranking")},
    "service.md": {"first_version.png": ("runs/shop/*", "#policy")},
}
"""By tutorial and picture: the run folder, and the part of its report."""
KEEP_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def blocks(page: Path) -> list[tuple[str, str]]:
    """The language and the text of each fenced block, but for those that follow `<!-- not run: why -->`."""
    found = re.findall(r"(<!-- not run: [^\n]*-->\n+)?```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    return [(language, text) for excuse, language, text in found if not excuse]


def follow(page: Path) -> Iterator[tuple[str, str]]:
    """Run a tutorial in the working directory. For each text block: what it shows, and what was really printed."""
    namespace, printed = {"__name__": "tutorial"}, ""
    for language, text in blocks(page):
        if language == "text":
            yield text, printed
        elif language == "yaml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        else:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                _run(language, text, namespace)
            printed = output.getvalue()


def _run(language: str, text: str, namespace: dict[str, Any]) -> None:
    if language == "python":
        exec(compile(text, "tutorial", "exec"), namespace)
        return
    for line in text.splitlines():
        expected = re.search(r"# exits (\d)", line)
        status = assay(shlex.split(line, comments=True)[1:])
        if status != (int(expected[1]) if expected else 0):
            raise RuntimeError(f"`{line}` exited {status}.")


def draw(pictures: dict[str, tuple[str, str]]) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=KEEP_OFFLINE)
        tab = browser.new_page(viewport={"width": 860, "height": 800})
        for name, (run, part) in pictures.items():
            tab.goto(min(Path.cwd().glob(f"{run}/report.html")).as_uri())
            picture = Image.open(io.BytesIO(tab.locator(part).screenshot(timeout=120_000)))
            picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
                DOCS / "tutorials" / name, optimize=True
            )


def main() -> None:
    for page in [Path(name).resolve() for name in sys.argv[1:]] or TUTORIALS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for _, printed in follow(page):
                print(printed)
            draw(PICTURES[page.name])


if __name__ == "__main__":
    main()
