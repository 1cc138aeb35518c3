"""Rows that nothing tells apart are dealt to the splits by number, and new ones renumber them.

So a warm start on a table that has changed would be tested on rows that trained the policy it starts from. The same
drift flatters a live version, which only makes it harder to beat.
"""

from assay.core.errors import ConfigError
from assay.core.wording import percent
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog

MOST_ROWS = 20_000
MOST_ALIKE = 0.05
"""The share of rows that may equal an earlier one. Only those can change their split."""

_TELLING_ROLES = {"mdp_id", "unit_id", "decision_id", "timestamp"}


def check_rows_keep_their_split(log: PreparedLog, earlier: PreparedLog) -> None:
    if log.test is None or log.split_rule.by != "hash" or log.fingerprint == earlier.fingerprint:
        return
    if (
        not log.summary.role_columns.keys() & _TELLING_ROLES
        and (share := _share_alike(log.whole.load(MOST_ROWS))) > MOST_ALIKE
    ):
        raise ConfigError(
            f"warmstart_path: {percent(share)} of the rows repeat another's features and action, and no id tells them "
            "apart, so some that trained the earlier policy would now test this one. Leave warmstart_path out. To warm "
            "start from that run on, first name a decision_id, unit_id or timestamp in input_table_spec.columns."
        )


def _share_alike(episodes: Episodes) -> float:
    states = episodes.states.take(slice(len(episodes)))
    columns = (episodes.action, *states.numeric.values(), *states.categorical.values())
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return 1 - len({hash(repr(row)) for row in rows}) / len(episodes)  # as text, since NaN equals nothing
