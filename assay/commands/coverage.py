"""What a log's actions and propensities let it show, before anything is trained."""

from collections.abc import Iterator

import numpy as np

from assay.core.wording import counted, figure, percent
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog

FEW_ROWS = 30
FEW_TEST_EPISODES = 30


def coverage_warnings(log: PreparedLog, sample: Episodes) -> Iterator[str]:
    yield from _of_splits(log)
    counts = log.summary.action_counts
    if log.schema.kind == "discrete" and len(log.schema.actions) == 1:
        yield f"The log holds one action, '{log.schema.actions[0]}', so there is nothing to choose."
    if rare := [f"'{name}' ({count})" for name, count in counts.items() if count < FEW_ROWS]:
        yield (
            f"Thin coverage: {counted(len(rare), 'action')} with fewer than {FEW_ROWS} rows, of which little can be "
            f"learned or shown: {', '.join(rare[:10])}."
        )
    if log.schema.kind == "continuous":
        return
    if not log.schema.has_propensities:
        yield (
            "The log has no propensities. They will be estimated, which assumes that the features hold all that the "
            "logger saw. Log each action's probability as action_probability."
        )
    elif len(sample):
        yield from _of_propensities(sample)


def smallest_lift(log: PreparedLog, sample: Episodes, gamma: float) -> float | None:
    """About half the width of the lift's 95% interval on the test split, for a policy that is unlike the logger.

    That is the scatter of the logged value, times the root of the variance of that policy's importance weights.
    """
    if log.test is None or sample.is_start.sum() < 2:
        return None
    # To a bandit each row is a start.
    starts = sample.is_start.astype(int) if gamma else np.bincount(sample.episode)
    totals = sample.returns(gamma) * starts if gamma else sample.returns(1.0)
    errors = np.bincount(sample.unit, totals - totals.sum() / starts.sum() * starts) / starts.sum()
    scatter = np.sqrt(np.square(errors).sum() * sample.count / log.test.episodes)
    return float(1.96 * scatter * np.sqrt(max(_mean_weight(log, sample) - 1, 1))) or None


def _mean_weight(log: PreparedLog, sample: Episodes) -> float:
    """One over the propensity, averaged over the allowed actions."""
    if log.schema.kind == "continuous":
        return 1.0
    if sample.propensity is None:
        return float(sample.states.allowed.sum(1).mean())
    weights = 1 / sample.propensity
    weights = np.minimum(weights, np.quantile(weights, 0.99))
    return float(np.square(weights).sum() / weights.sum())


def _of_splits(log: PreparedLog) -> Iterator[str]:
    if not log.train.rows:
        yield "No episode fell into the train split, so a run would be refused. Log more episodes."
    if log.test is None:
        yield "The test split is empty, so a run can show no lift."
    elif log.test.episodes < FEW_TEST_EPISODES:
        yield f"The test split has only {counted(log.test.episodes, 'episode')}, which can show only a very large lift."
    if (rewards := log.whole.rewards) and rewards.low == rewards.high and not log.schema.sequential:
        yield f"Every reward is {figure(rewards.low)}, so no policy can earn more than another."


def _of_propensities(sample: Episodes) -> Iterator[str]:
    assert sample.propensity is not None
    offered = sample.states.allowed[: len(sample)].sum(1)
    if (tiny := sample.propensity * offered < 0.01).any():
        yield (
            f"Thin coverage: in {percent(tiny.mean())} of rows the propensity is under a hundredth of an even chance, "
            f"down to {figure(sample.propensity.min())}. A few such rows can dominate an estimate."
        )
