"""What a log's actions and propensities let it show, before anything is trained."""

from collections.abc import Iterator

import numpy as np

from assay.commands.action_kinds import COMMANDS_BY_KIND
from assay.core.wording import counted, figure
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog

FEW_ROWS = 30
FEW_TEST_EPISODES = 30


def coverage_warnings(log: PreparedLog, sample: Episodes) -> Iterator[str]:
    yield from _of_splits(log)
    counts = log.summary.action_counts
    if len(log.schema.action_space.labels) == 1:
        yield f"The log holds one action, '{log.schema.actions[0]}', so there is nothing to choose."
    if rare := [f"'{name}' ({count})" for name, count in counts.items() if count < FEW_ROWS]:
        yield (
            f"Thin coverage: {counted(len(rare), 'action')} with fewer than {FEW_ROWS} rows, of which little can be "
            f"learned or shown: {', '.join(rare[:10])}."
        )
    yield from COMMANDS_BY_KIND[log.schema.kind].propensity_warnings(sample, log.schema)


def smallest_lift(log: PreparedLog, sample: Episodes, gamma: float) -> float | None:
    """About half the width of the lift's 95% interval on the test split, for a policy that is unlike the logger.

    That is the standard error of the logged value, times the root of the variance of that policy's importance weights.
    """
    if log.test is None or sample.is_start.sum() < 2:
        return None
    # To a bandit each row is a start.
    starts = sample.is_start.astype(int) if gamma else np.bincount(sample.episode)
    totals = sample.returns(gamma) * starts if gamma else sample.returns(1.0)
    errors = np.bincount(sample.unit, totals - totals.sum() / starts.sum() * starts) / starts.sum()
    standard_error = np.sqrt(np.square(errors).sum() * sample.count / log.test.episodes)
    return (
        float(1.96 * standard_error * np.sqrt(max(COMMANDS_BY_KIND[log.schema.kind].mean_weight(sample) - 1, 1)))
        or None
    )


def _of_splits(log: PreparedLog) -> Iterator[str]:
    noun = log.schema.noun
    if not log.train.rows:
        yield f"No {noun} fell into the train split, so a run would be refused. Log more {noun}s."
    if log.test is None:
        yield "The test split is empty, so a run can show no lift."
    elif log.test.episodes < FEW_TEST_EPISODES:
        yield f"The test split has only {counted(log.test.episodes, noun)}, which can show only a very large lift."
    if (rewards := log.whole.rewards) and rewards.low == rewards.high and not log.schema.sequential:
        yield f"Every reward is {figure(rewards.low)}, so no policy can earn more than another."
