"""`assay info`, and the table of trials."""

import io
import json

from rich.console import Console

from assay import TuningOptions
from assay.cli.main import main
from assay.model_managers.base import ModelManager
from assay.tuning import display, info
from assay.tuning.state import SweepState
from tests.tuning.scripted import Scripted, checked_space


def test_info_shows_a_managers_tunables_the_metrics_and_the_machine(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    assert main(["info", "DiscreteDQN"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    rows = {line[0]: line[1:] for line in lines if line}
    assert rows["trainer_param.optimizer.lr"][::2][:2] == ["float", "loguniform"]
    assert rows["cautious_value"][0] == "max"
    assert rows["cores"] == ["memory", "GPUs"]


def test_python_gets_what_the_command_prints(capsys):
    assert main(["info", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == info().to_document()
    assert {"DiscreteDQN", "ContextualBandit"} <= set(info().tunables)


def test_an_unknown_manager_gets_a_suggestion(capsys):
    assert main(["info", "DiscreteDQM"]) == 2
    assert "Did you mean 'DiscreteDQN'?" in capsys.readouterr().err


def test_a_manager_without_a_default_space_says_so():
    console = Console(file=io.StringIO(), width=160)
    console.print(info(ModelManager()))
    assert "ModelManager has no default search space" in " ".join(console.file.getvalue().split())


def test_a_terminal_gets_a_live_table_in_which_values_stay_text(tmp_path, monkeypatch):
    console = Console(file=io.StringIO(), force_terminal=True, width=160, markup=False)
    monkeypatch.setattr(display, "console", console)
    options = TuningOptions(further_metrics=("standard_error",))
    space = checked_space(Scripted(), search_space={"script": {"choice": ["[/bold]"]}})
    state = SweepState(tmp_path, options, epochs=1)
    with display.watch_trials(options, space, state, workers=1) as show:
        name = state.add({"script": "[/bold]"}, advised=False).name
        state.start(name)
        show(name)
    for text in ("running", "[/bold]", "standard_error", "0 of 8 trials"):
        assert text in console.file.getvalue()
