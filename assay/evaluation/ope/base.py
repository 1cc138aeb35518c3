"""What bandit and sequential off-policy evaluation share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from assay.core.arrays import Flags, Floats
from assay.core.results.evaluation import RankingFigures
from assay.evaluation.diagnostics.contradictions import contradictions
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.estimators.base import EstimatorInputs
from assay.evaluation.estimators.union import Aggregators
from assay.evaluation.primary import Diagnostics, Primary, choose_primary
from assay.evaluation.samples.sample import Sample
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.error_terms import Bias
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate, Uncertain
from assay.policy.policy import Policy

_CAUTIOUS_CONFIDENCE = 0.68
_UNSTABLE = "FQE is unstable: fits to different halves of the {}s give very different or impossible values."


@dataclass(frozen=True)
class PolicyEstimates:
    """Every built-in estimator's answer for one policy, and which of them counts."""

    by_name: dict[str, PerEpisodeEstimate]
    primary: Primary
    overlap: Overlap
    doubts: list[str]
    """Reasons why no verdict may rest on the primary estimate, whatever its interval."""
    warnings: list[str]
    inputs: EstimatorInputs
    aggregators: Aggregators
    log_bias: dict[Bias, Floats] = field(default_factory=dict)
    """What the log's own faults add to the interval of every estimate."""
    causes: list[str] = field(default_factory=list)
    """Sentences on what the log lacks for this estimate, other than rows."""
    assumptions: dict[str, str] = field(default_factory=dict)
    """By estimator, what a verdict must say that it assumes, beyond right propensities."""

    @classmethod
    def of(
        cls,
        by_name: dict[str, PerEpisodeEstimate],
        known: Diagnostics,
        overlap: Overlap,
        inputs: EstimatorInputs,
        aggregators: Aggregators,
        shrunk_toward: PerEpisodeEstimate | None = None,
    ) -> Self:
        primary, warnings = choose_primary(known), list[str]()
        doubts = [*overlap.doubts(rests_on_weights=primary.name != "rollouts"), *primary.doubts]
        if not known.q_is_stable:
            (warnings if primary.name == "rollouts" else doubts).append(_UNSTABLE.format(overlap.noun))
        rivals, weighted = [*primary.alternatives], "weighted_doubly_robust" if known.sequential else "snips"
        if weighted in by_name and not (known.estimated or overlap.unsupported):
            rivals.append(weighted)
        doubts = doubts or contradictions(by_name, primary.name, rivals, shrunk_toward)
        return cls(by_name, primary, overlap, doubts, warnings, inputs, aggregators)

    @property
    def estimate(self) -> PerEpisodeEstimate:
        return self.by_name[self.primary.name]

    def with_log_faults_of(self, other: "PolicyEstimates") -> Self:
        faults: dict[Bias, Floats] = {name: bound for name, bound in other.log_bias.items() if name == "log_faults"}
        return replace(self, by_name={name: each.with_bias_bounds(faults) for name, each in self.by_name.items()})


Valuer = Callable[[Policy], PolicyEstimates]


@dataclass(frozen=True)
class Score:
    """A quick estimate, by the same estimator for every policy, so that scores can be compared."""

    value: float
    cautious_value: float
    standard_error: float

    @classmethod
    def of(cls, number: Uncertain, possible: Bounds) -> Self:
        """The cautious value is about one standard error down."""
        found = possible.moved_inside(number).interval(_CAUTIOUS_CONFIDENCE)
        return cls(found.value, found.lower, number.standard_error)


class OPE(ABC):
    """Values policies by one reward."""

    possible: Bounds
    sample: Sample
    """The most rows that its reward model learns from."""

    @property
    @abstractmethod
    def logged(self) -> PerEpisodeEstimate:
        """The logging policy's value."""

    @abstractmethod
    def fit_models(self) -> object:
        """Fit now what `score` needs. Otherwise each model is fitted when it is first used."""

    @abstractmethod
    def estimates(self, policy: Policy) -> PolicyEstimates: ...

    @abstractmethod
    def value(self, policy: Policy) -> Uncertain:
        """The primary estimate alone, with less effort."""

    @abstractmethod
    def constants(
        self, constants: Mapping[int, Policy], own: PolicyEstimates, value: Valuer, *, thorough: bool
    ) -> Iterator[tuple[int, PolicyEstimates]]:
        """Constant actions' estimates, to set beside a policy's `own`. Unless `thorough`, some may be left out.

        `value` gives a policy's estimates, and remembers them.
        """

    def brief_estimates(self, policy: Policy) -> PolicyEstimates:
        """At least those that a comparison reads."""
        return self.estimates(policy)

    def within(self, policy: Policy, name: str, whole: PerEpisodeEstimate, among: Flags) -> PerEpisodeEstimate:
        """An estimator's `whole` estimate, fit to be read on the episodes `among` [E] alone."""
        return whole

    def ranking_figures(self, policy: Policy, estimator: str, confidence: float) -> RankingFigures | None:
        return None

    def score(self, policy: Policy) -> Score:
        return Score.of(self.value(policy), self.possible)
