import numpy as np
import pytest
import torch

from assay.core.errors import ConfigError
from assay.policy.states import States
from assay.serving import jit
from assay.serving.export import export
from assay.serving.options import ServingOptions
from tests.serving.policies import mixed_states, policy_for, problem_for

OPTIONS = ServingOptions(reagent_signature=True)


def wrapped(folder, kind, actions, action_order=()):
    """The module under ReAgent's call, the state as its clients send it, and what the policy itself says."""
    mixed = mixed_states(kind)
    numeric = {"1": mixed.numeric["level"], "10": mixed.numeric["spend"], "2": mixed.numeric["flag"]}
    states = States(numeric, {}, mixed.allowed, mixed.candidates)
    policy = policy_for(problem_for(states, kind, actions))
    paths = export({"default_model": policy}, folder, OPTIONS, states, action_order=action_order)
    values = torch.tensor(np.c_[numeric["1"], numeric["2"], numeric["10"]]).float()
    sent = (values.nan_to_num(-1337.1337), (~values.isnan()).to(torch.uint8))
    return jit.load(paths["default_model_reagent"]), sent, states, policy(*policy.arguments(states))


def test_discrete_scores_come_in_the_configs_order(tmp_path):
    module, sent, _, own = wrapped(tmp_path, "discrete", ["hold", "mail", "push"], action_order=("push", "hold"))
    names, scores = module((sent, {}, {}))
    assert module.original_name == "DiscreteDqnPredictorWrapper"
    assert names == module.action_names == ["push", "hold", "mail"]
    torch.testing.assert_close(scores, own["scores"][:, [2, 0, 1]])
    with pytest.raises(torch.jit.Error, match="takes 3 features, not 2"):
        module(((sent[0][:, :2], sent[1][:, :2]), {}, {}))


class Withholding(torch.nn.Module):
    """Never takes the first action."""

    def __init__(self, head):
        super().__init__()
        self.head = head

    def forward(self, scores: torch.Tensor, allowed: torch.Tensor | None) -> dict[str, torch.Tensor]:
        return self.head(scores, (torch.arange(3) > 0).expand_as(scores))


@pytest.mark.parametrize("exploration", [0.0, 0.05])
def test_a_client_that_takes_the_best_score_takes_no_action_that_the_policy_withholds(exploration):
    states = States({"1": mixed_states().numeric["heavy"]}, {}, mixed_states().allowed)
    policy = policy_for(problem_for(states), exploration=exploration)
    policy.network = torch.nn.Linear(1, 3)
    policy.network.bias.data[0] = 100
    policy.head = Withholding(policy.head)
    values = torch.tensor(states.numeric["1"]).unsqueeze(1)
    wrapper = policy.with_reagent_signature((), ServingOptions(exploration=exploration))
    scores = jit.script(wrapper)(((values, torch.ones_like(values)), {}, {}))[1]
    assert scores.argmax(1).equal(policy(*policy.arguments(states))["probabilities"].argmax(1))


def test_an_actors_numbers_come_by_ascending_id(tmp_path):
    module, sent, _, own = wrapped(tmp_path, "continuous", ["11", "3"])
    action, log_probability = module(state=(sent, {}, {}))
    assert module.original_name == "ActorPredictorWrapper"
    torch.testing.assert_close(action, own["action"].flip(1).float())
    assert log_probability.shape == (len(action), 1)


def test_a_parametric_policy_scores_one_pair_a_row(tmp_path):
    module, sent, states, own = wrapped(tmp_path, "parametric", ["11", "3"])
    second = torch.tensor(states.candidates[:, 1]).flip(1).float()
    names, values = module(sent, (second, torch.ones_like(second)))
    assert (module.original_name, names) == ("ParametricDqnPredictorWrapper", ["Q"])
    torch.testing.assert_close(values, own["scores"][:, 1:2])


def test_features_that_are_not_named_by_ids_are_refused():
    with pytest.raises(ConfigError, match="'segment' is not"):
        OPTIONS.check_features(problem_for(mixed_states()).schema)
