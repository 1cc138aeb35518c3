"""The noise with which to serve continuous actions, so that the next log can judge a policy too."""

import numpy as np

from assay.audit.action_noise import expected_actions
from assay.audit.log import AuditedLog

_OF_THE_LOGGERS_NOISE = 1 / 3
"""It costs about a ninth of what that did, and seldom takes a policy beyond the amounts that were tried."""


def proposed_exploration(log: AuditedLog) -> float | None:
    """For `serving_options.exploration`, where the log holds a density: a share of the narrowest logged range."""
    if log.density is None or not (varies := np.ptp(log.episodes.action, axis=0) > 0).any():
        return None
    action = log.episodes.action[:, varies]
    noise = (action - expected_actions(log, action)).std(0)
    return float(f"{_OF_THE_LOGGERS_NOISE * noise.min() / np.ptp(action, axis=0).min():.2g}")
