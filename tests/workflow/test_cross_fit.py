import json
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import yaml

from assay import ConfigError, identify_and_train_network, load_policy, run_validator
from assay.commands.evaluate import GivenPolicy, evaluate
from assay.validators import Check, Validator
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from tests.logs import bandit_log, spec_for, two_step_log
from tests.workflow.recurring.jobs import ROWS_A_DAY, DailyJob

ROWS = 900
NOISE = [f"noise_{number}" for number in range(60)]
LINEAR = {
    "ContextualBandit": {"trainer_param": {"method": "LinUCB"}, "eval_parameters": {"calc_cpe_in_training": False}}
}


def noise_log():
    """No policy is better, and a linear one can learn many of its own rows by heart."""
    columns = dict(zip(NOISE, np.random.default_rng(0).integers(2, size=(len(NOISE), ROWS)), strict=True))
    return pa.table(bandit_log(ROWS, noise_only=True).to_pydict() | columns | {"unit_id": np.arange(ROWS)})


def keys(table):
    return {"input_table_spec": spec_for(table, NOISE, cross_fit={"folds": 3}), "model": LINEAR}


def mean_weighted_reward(rows, probabilities):
    """Of a table's rows or of `Episodes`, from the chances [N, 2] of `left` and `right`."""
    return np.mean(probabilities[np.arange(len(rows)), rows.action] / 0.5 * rows.reward)


@dataclass(frozen=True, kw_only=True)
class ByHand(Validator):
    def do_validate(self, output, context):
        value = mean_weighted_reward(context.episodes, context.policy(context.episodes.states).probabilities)
        return Check(self.tag, True, str(value))


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return identify_and_train_network(**keys(noise_log()), validator=ByHand(), out=tmp_path_factory.mktemp("run"))


def test_every_row_is_judged_once_by_the_member_that_never_saw_it(output):
    log = noise_log().to_pandas().assign(action=lambda rows: (rows.action == "right") * 1)
    written = pq.read_table(output.run_folder / "predictions/test.parquet").to_pandas().sort_values("unit_id")
    chances = ["probability_left", "probability_right"]
    out_of_fold = mean_weighted_reward(log, written[chances].to_numpy())
    in_sample = mean_weighted_reward(log, load_policy(output.policy_path)(log[NOISE])[chances].to_numpy())

    assert (output.evaluation.rows, written.unit_id.tolist()) == (ROWS, list(range(ROWS)))
    assert output.evaluation.estimates["ips"].value == pytest.approx(out_of_fold)
    assert float(output.validation_result.checks[-1].reason) == pytest.approx(out_of_fold)
    assert in_sample > out_of_fold + 0.05
    assert not output.validation_result.should_publish
    assert [fold.episodes for fold in output.cross_validation.folds] == np.bincount(written.fold).tolist()


def test_the_interval_allows_for_the_rows_that_folds_share(output):
    margins, lift = output.evaluation.lift_margins, output.evaluation.lift

    assert 0.5 < (margins["fold_overlap"].below / margins["sampling"].below) ** 2 < 1
    assert lift.value - lift.lower > 1.25 * margins["sampling"].below


def test_nothing_in_a_fold_moves_its_own_policy(output, tmp_path):
    log = noise_log().to_pandas()
    before = pq.read_table(output.run_folder / "predictions/test.parquet").to_pandas()
    log.loc[before.unit_id[before.fold == 1], ["reward", NOISE[0]]] = [5.0, 7]
    changed = identify_and_train_network(**keys(log), validator="NoValidation", out=tmp_path)

    def learned(run, fold):
        folder = run.run_folder / f"folds/outer{fold}_inner0"
        weights = torch.load(folder / "training/best.pt")["weights"]
        features = json.loads((folder / "setup.json").read_text())["normalization_data_map"]
        return features, [tensor.tolist() for tensor in weights.values()]

    assert [learned(output, fold) == learned(changed, fold) for fold in range(3)] == [False, True, False]


def test_a_copy_of_the_file_is_judged_out_of_fold_wherever_it_lies(output, tmp_path):
    copy = shutil.copyfile(output.policy_path, tmp_path / "copy.torchscript")
    judged = evaluate(make_run_config(keys(noise_log())), GivenPolicy.from_file(copy)).evaluation
    again = run_validator(None, replace(output, validation_result=None)).evaluation

    assert judged.lift == again.lift == output.evaluation.lift


@pytest.mark.parametrize(
    ("table", "features", "more", "message"),
    [
        (two_step_log(20), ["stage"], {"model": "DiscreteDQN"}, "for single decisions"),
        (bandit_log(50).set_column(2, "action", pa.array(np.arange(50) / 7)), ["x"], {"model": "TD3"}, "continuous"),
    ],
)
def test_episodes_and_continuous_actions_are_refused(table, features, more, message, tmp_path):
    config = make_run_config({"input_table_spec": spec_for(table, features, cross_fit={}), **more})
    with pytest.raises(ConfigError, match=message):
        prepare_setup(config, tmp_path)


def test_a_job_moves_to_cross_fit_and_then_warm_starts_from_fold_to_fold(tmp_path, assay):
    job = DailyJob.create(tmp_path)
    settings = ["input_table_spec.cross_fit={folds: 2}", "recurring.warm_start=true"]
    for day in (1, 2, 3):
        job.log(day)
    assert job.tick(1, "serving_options.exploration=0.9")["version"] == 1

    assert job.tick(2, *settings, "serving_options.exploration=0.4")["version"] == 2
    compared = int(job.checks(2)["BeatsLive"]["reason"].split("Only the ")[1].split()[0])
    assert compared == pytest.approx(0.15 * ROWS_A_DAY, rel=0.15)
    first = ["--policy", job.registry.policy_path(1), "--set", settings[0], "--json"]
    assert assay("evaluate", job.config, *first).json["evaluation"]["rows"] == pytest.approx(0.45 * ROWS_A_DAY, rel=0.1)
    refused = assay("check", job.config, "--set", f"warmstart_path={job.registry.version(2).folder}")
    assert refused.status == 2 and "split by cross_fit" in refused.err

    assert job.tick(3, *settings)["version"] == 3
    assert job.checks(3)["BeatsLive"]["figures"]["lift"]["value"] == pytest.approx(0.35 * 0.4, abs=0.04)
    assert "onnx" in job.registry.version(3).modules
    for fold in ("folds/outer0_inner0", "folds/outer1_inner0"):
        started_from = yaml.safe_load((job.run_folder(3) / fold / "config.yaml").read_text())["warmstart_path"]
        assert started_from == str(job.registry.version(2).folder / fold)
