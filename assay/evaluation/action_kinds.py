"""Evaluation's own parts for each kind of action. The mathematics is the action space's."""

from typing import NamedTuple

from assay.data.schema import LogSchema
from assay.evaluation.models.behaviour.base import BehaviourModel
from assay.evaluation.models.behaviour.categorical import CategoricalBehaviour
from assay.evaluation.models.behaviour.gaussian import GaussianBehaviour
from assay.evaluation.samples.encoding import CandidateEncoder, ContinuousEncoder, DiscreteEncoder, Encoder
from assay.policy.action_spaces.base import ActionKind


class EvaluationParts(NamedTuple):
    encoder: type[Encoder]
    behaviour: type[BehaviourModel]
    has_dynamics: bool
    """Whether the dynamics model can make up a next state. It can't make up candidates."""
    always_balances: bool = False
    """Whether even single decisions need balancing weights, for want of importance weights."""


EVALUATION_PARTS: dict[ActionKind, EvaluationParts] = {
    "discrete": EvaluationParts(DiscreteEncoder, CategoricalBehaviour, has_dynamics=True),
    "continuous": EvaluationParts(ContinuousEncoder, GaussianBehaviour, has_dynamics=True, always_balances=True),
    "parametric": EvaluationParts(CandidateEncoder, CategoricalBehaviour, has_dynamics=False),
}


def needs_balancing_weights(schema: LogSchema, gamma: float) -> bool:
    return (gamma > 0 and schema.sequential) or EVALUATION_PARTS[schema.kind].always_balances
