import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from assay.serving.load import load_policy
from tests.serving.policies import exported, hard_states, mixed_states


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
def test_it_takes_one_matrix_and_matches_torchscript(tmp_path, capfd, kind, options):
    seen = mixed_states(kind)
    if kind != "discrete":  # each type of feature slows the export, and one kind covers them
        seen = replace(seen, numeric={"normal": seen.numeric["normal"]}, categorical={})
    _, paths = exported(tmp_path, seen, kind, formats=("torch_export",), **options)
    assert capfd.readouterr() == ("", "")
    scripted, files = load_policy(paths["default_model"]), {"policy.json": ""}
    program = torch.export.load(paths["default_model_torch_export"], extra_files=files).module()
    for rows, offered in [(1, 1), (500, 7)]:
        states = hard_states(kind, rows, offered)
        matrix, further = as_matrix(json.loads(files["policy.json"]), states), scripted.contract.further_inputs(states)
        found = program(*map(torch.tensor, (matrix, *further.values())))
        for name, values in scripted.outputs(states).items():
            np.testing.assert_allclose(found[name], values, atol=1e-5, rtol=0)
