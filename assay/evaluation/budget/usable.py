"""The actions that a budget can be spent on."""

import numpy as np

from assay.core.arrays import Flags
from assay.data.problem import Problem
from assay.evaluation.models.support import unsupported_in
from assay.features.normalization import STATE
from assay.policy.states import States


def usable_actions(states: States, problem: Problem) -> Flags:
    """[S, A]: as a served policy has them. It keeps out of the logger's gaps, unless a row allows nothing else."""
    allowed = states.allowed
    supported = allowed & ~unsupported_in(states, problem.gaps, problem.normalization[STATE], problem.schema)
    return np.where(supported.any(1, keepdims=True), supported, allowed)
