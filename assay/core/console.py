"""Progress and notes for a person. They go to stderr, so that stdout holds results alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from assay.core.redaction import redact

# In a notebook, rich draws a bar with ipywidgets, and without that only warns.
_JUPYTER = None if find_spec("ipywidgets") else False
# Markup is off because messages quote users' column and action names.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, force_jupyter=_JUPYTER)


def note(text: str) -> None:
    console.print(redact(text), soft_wrap=True)


def warn(text: str) -> None:
    console.print(f"Warning: {redact(text)}", style="yellow", soft_wrap=True)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time left, and yield the function that advances it."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=1) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)
