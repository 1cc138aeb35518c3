import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import Tensor

from assay.core.errors import DataError
from assay.serving import jit, parity
from assay.serving.load import check_fits_log, load_policy
from assay.serving.runtimes.torchscript import as_arguments
from tests.serving.policies import ACTIONS, exported, mixed_states, problem_for

STATES = mixed_states()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("policy"), STATES)[1]["default_model"]


class Greedy(torch.nn.Module):
    """A policy from elsewhere, which can be told to disregard the mask."""

    def __init__(self, obeys):
        super().__init__()
        self.obeys = obeys

    def forward(self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], allowed: Tensor | None = None):
        scores = torch.ones(len(numeric["flag"]), 1) * torch.tensor([2.0, 1.0])
        counted = scores * allowed if allowed is not None and self.obeys else scores
        return {"scores": scores, "probabilities": torch.nn.functional.one_hot(counted.argmax(1), 2).double()}


def foreign(folder, obeys=True, policy=Greedy, **keys):
    described = {"format_version": 1, "kind": "discrete", "numeric": ["flag"], "categorical": []}
    text = json.dumps(described | {"actions": ["push", "hold"]} | keys)
    jit.script(policy(obeys)).save(folder / "foreign.torchscript", _extra_files={"policy.json": text})
    return folder / "foreign.torchscript"


SERVER = """
import json, sys
sys.modules["assay"] = None  # importing it now fails
import torch
from torch.jit._serialization import load
files = {"policy.json": ""}
policy = load(sys.argv[1], _extra_files=files)
row = json.load(sys.stdin)
about = json.loads(files["policy.json"])
numeric = {name: torch.tensor([row[name]], dtype=torch.float64) for name in about["numeric"]}
out = policy(numeric, {name: [row[name]] for name in about["categorical"]}, None)
print(json.dumps(dict(zip(about["actions"], out["scores"][0].tolist()))))
"""


def test_a_file_serves_raw_rows_in_a_process_that_has_torch_and_not_assay(path, tmp_path):
    row = {name: values[0].tolist() for name, values in STATES.numeric.items()}
    row |= {"spend": np.nan, "segment": "créateur", "town": "unseen"}
    command = [sys.executable, "-c", SERVER, path]
    served = subprocess.run(command, input=json.dumps(row), capture_output=True, text=True, cwd=tmp_path, check=True)
    own = load_policy(path)(row).iloc[0]
    assert json.loads(served.stdout) == pytest.approx({name: own[f"score_{name}"] for name in ACTIONS["discrete"]})


def test_a_file_that_is_not_the_trained_model_or_breaks_the_mask_is_found_out(path, tmp_path):
    shutil.copy(path.with_name(parity.PARITY_FILE), tmp_path)
    impostor = foreign(tmp_path, obeys=False, actions=["a", "b"]).rename(tmp_path / path.name)
    faults = " ".join(parity.check_serving(impostor, STATES).faults)
    assert "a forbidden action has a probability above 0" in faults
    assert "not the trained model" in faults


@torch.library.custom_op("plug_in::doubled", mutates_args=())
def doubled(values: Tensor) -> Tensor:
    return 2 * values


class Leaning(Greedy):
    def forward(self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], allowed: Tensor | None = None):
        scores = torch.ops.plug_in.doubled(torch.ones(len(numeric["flag"]), 2).double())
        chances = scores if allowed is None else scores * allowed
        return {"scores": scores, "probabilities": chances / chances.sum(1, keepdim=True)}


def test_a_file_that_works_only_beside_a_plug_ins_operator_is_found_out(tmp_path):
    leaning = foreign(tmp_path, policy=Leaning)
    assert load_policy(leaning).for_log(problem_for(STATES).schema)(STATES).probabilities.any()

    [fault] = parity.check_serving(leaning, STATES).faults

    assert "can't be served with torch alone" in fault
    assert "plug_in" in fault


def test_an_exported_file_is_checked_without_a_second_process(path, monkeypatch):
    monkeypatch.setattr(sys, "executable", None)
    findings = parity.check_serving(path, STATES)
    assert (findings.faults, findings.compared) == ([], True)


def test_exploration_is_spread_over_the_allowed_actions_alone(path):
    outputs = load_policy(path).outputs(STATES)
    probabilities, allowed = outputs["probabilities"], STATES.allowed
    best = np.where(allowed, outputs["scores"], -np.inf).argmax(1)
    np.testing.assert_allclose(probabilities, 0.95 * np.eye(3)[best] + 0.05 * allowed / allowed.sum(1, keepdims=True))
    assert (probabilities[~allowed] == 0).all()


