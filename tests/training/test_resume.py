import errno
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from assay.core.errors import DataError, Interrupted
from assay.data.setup import SetupData
from assay.training.checkpoint import LAST
from assay.training.fit import fit, load_best, restore_outputs
from tests.training.plans import DQN, TD3, ScriptedSelector, last_weights, metrics, plan_for, same_weights, with_hook


def stop_after(last_epoch):
    def on_epoch(epoch, row):
        if epoch == last_epoch:
            raise SystemExit

    return on_epoch


def losses(folder):
    return [{name: value for name, value in row.items() if "loss" in name} for row in metrics(folder)]


@pytest.mark.parametrize(
    ("log", "model", "memory", "options"),
    [
        ("discrete", DQN, None, {}),
        ("discrete", DQN, 60_000, {"accumulate_grad_batches": 2}),
        ("discrete", DQN, None, {"precision": "64-true", "find_learning_rate": True}),
        ("continuous", TD3, None, {}),
    ],
)
def test_a_run_stopped_halfway_moved_and_resumed_equals_an_unbroken_one(request, tmp_path, log, model, memory, options):
    plan = plan_for(request.getfixturevalue(log), model, epochs=4, updates_per_epoch=7, **options)
    plan = replace(plan, resource_options=replace(plan.resource_options, memory=memory))
    unbroken, broken, moved = (tmp_path / name for name in ("unbroken", "broken", "moved"))
    expected = fit(plan, unbroken, ScriptedSelector(1, 3, 2, 1))
    shutil.copytree(Path(plan.setup.log.train.location).parent, broken)

    with pytest.raises(SystemExit):
        fit(replace(plan, setup=SetupData.load(broken / "setup.json")), broken, ScriptedSelector(1, 3), stop_after(2))
    broken.rename(moved)
    report = fit(replace(plan, setup=SetupData.load(moved / "setup.json")), moved, ScriptedSelector(2, 1))

    assert report == expected
    assert same_weights(last_weights(moved), last_weights(unbroken))
    assert same_weights(load_best(plan, moved).state_dict(), load_best(plan, unbroken).state_dict())
    assert losses(moved) == losses(unbroken)


@pytest.mark.parametrize(("number", "at_update", "saved_at"), [(signal.SIGINT, 3, 64), (signal.SIGTERM, 66, 70)])
def test_a_signal_saves_at_the_end_of_the_step_and_the_resume_is_exact(discrete, tmp_path, number, at_update, saved_at):
    due = []

    def interrupt(learner, batch, losses):
        if learner.updates in due:
            signal.raise_signal(number)

    plan = with_hook(plan_for(discrete, updates_per_epoch=70), interrupt)
    fit(plan, tmp_path / "unbroken", None)
    handler = signal.getsignal(number)

    due.append(at_update)
    with pytest.raises(Interrupted) as stop:
        fit(plan, tmp_path, None)
    assert stop.value.exit_status == 128 + number
    assert signal.getsignal(number) is handler
    assert torch.load(tmp_path / LAST)["updates"] == saved_at

    fit(plan, tmp_path, None)
    assert same_weights(last_weights(tmp_path), last_weights(tmp_path / "unbroken"))
    assert losses(tmp_path) == losses(tmp_path / "unbroken")


def test_a_second_signal_does_not_wait_for_the_step(discrete, tmp_path):
    seen = []

    def insist(learner, batch, losses):
        seen.append(learner.updates)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted):
        fit(with_hook(plan_for(discrete), insist), tmp_path, None)
    assert seen == [0, 1]


def test_more_epochs_go_on_from_a_finished_fit(discrete, tmp_path):
    fit(plan_for(discrete, epochs=2), tmp_path, None)
    earlier = metrics(tmp_path)
    report = fit(plan_for(discrete, epochs=3), tmp_path, None)
    assert (report.updates, report.best_epoch) == (30, 3)
    assert metrics(tmp_path)[:-1] == earlier


def test_a_training_keeps_the_sizes_that_it_began_with_also_under_the_first_release(discrete, tmp_path):
    plan = plan_for(discrete, epochs=1, batch_size=None, updates_per_epoch=None)
    fit(plan_for(discrete, epochs=1, batch_size=16, updates_per_epoch=5), tmp_path, None)
    fit(replace(plan, num_epochs=2), tmp_path, None)
    stored = torch.load(tmp_path / LAST)
    torch.save({key: stored[key] for key in stored.keys() - {"batch_size", "updates_per_epoch"}}, tmp_path / LAST)
    fit(replace(plan, num_epochs=3), tmp_path, None)

    rows = [round(row["rows_per_second"] * row["train_seconds"]) for row in metrics(tmp_path)]
    assert rows == [5 * 16, 5 * 16, 250 * min(512, discrete.log.train.rows)]


def test_the_last_checkpoint_alone_lets_another_plan_go_on_with_its_own_rate(discrete, tmp_path):
    def plan(lr):
        optimizer = {"Adam": {"lr": lr, "lr_schedulers": []}}
        return plan_for(discrete, {"DiscreteDQN": DQN["DiscreteDQN"] | {"trainer_param": {"optimizer": optimizer}}})

    donor, heir = tmp_path / "donor", tmp_path / "heir"
    with pytest.raises(SystemExit):
        fit(plan(0.01), donor, ScriptedSelector(5), stop_after(1))
    (heir / LAST).parent.mkdir(parents=True)
    shutil.copy(donor / LAST, heir / LAST)

    assert restore_outputs(heir).epochs == 1
    assert fit(plan(0.03), heir, ScriptedSelector(4)).best_epoch == 1
    assert [row["learning_rate"] for row in metrics(heir)] == [0.01, 0.03]
    assert same_weights(load_best(plan(0.03), heir).state_dict(), last_weights(donor))


def test_a_full_disk_is_an_os_error_and_the_folder_resumes(discrete, tmp_path, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    plan = plan_for(discrete, epochs=3)
    fit(plan, tmp_path / "unbroken", None)
    with pytest.raises(OSError, match="No space"):
        fit(plan, tmp_path, None, lambda *_: monkeypatch.setattr(Path, "write_bytes", write_half))
    monkeypatch.undo()
    fit(plan, tmp_path, None)
    assert same_weights(last_weights(tmp_path), last_weights(tmp_path / "unbroken"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:500]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_text("hello"), "damaged"),
        (lambda path: torch.save({"format_version": 99}, path), "Upgrade Assay"),
    ],
)
def test_a_checkpoint_that_cannot_be_read_is_named(discrete, tmp_path, spoil, message):
    fit(plan_for(discrete, epochs=1), tmp_path, None)
    spoil(tmp_path / LAST)
    with pytest.raises(DataError, match=f"last.pt.*{message}"):
        fit(plan_for(discrete), tmp_path, None)
