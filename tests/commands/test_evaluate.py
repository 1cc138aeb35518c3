"""`assay evaluate`, on files that Assay didn't write, constant actions and rules."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from assay import RLTrainingOutput
from assay.commands.evaluate import GivenPolicy, evaluate
from assay.serving import jit
from assay.validators import Check, Validator
from assay.workflow.config import load_run_config
from tests.logs import bandit_log

BEST_RULE = "CASE WHEN x > 0 THEN 'right' ELSE 'left' END"


class ByHand(torch.nn.Module):
    """Takes its first action with the chance sigmoid(slope * x), and its second otherwise."""

    def __init__(self, slope: float, actions: int):
        super().__init__()
        self.weight = torch.tensor([slope, 0.0] + [0.0] * (actions - 2))
        self.bias = torch.tensor([0.0, 0.0] + [-1e9] * (actions - 2))

    def forward(
        self, numeric: dict[str, torch.Tensor], categorical: dict[str, list[str]], allowed: torch.Tensor | None = None
    ) -> dict[str, torch.Tensor]:
        scores = numeric["x"].nan_to_num()[:, None] * self.weight + self.bias
        masked = scores if allowed is None else scores.masked_fill(~allowed, -1e30)
        return {"scores": scores, "probabilities": masked.softmax(1)}


@pytest.fixture
def policy_file(tmp_path):
    def write(actions, slope=1000.0, **more):
        path = tmp_path / "by hand.pt"
        description = {"format_version": 1, "kind": "discrete", "numeric": ["x"], "categorical": [], "actions": actions}
        module = jit.script(ByHand(slope, len(actions)))
        module.save(path, _extra_files={"policy.json": json.dumps(description | more)})
        return path

    return write


def log_of(**columns):
    return pa.table({"colour": ["red"] * len(columns["x"]), **columns})


def primary(finished):
    evaluation = finished.json["evaluation"]
    return evaluation["estimates"][evaluation["primary"]]


def test_a_foreign_file_is_matched_by_action_name_and_judged_as_the_same_rule_is(assay, project, policy_file):
    config = project(bandit_log(1000), {"staging_path": "staging"}, validator=["ServingCheck", "PolicyImprovement"])
    file = assay("evaluate", config, "--policy", policy_file(["right", "left"]), "--json")
    rule = assay("evaluate", config, "--rule", BEST_RULE, "--json")
    assert (file.status, rule.status) == (0, 0)
    assert primary(file)["lower"] < 0.9 < primary(file)["upper"]
    assert primary(file)["value"] == pytest.approx(primary(rule)["value"], abs=0.01)
    assert 100 < file.json["evaluation"]["rows"] < 200
    assert file.json["evaluation"]["best_constant_action"]["estimate"]["value"] == pytest.approx(0.5, abs=0.15)
    assert sorted(path.name for path in config.parent.rglob("*")) == [
        "by hand.pt",
        "job.json",
        "log.parquet",
        "staging",
    ]


def test_a_users_validator_reads_the_policys_output_and_none_of_a_runs(project, policy_file):
    seen = []

    @dataclass(frozen=True, kw_only=True)
    class Watching(Validator):
        def do_validate(self, output, context):
            seen.append((output, context))
            return Check(self.tag, True, "Seen.")

    config, path = (
        replace(load_run_config(project(bandit_log(300))), validator=(Watching(),)),
        policy_file(["left", "right"]),
    )
    judgement = evaluate(config, GivenPolicy.from_file(path))

    [(output, context)] = seen
    assert judgement.validation_result.should_publish
    assert (output.evaluation, output.audit) == (judgement.evaluation, judgement.audit)
    assert output.output_paths == {"default_model": str(path)} and output.policy_path == context.policy_path == path
    assert output.setup_data is context.setup and output.training_report is None
    assert not isinstance(output, RLTrainingOutput)


def test_a_constant_action_that_is_no_better_is_refused_in_plain_words(assay, project):
    finished = assay("evaluate", project(bandit_log(300)), "--action", "left", "--split", "all")
    assert finished.status == 3
    assert "300 decisions" in finished.out and "Verdict: refused" in finished.out


def test_a_runs_own_file_gets_the_runs_estimates_and_is_not_judged_on_all_rows(assay, project, tmp_path):
    config = project(bandit_log(300))
    run = assay("run", config, "--out", tmp_path / "run", "--json")
    arguments = ("evaluate", config, "--policy", tmp_path / "run/default_model.torchscript", "--json")
    assert assay(*arguments).json["evaluation"] == run.json["evaluation"]
    refused = assay(*arguments, "--split", "all")
    assert refused.status == 2 and "--split test" in refused.err
    project(pa.concat_tables([bandit_log(300), bandit_log(100, seed=1)]))
    refused = assay(*arguments, "--split", "all")
    assert refused.status == 2 and "of this log's rows" in refused.err
    project(bandit_log(100, seed=1))
    assert assay(*arguments, "--split", "all").json["evaluation"]["rows"] == 100


def test_four_rows_give_the_textbook_figures_and_cannot_tell(assay, project, policy_file):
    log = log_of(x=[1.0, -1, 0, 0], action=["a"] * 4, action_probability=[0.5, 0.5, 0.25, 0.25], reward=[1, 0, 1, 0])
    finished = assay("evaluate", project(log), "--policy", policy_file(["a", "b"]), "--split", "all", "--json")
    evaluation, [_, check] = finished.json["evaluation"], finished.json["validation_result"]["checks"]
    assert [evaluation["estimates"][name]["value"] for name in ("ips", "snips")] == pytest.approx([1, 2 / 3])
    assert (evaluation["effective_sample_size"], evaluation["logged"]["value"]) == pytest.approx((3, 0.5))
    assert finished.status == 3 and "cannot tell" in check["reason"]


def test_equal_rewards_show_no_lift_however_the_propensities_vary(assay, project):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.01, 0.99, 500)
    took = rng.random(500) < chance
    propensity = np.where(took, chance, 1 - chance)
    log = log_of(x=chance, action=np.where(took, "a", "b"), action_probability=propensity, reward=np.ones(500))
    assert assay("evaluate", project(log), "--action", "a", "--split", "all").status == 3


def test_one_row_with_a_tiny_propensity_cannot_buy_a_pass(assay, project):
    log = bandit_log(1000, noise_only=True).to_pandas()
    log.loc[0, ["action", "action_probability", "reward"]] = ["left", 1e-6, 1.0]
    finished = assay("evaluate", project(pa.table(log)), "--action", "left", "--split", "all", "--json")
    assert finished.status == 3 and "impossible" in finished.json["evaluation"]["estimates"]["ips"]["flags"]
    assert finished.json["evaluation"]["effective_sample_size"] < 1.1 and 0 <= primary(finished)["value"] <= 1


def test_a_logger_that_never_explored_cannot_vouch_for_an_action_it_never_took(assay, project, policy_file):
    x = np.random.default_rng(0).normal(size=500)
    log = log_of(x=x, action=["a"] * 500, action_probability=np.ones(500), reward=(x < 0) * 1.0)
    finished = assay("evaluate", project(log), "--policy", policy_file(["b", "c", "a"]), "--split", "all")
    assert finished.status == 3 and "no overlap" in finished.out.lower()
    assert "knows 'b', 'c', which the logger never chose" in finished.out


def test_a_log_without_propensities_is_refused_until_the_config_accepts_the_assumption(assay, project):
    arguments = ("evaluate", project(bandit_log(300).drop_columns("action_probability")), "--rule", BEST_RULE)
    arguments += ("--split", "all")
    refused = assay(*arguments)
    assert refused.status == 3 and "require_propensities: false" in refused.out
    assert assay(*arguments, "--set", "validator={PolicyImprovement: {require_propensities: false}}").status == 0


def test_a_hidden_confounder_fools_the_estimate_without_propensities_but_never_the_default_verdict(assay, project):
    rng = np.random.default_rng(0)
    keen = rng.random(400) < 0.5  # the logger sees it, and no column holds it
    chance = np.where(keen, 0.8, 0.2)
    called = rng.random(400) < chance
    log = log_of(x=rng.normal(size=400), action=np.where(called, "call", "wait"), reward=keen - 0.1 * called)

    def lift(table):
        finished = assay("evaluate", project(table), "--action", "call", "--split", "all", "--json")
        assert finished.status == 3
        return finished.json["evaluation"]["lift"]

    assert lift(log)["lower"] > 0
    honest = lift(log.append_column("action_probability", [np.where(called, chance, 1 - chance)]))
    assert honest["lower"] < -0.05 < honest["upper"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "exactly one of"),
        (["--action", "left", "--rule", "'left'"], "exactly one of"),
        (["--policy", "absent.torchscript"], "no policy file at absent.torchscript"),
        (["--action", "lfet"], "Did you mean 'left'?"),
        (["--rule", "left_"], "single quotes"),
        (
            ["--action", "left", "--split", "all", "--set", "validator=BeatsLive"],
            "BeatsLive compares with the live version",
        ),
        (["--action", "left", "--set", "input_table_spec.table_sample=100"], "Use --split all"),
        (["--action", "left", "--set", "validator={SegmentCheck: {columns: color}}"], "Did you mean 'colour'?"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(assay, project, arguments, cause):
    finished = assay("evaluate", project(bandit_log(100)), *arguments)
    assert finished.status == 2 and cause in finished.err


@pytest.mark.parametrize(
    ("description", "cause"),
    [({"actions": ["up", "down"]}, "matched by name"), ({"actions": ["left", "right"], "numeric": ["y"]}, "'y'")],
)
def test_a_file_for_another_log_exits_2(assay, project, policy_file, description, cause):
    finished = assay("evaluate", project(bandit_log(100)), "--policy", policy_file(**description))
    assert finished.status == 2 and cause in finished.err


def test_a_files_action_7_point_0_is_the_logs_7(policy_file):
    assert GivenPolicy.from_file(policy_file(["7.0", 8.0, "7.5"])).actions == ("7", "8", "7.5")


def test_a_refusal_leaves_nothing_in_the_staging_path(assay, project, policy_file, tmp_path):
    config = project(bandit_log(50), {"staging_path": "staging"})
    assert "no overlap" in assay("evaluate", config, "--policy", policy_file(["up", "down"])).err
    assert not any((tmp_path / "staging").iterdir())