def test_a_temperature_gives_a_softmax_of_the_allowed_scores(tmp_path):
    _, paths = exported(tmp_path, STATES, temperature=0.5, exploration=0.0)
    outputs = load_policy(paths["default_model"]).outputs(STATES)
    due = softmax(np.where(STATES.allowed, outputs["scores"] / 0.5, -np.inf), 1)
    np.testing.assert_allclose(outputs["probabilities"], due)


def test_features_are_bound_by_name(path):
    module = jit.load(path)
    numeric, categorical, _ = as_arguments(load_policy(path).contract.inputs(STATES))
    backward = dict(reversed(numeric.items())) | {"extra": torch.zeros(1)}, dict(reversed(categorical.items()))
    torch.testing.assert_close(module(*backward), module(numeric, categorical, None), rtol=0, atol=0)
    assert module({name: values.float() for name, values in numeric.items()}, categorical)["scores"].isfinite().all()
    for name in ("spend", "taste", "town"):
        lacking = [{key: values for key, values in group.items() if key != name} for group in (numeric, categorical)]
        with pytest.raises((torch.jit.Error, RuntimeError), match=f"(KeyError: |needs the feature '){name}"):
            module(*lacking)


def test_a_column_of_the_wrong_shape_is_refused(path):
    module = jit.load(path)
    numeric, categorical, _ = as_arguments(load_policy(path).contract.inputs(STATES))
    columns = {name: values.unsqueeze(1) if values.dim() == 1 else values for name, values in numeric.items()}
    with pytest.raises(torch.jit.Error, match=r"of shape \[B\]"):
        module(columns, categorical)


def test_continuous_actions_come_in_the_logged_range_with_their_spread(tmp_path):
    states = mixed_states("continuous")
    _, paths = exported(tmp_path, states, "continuous", exploration=0.1)
    outputs = load_policy(paths["default_model"]).outputs(states)
    assert ((outputs["action"] >= [0, 6]) & (outputs["action"] <= [2, 14])).all()
    assert set(outputs["spread"]) == {0.2}


def test_a_candidates_score_does_not_depend_on_the_others(tmp_path):
    states = mixed_states("parametric")
    policy = load_policy(exported(tmp_path, states, "parametric")[1]["default_model"])
    fewer = replace(states, allowed=states.allowed[:, [2, 0]], candidates=states.candidates[:, [2, 0]])
    np.testing.assert_allclose(policy.outputs(fewer)["scores"], policy.outputs(states)["scores"][:, [2, 0]], atol=1e-5)


def test_a_policy_from_elsewhere_meets_a_logs_actions_by_name(tmp_path):
    probabilities = load_policy(foreign(tmp_path)).for_log(problem_for(STATES).schema)(STATES).probabilities
    np.testing.assert_array_equal(probabilities, np.eye(3)[np.where(STATES.allowed[:, 2], 2, 0)])


def test_an_action_that_is_a_whole_number_has_one_name(tmp_path):
    assert load_policy(foreign(tmp_path, actions=["0.0", 1])).description.actions == ["0", "1"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"format_version": 99}, "Upgrade Assay"),
        ({"kind": "other"}, "needs `kind`"),
        ({"actions": ["a", "a"]}, "each action once"),
        ({"actions": ["a", "b"]}, "matched by name"),
        ({"numeric": ["segment"]}, "'segment' as numbers"),
    ],
)
def test_an_unfit_file_is_refused_with_the_cause(tmp_path, keys, cause):
    path, schema = foreign(tmp_path, **keys), problem_for(STATES).schema
    with pytest.raises(DataError, match=cause):
        load_policy(path).for_log(schema)
    with pytest.raises(DataError, match=cause):
        check_fits_log(path, schema)


def test_a_damaged_file_is_refused(path, tmp_path):
    (tmp_path / "cut.torchscript").write_bytes(path.read_bytes()[:2000])
    with pytest.raises(DataError, match="damaged"):
        load_policy(tmp_path / "cut.torchscript")


def test_a_runs_folder_given_as_the_policy_points_to_its_file(path):
    with pytest.raises(ValueError, match=rf"is a folder.*{path.name}"):
        load_policy(path.parent)
