from dataclasses import replace

import numpy as np
import pytest
import torch

from assay.data.splits import SplitRule
from assay.serving.export import export
from assay.serving.kinds.mixture import mixed, mixture_of
from assay.serving.load import load_policy
from assay.serving.options import ServingOptions
from tests.serving.policies import mixed_states, policy_for, problem_for


@pytest.mark.parametrize("kind", ["discrete", "parametric"])
def test_the_file_is_the_even_mixture_of_members_that_each_know_other_categories(kind, tmp_path):
    states = mixed_states(kind)
    lacking = [states.categorical["town"] != "town 1", states.categorical["segment"] != "créateur", slice(None)]
    problems = [problem_for(states.take(rows), kind) for rows in lacking]
    members = [policy_for(problem, seed) for seed, problem in enumerate(problems)]
    rule = SplitRule(by="cross_fit", key=["id"], folds=3)
    mixture = mixture_of(members, problems, ServingOptions(), rule)
    loaded = load_policy(export({"default_model": mixture}, tmp_path, ServingOptions(), states)["default_model"])

    states = replace(states, categorical=states.categorical | {"town": np.r_[["new"], states.categorical["town"][1:]]})
    due = [member.as_policy()(states).probabilities for member in members]
    outputs = loaded.outputs(states)
    assert outputs["probabilities"] == pytest.approx(np.mean(due, 0), abs=1e-10)
    assert np.array([each.outputs(states)["probabilities"] for each in loaded.members]) == pytest.approx(np.array(due))
    best = np.where(states.allowed, outputs["scores"], -np.inf).argmax(1)
    assert (best == outputs["probabilities"].argmax(1)).all()
    assert len({tuple(each.argmax(1)) for each in due}) == 3


def test_a_tied_vote_goes_to_the_best_mean_score_and_a_majority_beats_it():
    def member(*scores):
        scores = torch.tensor(scores)
        return {"scores": scores, "probabilities": torch.eye(3, dtype=torch.float64)[scores.argmax(1)]}

    votes = [([1.0, 0, 0], [1.0, 0, 0]), ([0, 2.0, 0], [1.0, 0, 0]), ([0, 0, 1.0], [0, 0, 9.0])]
    outputs = mixed([member(*scores) for scores in votes], None)

    assert outputs["scores"].argmax(1).tolist() == outputs["probabilities"].argmax(1).tolist() == [1, 0]
    assert outputs["scores"][0].tolist() == pytest.approx([1 / 3, 2 / 3, 1 / 3])
