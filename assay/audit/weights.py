"""Sample weights that a few rows hold, or that seem to count rows which were merged."""

from collections.abc import Iterator

import numpy as np

from assay.audit.log import AuditedLog, Fault, codes, row_hashes
from assay.core.wording import figure, percent

_MOST_ROWS = 5
_LEAST_OTHERS = 100
_COUNTS = "If each row counts decisions that were alike in every column, the reward too, say so"
_KEY = "input_table_spec.weights_are_counts: true"


def check_weights(log: AuditedLog) -> Iterator[Fault]:
    episodes = log.episodes
    if (weight := episodes.sample_weight) is None:
        return
    if not log.schema.sequential and _look_merged(log):
        yield Fault(
            kind="aggregated_rows",
            blocks=False,
            message=(
                f"The {len(log):,} rows stand for {weight.sum():,.0f} decisions, and each is only one row of evidence, "
                f"which can show little. They look merged, as by GROUP BY. {_COUNTS} with {_KEY}."
            ),
        )
    heaviest = np.argsort(-weight)[:_MOST_ROWS]
    if len(weight) >= _MOST_ROWS + _LEAST_OTHERS and (share := weight[heaviest].sum() / weight.sum()) > 0.5:
        yield Fault(
            kind="extreme_weight",
            message=(
                f"{_MOST_ROWS} {log.schema.noun}s{log.examples(episodes.first_row[heaviest])} hold "
                f"{percent(round(share, 3))} of the sample weight, with up to {figure(weight.max())} each, so the "
                f"others say little of the whole. Mend those weights, or keep more such rows. {_COUNTS} with {_KEY}."
            ),
        )


def _look_merged(log: AuditedLog) -> bool:
    """Whole weights that vary, on rows of which most share their features with another and none repeats another."""
    episodes, weight = log.episodes, np.asarray(log.episodes.sample_weight)
    if (weight % 1).any() or not np.ptp(weight):
        return False
    state = codes(row_hashes(episodes.step, *log.features.values(), log.time))
    whole = row_hashes(state, *np.atleast_2d(episodes.action.T), episodes.reward)
    rewards_recur = len(np.unique(episodes.reward)) <= len(log) / 2
    return bool(rewards_recur and state.max() < len(log) / 2 and len(np.unique(whole)) == len(log))
