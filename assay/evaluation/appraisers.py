"""Which family of estimators a log gets."""

from dataclasses import replace

from assay.core.arrays import Floats
from assay.evaluation.appraisal import Appraiser, Range
from assay.evaluation.evidence import Evidence
from assay.evaluation.many_steps import ManyStepsAppraiser
from assay.evaluation.one_step import OneStepAppraiser


def new_appraiser(evidence: Evidence, reward: Floats | None = None, possible: Range | None = None) -> Appraiser:
    """For the log's reward, or for another `reward` [N] that only the judged rows have, of which more is `possible`."""
    judged, unseen, everything = evidence.judged, evidence.unseen, evidence.everything
    if reward is None:
        rewards = Range.of(everything.episodes.reward, evidence.problem.reward_low, evidence.problem.reward_high)
    else:
        judged = unseen = everything = replace(judged, episodes=replace(judged.episodes, reward=reward))
        rewards = Range.of(reward, *([possible.low, possible.high] if possible else []))
    if evidence.sequential or evidence.continuous:
        return ManyStepsAppraiser(evidence, judged, unseen, rewards)
    return OneStepAppraiser(evidence, judged, unseen, everything, rewards)
