import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from torch import nn

from assay.core.errors import AssayError, DataError
from assay.data.support import Condition, SupportGap
from assay.nets.layers import ACTIVATIONS
from assay.nets.networks import FullyConnected
from assay.policy.states import States
from assay.serving.export import export
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.load import load_policy
from assay.serving.onnx_export.convert import Untranslatable, check_onnx
from assay.serving.options import ServingOptions
from assay.serving.parity import check_serving
from tests.serving.policies import exported, hard_states, mixed_states, policy_for, problem_for

STATES = mixed_states()
ONNX = ServingOptions(formats=("onnx",))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("policy"), STATES, formats=("onnx",))[1]


def assert_alike(paths, states):
    """The ONNX file is called as a server would call it."""
    onnx.checker.check_model(paths["onnx"], full_check=True)
    session = onnxruntime.InferenceSession(paths["onnx"])
    renamed = json.loads(session.get_modelmeta().custom_metadata_map["renamed_inputs"])
    given = {"allowed": states.allowed, "candidates": states.candidates}
    given |= {renamed.get(name, name): values for name, values in (states.numeric | states.categorical).items()}
    expected = load_policy(paths["default_model"]).outputs(states)
    found = session.run(list(expected), {each.name: given[each.name] for each in session.get_inputs()})
    for name, values in zip(expected, found, strict=True):
        np.testing.assert_allclose(values, expected[name], atol=1e-5, rtol=0, err_msg=name)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("discrete", {}),
        ("discrete", {"temperature": 0.5, "exploration": 0.0}),
        ("continuous", {"exploration": 0.1}),
        ("parametric", {}),
    ],
)
def test_raw_values_by_name_give_the_outputs_of_the_torchscript_file(tmp_path, capfd, kind, options):
    _, paths = exported(tmp_path, mixed_states(kind), kind, formats=("onnx",), **options)
    for rows, offered in [(1, 1), (500, 7)]:
        assert_alike(paths, hard_states(kind, rows, offered))
    assert_alike(paths, mixed_states(kind, rows=0))
    assert capfd.readouterr() == ("", "")


def test_a_feature_may_have_any_name(tmp_path):
    names = ["scores", "input_scores", "allowed", "_0", "prix (€)", "a.b/c:0"]
    numeric = {name: np.random.default_rng(seed).normal(size=len(STATES)) for seed, name in enumerate(names)}
    states = States(numeric, {"probabilities": STATES.categorical["segment"]}, STATES.allowed)
    _, paths = exported(tmp_path, states, formats=("onnx",))

    assert_alike(paths, states)
    inputs = {each.name for each in onnx.load(paths["onnx"]).graph.input}
    assert inputs == {*names[1:], "input_input_scores", "input_allowed", "input_probabilities"}


def test_withheld_actions_are_withheld(tmp_path):
    gap = SupportGap(conditions=[Condition(input=0, threshold=0.0, above=True)], actions=["mail"])
    paths = export({"default_model": policy_for(replace(problem_for(STATES), gaps=[gap]))}, tmp_path, ONNX, STATES)

    assert_alike(paths, hard_states())
    assert (
        0.2 < (load_policy(paths["onnx"]).outputs(STATES)["probabilities"][STATES.allowed[:, 1], 1] == 0).mean() < 0.8
    )


