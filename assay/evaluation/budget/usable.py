"""The actions that a budget can be spent on."""

import numpy as np

from assay.core.arrays import Flags
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.models.support import unsupported_actions
from assay.features.normalization import STATE


def usable_actions(episodes: Episodes, problem: Problem) -> Flags:
    """[N, A]: as a served policy has them. It keeps out of the logger's gaps, unless a row allows nothing else."""
    allowed = episodes.states.allowed[: len(episodes)]
    supported = allowed & ~unsupported_actions(episodes, problem.gaps, problem.normalization[STATE], problem.schema)
    return np.where(supported.any(1, keepdims=True), supported, allowed)
