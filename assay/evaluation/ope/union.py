"""Which off-policy evaluation a log gets."""

from assay.core.arrays import Floats
from assay.evaluation.action_kinds import needs_balancing_weights
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.ope.bandit import BanditOPE
from assay.evaluation.ope.base import OPE
from assay.evaluation.ope.sequential import SequentialOPE
from assay.evaluation.slates.ope import SlateOPE
from assay.evaluation.uncertainty.bounds import Bounds


def ope_for(models: NuisanceModels, reward: Floats | None = None, possible: Bounds | None = None) -> OPE:
    """For the log's reward, or for another `reward` [N] that only the judged rows have, of which more is `possible`."""
    samples = models.samples
    if reward is None:
        rewards = Bounds.of(samples.everything.episodes.reward, models.problem.reward_low, models.problem.reward_high)
    else:
        samples = samples.with_reward(reward)
        rewards = Bounds.of(reward, *([possible.low, possible.high] if possible else []))
    if models.problem.schema.slates:
        return SlateOPE(models, samples, rewards)
    ope = SequentialOPE if needs_balancing_weights(models.problem.schema, samples.judged.gamma) else BanditOPE
    return ope(models, samples, rewards)
