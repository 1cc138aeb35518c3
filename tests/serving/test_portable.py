import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from assay.serving.load import load_policy
from tests.serving.policies import exported, mixed_states


def as_matrix(description, states):
    """Built from `policy.json` alone, as a client in another language would."""

    def column(name):
        if name in description["categories"]:
            known = description["categories"][name]
            return [
                np.nan if not text else known.index(text) if text in known else -1 for text in states.categorical[name]
            ]
        vector, _, index = name.partition("[")
        return states.numeric[vector][:, int(index[:-1])] if index else states.numeric[name]

    return np.array([column(name) for name in description["columns"]], dtype=float).T


@pytest.mark.parametrize(
    ("kind", "options"), [("discrete", {}), ("continuous", {"exploration": 0.1}), ("parametric", {"temperature": 0.5})]
)
def test_onnx_and_torch_export_match_torchscript(tmp_path, monkeypatch, capfd, kind, options):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    seen = mixed_states(kind)
    if kind != "discrete":  # each type of feature adds seconds to the export, and one kind covers them
        seen = replace(seen, numeric={"normal": seen.numeric["normal"]}, categorical={})
    _, paths = exported(tmp_path, seen, kind, formats=("onnx", "torch_export"), **options)
    assert capfd.readouterr() == ("", "")
    scripted = load_policy(paths["default_model"])
    session = onnxruntime.InferenceSession(paths["default_model_onnx"])
    program = torch.export.load(paths["default_model_torch_export"]).module()
    description = json.loads(session.get_modelmeta().custom_metadata_map["policy.json"])
    for rows, offered in [(1, 1), (500, 7)]:
        states = mixed_states(kind, rows, seed=1, offered=offered if kind == "parametric" else 3)
        for values in states.numeric.values():
            values[1:4] = np.array([np.nan, np.inf, -1e30]).reshape(-1, *[1] * (values.ndim - 1))[: rows - 1]
        states.categorical["town"][0] = "unseen"
        expected = scripted.module(*scripted.contract.arguments(states))
        inputs = {"features": torch.tensor(as_matrix(description, states))} | scripted.contract.further_inputs(states)
        from_onnx = session.run(list(expected), {name: tensor.numpy() for name, tensor in inputs.items()})
        from_program = program(*inputs.values())
        for name, values in zip(expected, from_onnx, strict=True):
            np.testing.assert_allclose(values, expected[name], atol=1e-5, rtol=0)
            np.testing.assert_allclose(from_program[name], expected[name], atol=1e-5, rtol=0)
