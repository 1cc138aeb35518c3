"""The table of trials."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.live import Live
from rich.table import Table

from assay.core.console import console, note
from assay.core.results.tuning import Trial, TuningResult
from assay.tuning.options import TuningOptions
from assay.tuning.search.space import SearchSpace
from assay.tuning.search.tunables import Params
from assay.tuning.state import SweepState

MOST_ROWS = 16


@contextmanager
def watch_trials(
    options: TuningOptions, space: SearchSpace, state: SweepState, workers: int
) -> Iterator[Callable[[str], None]]:
    """Yields the function to call with a trial's name when it has changed."""
    if not options.show_trials:
        yield lambda name: None
        return
    metrics, total = [options.metric, *options.further_metrics], space.count_trials(options)

    def table() -> Table:
        trials = [state.summary(name) for name in state.entries]
        caption = _caption(trials, total, workers, state.seconds)
        return _table(trials, list(space.dimensions), metrics, caption, state.leader())

    if console.is_terminal or console.is_jupyter:
        with Live(table(), console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False) as live:

            def redraw(name: str) -> None:
                if state.entries[name].error:
                    note(_line(state.summary(name), metrics))
                live.update(table(), refresh=True)

            yield redraw
        return

    def log_if_ended(name: str) -> None:
        if state.entries[name].ended:
            note(_line(state.summary(name), metrics))

    yield log_if_ended


def winner_text(result: TuningResult, options: TuningOptions) -> str:
    best = next(trial for trial in result.trials if trial.name == result.best_trial)
    scores = _scores(best, [options.metric, *options.further_metrics])
    return f"The best is {best.name}: {scores} ({_describe(best.params)})."


def _describe(params: Params) -> str:
    return ", ".join(f"{path}={_short(value)}" for path, value in params.items())


def _table(
    trials: Sequence[Trial], paths: Sequence[str], metrics: Sequence[str], caption: str, leader: str | None
) -> Table:
    """The latest trials, and the leader in bold."""
    table = Table(box=box.SIMPLE_HEAD, caption=caption, caption_justify="left", pad_edge=False, padding=(0, 0, 0, 1))
    for heading in ("trial", "status", "epochs", *metrics):
        table.add_column(heading, no_wrap=True)
    endings = [path.rpartition(".")[2] for path in paths]
    for path, ending in zip(paths, endings, strict=True):
        table.add_column(ending if endings.count(ending) == 1 else path, overflow="fold")
    for trial in [*(trial for trial in trials[:-MOST_ROWS] if trial.name == leader), *trials[-MOST_ROWS:]]:
        values = [*(trial.metrics.get(name) for name in metrics), *(trial.params.get(path) for path in paths)]
        cells = (trial.name.rpartition("_")[2], trial.status, str(trial.epochs), *map(_short, values))
        table.add_row(*cells, style="bold" if trial.name == leader else None)
    return table


def _caption(trials: Sequence[Trial], total: int, workers: int, seconds: float) -> str:
    ended = [trial.seconds for trial in trials if trial.status not in ("waiting", "running")]
    caption = f"{len(ended)} of {total} trials ended in {timedelta(seconds=round(seconds))}"
    if not 0 < len(ended) < total:
        return caption
    work_left = max(statistics.fmean(ended) * total - sum(trial.seconds for trial in trials), 0)
    return f"{caption}, about {timedelta(seconds=round(work_left / workers))} left"


def _line(trial: Trial, metrics: Sequence[str]) -> str:
    scores = trial.error or _scores(trial, metrics)
    return f"{trial.name} {trial.status} after {trial.epochs} epoch(s): {scores} ({_describe(trial.params)})"


def _scores(trial: Trial, metrics: Sequence[str]) -> str:
    return ", ".join(f"{name} {_short(trial.metrics.get(name))}" for name in metrics)


def _short(value: object) -> str:
    if isinstance(value, dict) and len(value) == 1:
        return str(next(iter(value)))  # a union's member, by its tag
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else str(value)
