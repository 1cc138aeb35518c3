"""The cautious estimate on which epochs and trials compete."""

from dataclasses import asdict

import numpy as np

from assay.audit.auditor import Audit
from assay.audit.densities import check_densities
from assay.audit.log import AuditedLog
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.ope.union import ope_for
from assay.policy.policy import Policy


class Selector:
    """Fits its models once, and can then be sent to other processes. The same policy always gets the same score."""

    def __init__(
        self, held_out: Episodes, problem: Problem, gamma: float, seed: int, *, trained_on: Episodes | None = None
    ) -> None:
        rows = trained_on or held_out
        log = AuditedLog(
            episodes=rows, schema=problem.schema, role_columns={}, unsupported=np.zeros((len(rows), 0), bool)
        )
        problem = Audit(list(check_densities(log, log.unit))).trusted(problem)
        self._ope = ope_for(NuisanceModels(held_out, problem, gamma, seed, trained_on=trained_on))
        self._ope.fit_models()

    def score(self, policy: Policy) -> dict[str, float]:
        """A figure for each of `METRICS`."""
        return asdict(self._ope.score(policy))
