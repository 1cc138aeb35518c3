"""The base of the built-in managers' learners."""

from assay.data.problem import Problem
from assay.nets.learner import Learner
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class ServedLearner(Learner):
    """A learner that says what is served of it, so that its manager's file needs no torch."""

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        """A module for each of the manager's `serving_module_names()`."""
        raise NotImplementedError
