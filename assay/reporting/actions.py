"""How each kind of action is worded, in `assay check` and in the report."""

from assay.core.results.check import CheckResult
from assay.core.wording import percent
from assay.reporting.columns import MOST_LINES, shortened


class ActionWords:
    """Of actions that are described by numbers."""

    changes_template = "changes_of_means.html"
    distance = "The share of decisions that change"
    """What the action space's `distance` measures."""

    def logged_actions(self, result: CheckResult) -> str:
        return f"The actions are {result.kind}: {', '.join(result.actions[:MOST_LINES])}."


class ContinuousWords(ActionWords):
    distance = "How far the action moves, as a share of its logged range,"


class DiscreteWords(ActionWords):
    changes_template = "changes_of_shares.html"

    def logged_actions(self, result: CheckResult) -> str:
        counts = {name: result.action_counts.get(name, 0) for name in result.actions}
        rows = [(name, f"{count:,}", percent(count / result.rows)) for name, count in counts.items()]
        return shortened(("Action", "Rows", "Share"), rows)


ACTION_WORDS = {"discrete": DiscreteWords(), "continuous": ContinuousWords(), "parametric": ActionWords()}
