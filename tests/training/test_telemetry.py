import struct
import subprocess
import sys

import pyarrow as pa
import pytest
import torch
from tensorboardX.proto.event_pb2 import Event

from assay.training.fit import fit
from assay.training.loop.monitor import ResourceMonitor
from tests.logs import bandit_log, spec_for
from tests.training.plans import TD3, ScriptedSelector, metrics, plan_for, setup_for, with_hook


def events(folder):
    """A record is its length, a checksum, the event and another checksum."""
    for path in (folder / "tensorboard").iterdir():
        data = path.read_bytes()
        while data:
            [length] = struct.unpack("Q", data[:8])
            yield Event.FromString(data[12 : 12 + length])
            data = data[16 + length :]


def test_each_epoch_has_one_row_in_the_table_and_in_tensorboard_across_a_resume(discrete, tmp_path):
    told = []
    fit(plan_for(discrete, epochs=2), tmp_path, ScriptedSelector(1.5, 2.5), lambda _, row: told.append(row))
    fit(plan_for(discrete, epochs=3), tmp_path, ScriptedSelector(3.5), lambda _, row: told.append(row))

    rows = metrics(tmp_path)
    assert rows == told
    assert [(row["epoch"], row["updates"]) for row in rows] == [(1, 10), (2, 20), (3, 30)]
    logged = {event.step: {one.tag: one.simple_value for one in event.summary.value} for event in events(tmp_path)}
    assert sorted(event.step for event in events(tmp_path)) == [0, 1, 2, 3]  # step 0 is the file's header
    for row in rows:
        assert logged[row["epoch"]] | {"epoch": row["epoch"]} == pytest.approx(row)
        assert row["action_share/take"] + row["action_share/wait"] == pytest.approx(1)
        assert row["train/loss"] == pytest.approx(sum(row[f"train/loss/{x}"] for x in ("td", "cql", "sparsity")))
        assert row["rows_per_second"] * row["train_seconds"] == pytest.approx(10 * 32)
        assert {"cautious_value", "eval/loss", "eval/q", "learning_rate", "cpu_percent", "memory_mb"} < row.keys()
    assert rows[2]["total_seconds"] == pytest.approx(sum(row["train_seconds"] + row["eval_seconds"] for row in rows))
    assert rows[2]["seconds_left"] == 0


def test_the_train_loss_is_that_of_the_epochs_own_updates(discrete, tmp_path):
    def count(learner, batch, losses):
        losses["count"] = torch.tensor(float(learner.updates))

    fit(with_hook(plan_for(discrete), count), tmp_path, None)
    assert [row["train/loss/count"] for row in metrics(tmp_path)] == [4.5, 14.5]


def test_further_tables_get_losses_and_a_sample_of_train_stands_in_for_a_missing_eval_split(tmp_path):
    further = {"noise": bandit_log(300, seed=1, noise_only=True)}
    spec = spec_for(bandit_log(600), ["x"], table_sample=100, further_eval_tables=further)
    fit(plan_for(setup_for(spec, tmp_path), "ContextualBandit", epochs=1, updates_per_epoch=60), tmp_path, None)
    [row] = metrics(tmp_path)
    assert "eval/loss" not in row
    assert row["eval_noise/loss"] > 2 * row["train_sample/loss"]


def test_an_actions_name_never_begins_a_cell(tmp_path):
    table = bandit_log(200)
    names = pa.array(['=1+1,"x"\n=2' if name == "left" else "<b>" for name in table["action"].to_pylist()])
    setup = setup_for(spec_for(table.set_column(2, "action", names), ["x"]), tmp_path)
    fit(plan_for(setup, "ContextualBandit", epochs=1), tmp_path, None)
    assert {'action_share/=1+1,"x"\n=2', "action_share/<b>"} < metrics(tmp_path)[0].keys()


def test_continuous_actions_are_logged_by_their_mean_in_the_logs_units(continuous, tmp_path):
    fit(plan_for(continuous, TD3, epochs=1), tmp_path, None)
    schema = continuous.log.schema
    for name, low, high in zip(schema.actions, schema.action_low, schema.action_high, strict=True):
        assert low < metrics(tmp_path)[0][f"action_mean/{name}"] < high


def test_the_monitor_counts_a_child_process():
    script = "held = b'x' * 400 * 2**20; print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        with ResourceMonitor(torch.device("cpu")) as monitor:
            with_child = monitor.read()["memory_mb"]
            child.communicate(b"\n")
            monitor.read()  # the peak since the first reading may still include the child
            assert with_child - monitor.read()["memory_mb"] > 300