WITHOUT_TORCH = """
import sys
sys.modules["torch"] = sys.modules["onnx"] = None  # importing them now fails
from assay.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def test_assay_predicts_from_it_without_torch(paths, assay, tmp_path):
    columns = {name: list(values) for name, values in (STATES.numeric | STATES.categorical).items()}
    pd.DataFrame(columns).to_parquet(tmp_path / "rows.parquet")
    flags = [tmp_path / "rows.parquet", "--sample", "--seed", "1", "--out"]

    command = [sys.executable, "-c", WITHOUT_TORCH, "predict", paths["onnx"], *flags, tmp_path / "onnx.parquet"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assay("predict", paths["default_model"], *flags, tmp_path / "torch.parquet")

    assert finished.returncode == 0, finished.stderr
    tables = [pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("onnx", "torch")]
    pd.testing.assert_frame_equal(*tables, atol=1e-5, rtol=0)


def test_it_passes_the_serving_check(paths):
    findings = check_serving(paths["onnx"], STATES)
    assert (findings.faults, findings.library) == ([], "ONNX Runtime")


def test_the_file_of_another_policy_is_found_out(paths, tmp_path):
    other = export({"default_model": policy_for(problem_for(STATES), seed=1)}, tmp_path, ONNX, STATES)
    with pytest.raises(Untranslatable, match="`scores` differs"):
        check_onnx(other["onnx"], paths["default_model"], load_policy(paths["onnx"]).contract, STATES)


def test_a_damaged_file_and_one_that_takes_a_matrix_are_refused(paths, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(paths["onnx"].read_bytes()[:2000])
    model = onnx.load(paths["onnx"])
    model.graph.input.append(onnx.helper.make_tensor_value_info("features", onnx.TensorProto.DOUBLE, ["rows", 3]))
    onnx.save(model, tmp_path / "matrix.onnx")

    with pytest.raises(DataError, match="damaged"):
        load_policy(tmp_path / "cut.onnx")
    with pytest.raises(DataError, match="one for each feature"):
        load_policy(tmp_path / "matrix.onnx").outputs(STATES)


class Scorer(nn.Module):
    """From one input and another, [B, 2], to [B, 3]."""

    def __init__(self):
        super().__init__()
        self.linear, self.wide = nn.Linear(2, 3), nn.Linear(2, 6)


class Trees(Scorer):
    def __init__(self):
        super().__init__()
        self.feature, self.threshold = nn.Buffer(torch.randint(2, (5, 7))), nn.Buffer(torch.randn(5, 7))
        self.leaves, self.price = nn.Buffer(torch.randn(5, 15, 3)), nn.Buffer(torch.tensor([0.0, 0.3, 0.6]))

    def forward(self, state):
        tree, node = torch.arange(5), torch.zeros(state.size(0), 5, dtype=torch.long)
        for _ in range(3):
            node = 2 * node + 1 + (state.gather(1, self.feature[tree, node]) > self.threshold[tree, node])
        return self.leaves[tree, node].sum(1) - self.price


class Ranks(Scorer):
    def forward(self, state):
        scores = self.linear(state)
        best, places = scores.topk(2)
        ranked = torch.zeros_like(scores).scatter_add(1, places, best.cumsum(1))
        order = scores.argsort(dim=1, descending=True)
        ranked = ranked + nn.functional.pad((places - 1).T % 2, (0, 0, 1, 0), value=2.0).T
        return ranked + order + nn.functional.one_hot(scores.max(1)[1], 3) + scores.sort(1)[0].log_softmax(1)


class InPlace(Scorer):
    def forward(self, state):
        scores = self.linear(state)
        earlier = scores[:, 1:]
        scores[:, -1] = scores[:, 0] * 2
        scores.t()[:1].relu_()
        scores.view(-1).add_(torch.ones(scores.numel()))
        scores *= torch.tensor([1.0, 2.0, 3.0])
        return scores + earlier.mean(1, keepdim=True) * (len(state) / state.shape[0])


class Uncommon(Scorer):
    """Assay has no translation of its own for `chunk`."""

    def forward(self, state):
        values, gates = self.wide(state).chunk(2, 1)
        return values * gates.sigmoid()


class Branching(Scorer):
    def forward(self, state):
        return self.linear(state) if bool(state.sum() > 0) else -self.linear(state)


class RowByRow(Scorer):
    def forward(self, state):
        return torch.stack([self.linear(state[row]) for row in range(state.size(0))])


def every_activation():
    builder = FullyConnected(sizes=(4,) * len(ACTIVATIONS), activations=tuple(ACTIVATIONS), use_layer_norm=True)
    return builder.build_per_action(problem_for(two_numbers()).normalization["state"].shape, 3)


def two_numbers(states=STATES):
    return States({"taste": states.numeric["taste"]}, {}, states.allowed)


def with_network(build, folder):
    torch.manual_seed(0)
    policy = discrete_policy(build(), problem_for(two_numbers()), ONNX)
    return export({"default_model": policy}, folder, ONNX, two_numbers())


@pytest.mark.parametrize("build", [every_activation, Trees, Ranks, InPlace, Uncommon])
def test_a_plug_ins_network_is_translated(tmp_path, build):
    paths = with_network(build, tmp_path)

    assert_alike(paths, two_numbers(hard_states()))
    assert bool(onnx.load(paths["onnx"]).functions) == (build is Uncommon), "torch's exporter takes seconds"
    assert str(Path(torch.__file__).parent).encode() not in paths["onnx"].read_bytes()


@pytest.mark.parametrize(("build", "cause"), [(Branching, "Python value from a tensor"), (RowByRow, "loop over")])
def test_a_network_without_a_fixed_graph_is_refused_with_the_cause(tmp_path, build, cause):
    with pytest.raises(AssayError, match=rf"{cause}.*serving_options.formats"):
        with_network(build, tmp_path)
    assert not list(tmp_path.glob("*.onnx"))
