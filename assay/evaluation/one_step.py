"""The value of a policy whose decisions each stand alone, and whose actions have probabilities."""

from functools import cached_property

import numpy as np
from torch import Tensor

from assay.core.arrays import Flags, Floats, Integers
from assay.evaluation import bandit
from assay.evaluation.appraisal import Appraisal, Range, Score
from assay.evaluation.choices import Choices, choices_of, logged_choices, mean_rewards
from assay.evaluation.diagnostics.contradictions import contradictions
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.evidence import Evidence
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.sample import Sample
from assay.evaluation.uncertainty.error_terms import SELECTION_LEFT, ErrorTerms, rare_deviations
from assay.evaluation.uncertainty.intervals import Uncertain, Valuation
from assay.policy.policy import Policy

_REASON = (
    "For single decisions the doubly robust estimate always counts: "
    "it is right if either the propensities or the reward model are."
)


class OneStepAppraiser:
    """The samples are the evidence's own, or its judged one with another reward."""

    def __init__(self, evidence: Evidence, judged: Sample, unseen: Sample, everything: Sample, rewards: Range) -> None:
        self.possible = rewards
        self._evidence, self._judged, self._unseen, self.sample = evidence, judged, unseen, everything
        reward, known = judged.episodes.reward, everything.episodes.reward
        self._rare = rewards
        if everything is not judged:
            self._rare = Range.of(known.mean() + np.array([-1, 1]) * rare_deviations(known, len(reward)))
        self.logged = judged.valuation(reward, ErrorTerms(rare_event=self._rare.room(reward.mean()) / len(reward)))

    def fit_models(self) -> object:
        return self._predicted, self._evidence.propensities(self._judged)

    def appraise(self, policy: Policy) -> Appraisal:
        judged, reward = self._judged, self._judged.episodes.reward
        choices, weight, direct, overlap = self._read(policy)
        robust = self._doubly_robust(weight, direct, overlap)
        by_member = self._by_member(self._lone_model, choices)
        alone, means = self._judged.held_out_mean(by_member), by_member.mean(1)
        # A model's members share its faults, which only the weights can show.
        fault = np.hypot(alone.mean() - robust.value, robust.mean().standard_error)
        terms = {
            "ips": bandit.ips(weight, reward),
            "snips": bandit.snips(weight, reward),
            "switch_doubly_robust": bandit.switch_doubly_robust(weight, direct, reward - self._predicted),
            "logarithmic_smoothing": bandit.logarithmic_smoothing(
                weight, reward, self.possible.low, self.possible.high
            ),
        }
        valuations = {
            "doubly_robust": robust,
            "direct_method": judged.valuation(
                alone, ErrorTerms(members=means - means.mean(), model_error=fault, bias_bounds=robust.terms.bias_bounds)
            ),
            **{name: judged.valuation(each, robust.terms) for name, each in terms.items()},
        }
        estimated = self._evidence.estimates_propensities
        rivals = [] if estimated or overlap.untried else ["snips"]
        return Appraisal(
            valuations=valuations,
            primary="doubly_robust",
            reason=_REASON,
            rests_on="estimated_propensities" if estimated else "propensities",
            overlap=overlap,
            doubts=overlap.doubts() or contradictions(valuations, "doubly_robust", rivals),
        )

    def value(self, policy: Policy) -> Uncertain:
        return self._doubly_robust(*self._read(policy)[1:]).mean()

    def within(self, policy: Policy, appraisal: Appraisal, name: str, among: Flags) -> Valuation:
        return appraisal.valuations[name]

    def score(self, policy: Policy) -> Score:
        return Score.of(self.value(policy), self.possible)

    def mean_rewards(self) -> Floats:
        """The model's means, corrected by each action's own rows, less their standard error."""
        episodes, weight = self._judged.episodes, 1 / self._evidence.propensities(self._judged)
        total, squares, missed = (
            np.bincount(episodes.action, each, episodes.states.allowed.shape[1])
            for each in (weight, weight**2, weight * (episodes.reward - self._predicted))
        )
        cautious = missed - episodes.reward.std() * np.sqrt(squares)
        correction = np.divide(cautious, total, out=np.full(len(total), -np.inf), where=total > 0)
        return mean_rewards(self._model, self._judged) + correction

    @cached_property
    def _model(self) -> RewardModel:
        return self._fit(self.sample)

    @cached_property
    def _predicted(self) -> Floats:
        """[N]: the reward that the model expects of each logged action."""
        return self._judged.held_out_mean(self._by_member(self._model, logged_choices(self._judged)))

    @cached_property
    def _lone_model(self) -> RewardModel:
        """For the direct method. On the policy's own episodes, a model would share the policy's illusions."""
        return self._model if self._unseen is self.sample else self._fit(self._unseen, rough=True)

    def _fit(self, sample: Sample, rough: bool = False) -> RewardModel:
        reward = sample.episodes.reward[:, None]
        return RewardModel.fit(sample.logged_inputs, reward, sample.held_out, self._evidence.seed, rough)

    def _read(self, policy: Policy) -> tuple[Choices, Floats, Floats, Overlap]:
        choices = choices_of(policy, self._judged, self._evidence.seed)
        weight = self._evidence.ratios(choices, self._judged)
        direct = self._judged.held_out_mean(self._by_member(self._model, choices))
        return choices, weight, direct, self._evidence.overlap(policy, weight, weight)

    def _doubly_robust(self, weight: Floats, direct: Floats, overlap: Overlap) -> Valuation:
        residual = self._judged.episodes.reward - self._predicted
        terms = bandit.doubly_robust(weight, direct, residual)
        errors = ErrorTerms(
            rare_event=self._rare.room(direct.mean()) / max(overlap.effective_rows, 1),
            model_error=SELECTION_LEFT * self._selection_undone(weight, float(terms.mean())),
        )
        valuation = self._judged.valuation(terms, errors)
        if not overlap.untried:
            return valuation
        # What the model expects of the decisions that no logged row stands for may be wrong all the way.
        checked = np.average(self._predicted, weights=weight) if weight.any() else 0.0
        unchecked = (direct.mean() - (1 - overlap.untried) * checked) / overlap.untried
        room = np.maximum(self.possible.room(unchecked), self.possible.room(direct.mean()))
        return valuation.with_bias_bounds({"unsupported_actions": overlap.untried * room})

    def _selection_undone(self, weight: Floats, value: float) -> float:
        """How far estimated propensities moved `value` from the plain mean of the rows that agree with the policy."""
        if not (self._evidence.estimates_propensities and weight.any()):
            return 0.0
        chance = weight * self._evidence.propensities(self._judged)
        return abs(float(np.average(self._judged.episodes.reward, weights=chance)) - value)

    def _by_member(self, model: RewardModel, choices: Choices) -> Floats:
        """[K, N]: the reward that each member expects under the choices."""
        judged = self._judged

        def rewards(states: Integers, codes: Tensor) -> Floats:
            return model.rewards(judged.inputs(states, codes)).T.clip(self.possible.low, self.possible.high)

        return np.vstack([choices.mean(rows, rewards) for rows in judged.row_blocks()]).T
