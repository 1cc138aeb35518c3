"""Rows whose rewards may not have arrived yet. They make an action that pays late look worse than it is."""

from assay.data.prepare.preparation import count_episodes
from assay.data.prepare.request import Window
from assay.registry.clock import now
from assay.workflow.config import RunConfig


def unripe_rewards(config: RunConfig, window: Window | None) -> str | None:
    """A sentence about such rows in the window, or with None in the whole table, if there are any."""
    assert config.recurring is not None
    delay, end = config.recurring.reward_delay, now()
    start = end - config.recurring.delay
    if window:
        start, end = max(start, window.start or start), min(end, window.end)
    if start < end and (count := count_episodes(config.input_table_spec, Window(start, end), config.resource_options)):
        return f"{count:,} episodes are younger than recurring.reward_delay ({delay}), so may lack their rewards."
    return None
