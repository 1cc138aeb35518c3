"""The words for a result's fields and for each kind of action, which the terminal and the report share."""

from assay.core.results.check import CheckResult
from assay.core.results.evaluation import Evaluation, RankingFigures
from assay.core.wording import percent
from assay.reporting.columns import MOST_LINES, shortened

RESTS_ON = {
    "propensities": "The estimate rests on the logged propensities.",
    "estimated_propensities": (
        "The estimate rests on estimated propensities, which are right only if the features hold all that the logger "
        "saw."
    ),
    "model": "The estimate rests on a learned model, which is right only if the features hold all that matters.",
}

NO_ATTEMPT = "No policy could have passed, so this verdict spent no attempt of the error budget."

MARGINS = {
    "sampling": "sampling error",
    "fold_overlap": "the folds' shared rows",
    "rare_events": "room for rare events",
    "model": "the models' error",
    "model_bias": "the models' measured bias",
    "unsupported_actions": "untried actions",
    "unseen_states": "states beyond the log",
    "unseen_history": "runs beyond the log",
    "log_faults": "the audit's findings",
    "carry_over": "the next decision's reward",
    "interference": "items that compete",
    "smoothing": "the kernel's smoothing",
}


def is_sequential(result: CheckResult | Evaluation) -> bool:
    """Otherwise each episode is one row, and is called a decision."""
    return result.rows != result.episodes


def catalogue_shown(ranking: RankingFigures) -> str:
    shown, logged = (percent(round(count / ranking.items, 3)) for count in (ranking.items_shown, ranking.items_logged))
    return (
        f"Apart from exploration, the policy shows {ranking.items_shown:,} of the catalogue's {ranking.items:,} items "
        f"({shown}) in the judged slates. The logging policy showed {ranking.items_logged:,} ({logged})."
    )


class ActionWords:
    """Of actions that are described by numbers."""

    changes_template = "charts/changes_of_means.html"
    distance = "The share of decisions that change"
    """What the action space's `distance` measures."""

    def logged_actions(self, result: CheckResult) -> str:
        return f"The actions are {result.kind}: {', '.join(result.actions[:MOST_LINES])}."


class ContinuousWords(ActionWords):
    distance = "How far the action moves, as a share of its logged range,"


class ItemWords(ActionWords):
    def logged_actions(self, result: CheckResult) -> str:
        return "The actions are items, which a policy scores by their features and, where often logged, their ids."


class SlateWords(ActionWords):
    distance = "The share of places whose item changes"

    def logged_actions(self, result: CheckResult) -> str:
        return "The actions are rankings of items. A decision is a whole slate or, without slate ids, one item shown."


class DiscreteWords(ActionWords):
    changes_template = "charts/changes_of_shares.html"

    def logged_actions(self, result: CheckResult) -> str:
        counts = {name: result.action_counts.get(name, 0) for name in result.actions}
        rows = [(name, f"{count:,}", percent(count / result.rows)) for name, count in counts.items()]
        return shortened(("Action", "Rows", "Share"), rows)


ACTION_WORDS = {
    "discrete": DiscreteWords(),
    "continuous": ContinuousWords(),
    "parametric": ActionWords(),
    "items": ItemWords(),
    "slates": SlateWords(),
}
