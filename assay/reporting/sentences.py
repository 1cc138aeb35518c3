"""The words for a result's fields, which the summary and the report share."""

from assay.core.results.check import CheckResult
from assay.core.results.evaluation import Evaluation

RESTS_ON = {
    "propensities": "The estimate rests on the logged propensities.",
    "estimated_propensities": (
        "The estimate rests on estimated propensities, which are right only if the features hold all that the logger "
        "saw."
    ),
    "model": "The estimate rests on a learned model, which is right only if the features hold all that matters.",
}

MARGINS = {
    "sampling": "sampling error",
    "rare_events": "room for rare events",
    "model": "the models' error",
    "model_bias": "the models' measured bias",
    "unsupported_actions": "untried actions",
    "unseen_states": "states beyond the log",
    "unseen_history": "runs beyond the log",
    "log_faults": "the audit's findings",
    "carry_over": "the next decision's reward",
}


def is_sequential(result: CheckResult | Evaluation) -> bool:
    """Otherwise each episode is one row, and is called a decision."""
    return result.rows != result.episodes
