"""A table that can be read two ways is refused, and the refusal's advice leads to the right policy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from assay import load_policy


def test_thousands_that_look_like_decimals_win_once_the_mark_is_stated(assay, project, tmp_path):
    rng = np.random.default_rng(0)
    takes_second = rng.random(1500) < 0.5
    earned = np.where(takes_second, rng.integers(900, 1900, 1500), rng.integers(500, 900, 1500))
    log = {"x": rng.integers(50, size=1500), "action": np.where(takes_second, "second", "first")}
    log |= {"action_probability": "0,5", "reward": [f"{amount:,}".replace(",", ".") for amount in earned]}
    pd.DataFrame(log).drop(columns="action_probability").to_csv(tmp_path / "log.csv", sep=";", index=False)
    config = project(spec={"table_name": "log.csv", "columns": {"state_features": ["x"]}})
    run = ("run", config, "--out", tmp_path / "run", "--json")

    refused = assay(*run)
    assert (refused.status, "'reward'" in refused.err, "decimal_mark" in refused.err) == (2, True, True)

    pd.DataFrame(log).to_csv(tmp_path / "log.csv", sep=";", index=False)
    assert assay(*run, "--set=input_table_spec.file_options.decimal_mark=','").status == 0
    decisions = load_policy(tmp_path / "run/default_model.torchscript")({"x": np.arange(50)})
    assert set(decisions["action"]) == {"second"}


def step(trust, helps):
    """The reward, and the next trust. Pushing earns more now, and costs trust."""
    return trust + 2.5 * ~helps, np.clip(trust + np.where(helps, 1, -1), 0, 3)


def true_value(chance_of_help, gamma=0.9):
    trust, moves, rewards = np.arange(4), np.zeros((4, 4)), np.zeros(4)
    for helps, chance in ((True, chance_of_help), (False, 1 - chance_of_help)):
        reward, following = step(trust, np.full(4, helps))
        rewards += chance * reward
        moves[trust, following] += chance
    return np.linalg.solve(np.eye(4) - gamma * moves, rewards).mean()


def test_endless_episodes_teach_patience_once_they_are_said_to_be_cut_off(assay, project, tmp_path):
    rng = np.random.default_rng(0)
    trust, steps = rng.integers(4, size=2000), []
    for number in range(3):
        helps = rng.random(2000) < 0.7
        reward, following = step(trust, helps)
        columns = {"mdp_id": np.arange(2000), "sequence_number": np.full(2000, number), "trust": trust}
        columns |= {"action": np.where(helps, "help", "push"), "action_probability": np.where(helps, 0.7, 0.3)}
        steps.append(pa.table(columns | {"reward": reward}))
        trust = following
    training = {"model": "DiscreteDQN", "num_epochs": 4, "trainer_options": {"updates_per_epoch": 200}}
    config = project(pa.concat_tables(steps), {"columns": {"state_features": ["trust"]}}, **training)
    run = ("run", config, "--out", tmp_path / "run", "--json")

    refused = assay(*run)
    assert (refused.status, "episode_end" in refused.err) == (2, True)

    assert assay(*run, "--set=input_table_spec.episode_end=cutoff").status == 0
    served = load_policy(tmp_path / "run/default_model.torchscript")({"trust": np.arange(4)})
    assert true_value(np.full(4, 0.7)) == pytest.approx(29, abs=1)
    assert true_value(served["probability_help"].to_numpy()) == pytest.approx(34, abs=1.5)


def test_joined_exports_give_all_their_rows_once_each_is_a_file(assay, project, tmp_path):
    exports = ["x,action,reward\n" + "1,a,1\n2,b,0\n" * 300, "x,more,action,reward\n" + "3,z,a,0\n4,z,b,1\n" * 150]
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/1.csv").write_text("".join(exports))
    config = project(spec={"table_name": "logs", "columns": {"state_features": ["x"]}})

    refused = assay("check", config)
    assert (refused.status, "Line 602" in refused.err) == (2, True)

    for number, text in enumerate(exports, 1):
        (tmp_path / f"logs/{number}.csv").write_text(text)
    assert assay("check", config, "--json").json["rows"] == 900
