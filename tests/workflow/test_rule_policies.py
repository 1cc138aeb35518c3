"""A tree and a user's rule, from the table to the registry."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from assay import ConfigError, identify_and_train_network, load_policy

ROWS = 1200


def log():
    rng = np.random.default_rng(0)
    days, tier = rng.integers(100, size=ROWS), rng.choice(["new", "<b>old</b>"], ROWS)
    action = rng.choice(["none", "offer"], ROWS)
    reward = (action == "offer") * np.where((days > 50) & (tier != "new"), 1, -0.5) + rng.normal(0, 0.2, ROWS)
    return pa.table({"days since": days, "tier": tier, "action": action, "reward": reward, "id": np.arange(ROWS)})


def run(method, folder, **more):
    columns = {"state_features": ["days since", "tier"], "decision_id": "id"}
    spec = {"table_name": log(), "columns": columns, "traffic_split": "uniform", "cross_fit": {"folds": 2}}
    model = {"ContextualBandit": {"trainer_param": {"method": method}}}
    return identify_and_train_network(input_table_spec=spec, model=model, out=folder / "run", **more)


def by_sql(path, rows):
    with duckdb.connect() as connection:
        connection.register("rows", rows)
        return [action for (action,) in connection.execute(f"SELECT {Path(path).read_text()} FROM rows").fetchall()]


def test_one_tree_ships_from_cross_fit_with_the_verdict_of_its_own_fold_and_its_sql(tmp_path):
    output = run(
        "PolicyTree", tmp_path, publisher={"FileSystemPublisher": {"path": tmp_path / "registry", "name": "x"}}
    )
    [solution], live = output.training_report.solutions, tmp_path / "registry/x/live"
    served = load_policy(live / "default_model.torchscript")(log().to_pandas()).action.tolist()
    report = (output.run_folder / "report.html").read_text()

    assert solution.rows + output.evaluation.rows == ROWS and len(output.cross_validation.folds) == 2
    assert sorted(leaf.action for leaf in solution.tree.leaves()) == ["none", "none", "offer"]
    assert by_sql(live / Path(output.output_paths["sql"]).name, log()) == served
    assert "One tree ships" in report and "days since &gt; 5" in report and "<b>old" not in report


def test_a_rule_is_judged_on_every_row_and_knows_a_text_that_the_log_lacks(tmp_path):
    rule = """CASE WHEN "days since" > 50 AND tier NOT IN ('new', 'staff') THEN 'offer' ELSE 'none' END"""
    output = run({"SqlRule": {"rule": rule}}, tmp_path)
    rows = pa.table({"days since": [60, 60, 60, 60, 9], "tier": ["staff", "unseen", "new", None, "unseen"]})
    served = load_policy(output.policy_path)(rows.to_pandas(), insist=True).action.tolist()

    assert output.validation_result.should_publish and output.evaluation.rows == ROWS
    assert served == by_sql(output.output_paths["sql"], rows) == ["none", "offer", "none", "none", "none"]
    assert "'staff'" in output.training_report.warnings[0]
    with pytest.raises(ConfigError, match="'New' and 'new'"):
        run({"SqlRule": {"rule": rule.replace("new", "New")}}, tmp_path / "misspelt")


@pytest.mark.parametrize("setting", [{"num_epochs": 20}, {"reader_options": {"minibatch_size": 64}}])
def test_a_tree_refuses_a_networks_settings(tmp_path, setting):
    with pytest.raises(ConfigError, match=f"can't use {next(iter(setting))}"):
        run("PolicyTree", tmp_path, **setting)
