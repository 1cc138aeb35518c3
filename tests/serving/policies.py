"""Untrained policies over features of every type."""

import numpy as np
import torch

from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.features.identify import identify_features
from assay.features.options import PreprocessingOptions
from assay.nets.networks import Dueling, FullyConnected
from assay.policy.states import States
from assay.serving.export import export
from assay.serving.kinds.candidates import parametric_policy
from assay.serving.kinds.continuous import continuous_policy
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.options import ServingOptions

ACTIONS = {"discrete": ["hold", "mail", "push"], "continuous": ["fan", "heat"], "parametric": ["price", "size"]}


def mixed_states(kind="discrete", rows=300, seed=0, offered=3):
    rng = np.random.default_rng(seed)
    numeric = {
        "normal": rng.normal(1.7e9, 100, rows),
        "flag": rng.integers(2, size=rows).astype(float),
        "share": rng.random(rows),
        "spend": np.where(rng.random(rows) < 0.2, np.nan, rng.lognormal(3, 1.2, rows)),
        "heavy": rng.standard_cauchy(rows),
        "level": rng.integers(5, size=rows).astype(float),
        "shop": 9e7 + rng.integers(20, size=rows),
        "taste": rng.normal(size=(rows, 2)),
    }
    categorical = {
        "segment": rng.choice(["student", "créateur", ""], rows).astype(object),
        "town": np.array([f"town {number}" for number in rng.integers(20, size=rows)], dtype=object),
    }
    allowed = (rng.random((rows, offered)) < 0.7) | (np.arange(offered) == 0)
    candidates = rng.normal(size=(rows, offered, 2)) if kind == "parametric" else None
    return States(numeric, categorical, allowed[:, :0] if kind == "continuous" else allowed, candidates)


def hard_states(kind="discrete", rows=500, offered=3):
    """With values that no training saw, and a row that allows nothing."""
    states = mixed_states(kind, rows, seed=1, offered=offered if kind == "parametric" else 3)
    for values in states.numeric.values():
        values[1:6] = np.array([np.nan, np.inf, -np.inf, -1e30, 0]).reshape(-1, *[1] * (values.ndim - 1))[: rows - 1]
    states.categorical["town"][0] = "unseen"
    states.allowed[6:7] = False
    return states


def problem_for(states, kind="discrete", actions=None):
    actions = actions or ACTIONS[kind]
    options = PreprocessingOptions(feature_overrides={"shop": "ENUM"})
    normalization = {"state": identify_features(states.numeric, states.categorical, options)}
    if kind == "parametric":
        normalization["action"] = identify_features(
            dict(zip(actions, states.candidates[:, 0].T, strict=True)), {}, options
        )
    schema = LogSchema(
        kind=kind,
        actions=actions,
        numeric=list(states.numeric),
        categorical=list(states.categorical),
        has_propensities=True,
        sequential=False,
        vector_sizes=normalization["state"].vector_sizes,
        **({"action_low": [0.0, 6.0], "action_high": [2.0, 14.0]} if kind == "continuous" else {}),
    )
    rewards = dict.fromkeys(["reward_low", "reward_high", "reward_mean", "reward_mean_absolute", "reward_deviation"], 1)
    return Problem(schema=schema, normalization=normalization, rows=len(states), terminal_share=1, **rewards)


def policy_for(problem, seed=0, **options):
    torch.manual_seed(seed)
    shape, count = problem.normalization["state"].shape, len(problem.schema.actions)
    if problem.schema.kind == "discrete":
        build, network = discrete_policy, Dueling(sizes=(16,), dropout_ratio=0.5).build_per_action(shape, count)
    elif problem.schema.kind == "continuous":
        build, network = continuous_policy, FullyConnected(sizes=(16,)).build(shape, count).append(torch.nn.Tanh())
    else:
        action = problem.normalization["action"].shape
        build, network = parametric_policy, FullyConnected(sizes=(16,)).build_for_pairs(shape, action)
    for weight in network.parameters():  # embeddings start at 0, which would hide a wrong slot
        torch.nn.init.normal_(weight, std=0.2)
    return build(network, problem, ServingOptions(**options))


def exported(folder, states, kind="discrete", actions=None, **options):
    """The eager module, and its files."""
    module = policy_for(problem_for(states, kind, actions), **options)
    return module, export({"default_model": module}, folder, ServingOptions(**options), states, {"default_model": "m1"})
