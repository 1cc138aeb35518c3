"""Evaluation's own parts for each kind of action. The mathematics is the action space's."""

from typing import NamedTuple

from assay.data.schema import LogSchema
from assay.evaluation.models.behaviour.base import BehaviourModel
from assay.evaluation.models.behaviour.categorical import CategoricalBehaviour
from assay.evaluation.models.behaviour.density import DensityBehaviour
from assay.evaluation.models.behaviour.gaussian import GaussianBehaviour
from assay.evaluation.models.behaviour.items import ItemBehaviour
from assay.evaluation.samples.encoding import CandidateEncoder, ContinuousEncoder, DiscreteEncoder, Encoder, ItemEncoder
from assay.evaluation.slates.behaviour import SlateBehaviour
from assay.policy.action_spaces.base import ActionKind


class EvaluationParts(NamedTuple):
    encoder: type[Encoder]
    behaviour: type[BehaviourModel]
    has_dynamics: bool
    """Whether the dynamics model can make up a next state. It can't make up candidates."""
    with_propensities: type[BehaviourModel] | None = None
    """In place of `behaviour`, where the log has them."""


EVALUATION_PARTS: dict[ActionKind, EvaluationParts] = {
    "discrete": EvaluationParts(DiscreteEncoder, CategoricalBehaviour, has_dynamics=True),
    "continuous": EvaluationParts(
        ContinuousEncoder, GaussianBehaviour, has_dynamics=True, with_propensities=DensityBehaviour
    ),
    "parametric": EvaluationParts(CandidateEncoder, CategoricalBehaviour, has_dynamics=False),
    "items": EvaluationParts(ItemEncoder, ItemBehaviour, has_dynamics=False),
    "slates": EvaluationParts(ItemEncoder, SlateBehaviour, has_dynamics=False),
}


def behaviour_model(schema: LogSchema) -> type[BehaviourModel]:
    parts = EVALUATION_PARTS[schema.kind]
    return parts.with_propensities if schema.has_propensities and parts.with_propensities else parts.behaviour


def needs_balancing_weights(schema: LogSchema, gamma: float) -> bool:
    """Even single decisions do, for want of importance weights."""
    return (gamma > 0 and schema.sequential) or bool(behaviour_model(schema).no_weights)
