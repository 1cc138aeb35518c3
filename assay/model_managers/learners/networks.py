"""Networks of the state, with outputs for a problem's actions."""

from torch import nn

from assay.data.problem import Problem
from assay.nets.networks import NetBuilder


def per_action_network(builder: NetBuilder, problem: Problem, atoms: int | None = None) -> nn.Sequential:
    """[B, W] -> [B, A], or with `atoms` [B, A, atoms]."""
    actions = len(problem.schema.actions)
    network = builder.build_per_action(problem.normalization["state"].shape, actions, atoms or 1)
    return network.append(nn.Unflatten(1, (actions, atoms))) if atoms else network


def deterministic_actor(builder: NetBuilder, problem: Problem) -> nn.Sequential:
    """[B, W] -> [B, D] in [-1, 1]"""
    return builder.build(problem.normalization["state"].shape, len(problem.schema.actions)).append(nn.Tanh())
