"""The built-in estimators in the order of a result's `estimates`, and those that entry points add."""

import copy
import re
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import get_args

import numpy as np

from assay.core.arrays import Floats
from assay.core.redaction import redact
from assay.evaluation.estimators.base import Estimator, EstimatorInputs, Uses
from assay.evaluation.estimators.direct_method import DirectMethod
from assay.evaluation.estimators.doubly_robust import DoublyRobustEstimator
from assay.evaluation.estimators.fqe import FQE
from assay.evaluation.estimators.ips import IPS
from assay.evaluation.estimators.logarithmic_smoothing import LogarithmicSmoothing
from assay.evaluation.estimators.magic import MAGIC
from assay.evaluation.estimators.marginalized_doubly_robust import MarginalizedDoublyRobust
from assay.evaluation.estimators.rollouts import ModelBasedEstimator
from assay.evaluation.estimators.sequential_doubly_robust import SequentialDoublyRobust
from assay.evaluation.estimators.snips import SNIPS
from assay.evaluation.estimators.switch_doubly_robust import SwitchDoublyRobust
from assay.evaluation.estimators.weighted_doubly_robust import WeightedDoublyRobust
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

BUILT_IN: tuple[Estimator, ...] = (
    DoublyRobustEstimator(),
    MarginalizedDoublyRobust(),
    DirectMethod(),
    FQE(),
    IPS(),
    SNIPS(),
    SwitchDoublyRobust(),
    LogarithmicSmoothing(),
    SequentialDoublyRobust(),
    WeightedDoublyRobust(),
    MAGIC(),
)
ENTRY_POINT_GROUP = "assay.estimators"
_RESERVED = {*(estimator.name for estimator in BUILT_IN), ModelBasedEstimator.name, "value", "logged", "lift"}
"""The last three stand beside the estimates among a run's metrics."""

Aggregators = Mapping[Uses, Callable[[Floats], PerEpisodeEstimate]]
"""For each thing that a log offers an estimator: how such an estimator's terms become an estimate with its errors."""


def built_in_estimates(inputs: EstimatorInputs, aggregators: Aggregators) -> dict[str, PerEpisodeEstimate]:
    offered = ((each, each.terms(inputs)) for each in BUILT_IN if each.uses in aggregators)
    return {each.name: aggregators[each.uses](terms) for each, terms in offered if terms is not None}


def plug_in_estimates(
    inputs: EstimatorInputs, aggregators: Aggregators
) -> tuple[dict[str, PerEpisodeEstimate], list[str]]:
    """With a warning for each plug-in that failed. Each gets its own copy of the inputs, so it can change nothing."""
    found: dict[str, PerEpisodeEstimate] = {}
    warnings = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            estimator = _checked(entry.load(), _RESERVED | found.keys())
            if estimator.uses in aggregators and (terms := estimator.terms(copy.deepcopy(inputs))) is not None:
                terms = np.asarray(terms, float)
                if terms.shape != inputs.reward.shape or not np.isfinite(terms).all():
                    raise ValueError(f"`terms` must give a finite number for each of {len(inputs.reward):,} rows")
                found[estimator.name] = aggregators[estimator.uses](terms)
        except (Exception, SystemExit) as error:
            where = f"The plug-in '{entry.value}' in the entry points of '{ENTRY_POINT_GROUP}'"
            warnings.append(redact(f"{where} is left out ({type(error).__name__}: {error}). Repair or uninstall it."))
    return found, warnings


def _checked(plug_in: object, taken: set[str]) -> Estimator:
    if not (isinstance(plug_in, type) and issubclass(plug_in, Estimator)):
        raise TypeError("it must be a subclass of assay.evaluation.Estimator")
    estimator = plug_in()
    if estimator.name in taken:
        raise ValueError(f"the name '{estimator.name}' is taken")
    if not re.fullmatch(r"\w+", estimator.name, re.ASCII) or estimator.uses not in get_args(Uses):
        raise ValueError("its `name` must be letters, digits and underscores, and `uses` weights, model or both")
    return estimator
