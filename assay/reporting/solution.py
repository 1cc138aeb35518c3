"""What a solved method found, in the words that the summary and the report share."""

from collections import Counter
from collections.abc import Sequence

from assay.core.results.output import RLTrainingOutput
from assay.core.results.solution import Solution
from assay.core.wording import counted


def what_ships(output: RLTrainingOutput, solutions: Sequence[Solution]) -> str:
    first, folds = solutions[0], output.cross_validation
    if first.rule is not None:
        return "The policy is your rule. Nothing was learned."
    if solutions[1:]:
        chosen = Counter(each.chosen for each in solutions if each.chosen).most_common()
        choices = ", ".join(f"{name} in {count}" for name, count in chosen)
        return f"The policy is the even mixture of {len(solutions)} fold policies." + f" Auto chose {choices}." * bool(
            chosen
        )
    learned = f"learned from {counted(first.rows, 'row')}"
    if first.tree and folds:
        return (
            f"One tree ships: the first fold's, {learned}. The verdict is of that tree, from the rows of that fold "
            "alone. The other folds' trees show only how well this way of learning does."
        )
    if first.tree:
        return f"The policy is this tree, {learned}."
    return f"Auto chose {first.chosen}, {learned}." if first.chosen else f"The policy was {learned}."


def about_comparison(solutions: Sequence[Solution]) -> str:
    whose, reason = "the first fold's" if solutions[1:] else "the", solutions[0].why_no_network
    return (
        f"Cross-validated within {whose} training rows: the share of the constant's R-loss that each model removes, "
        "with the standard error of its gap to the best. The simplest that does about as well wins."
    ) + (f" The network is left out, since {reason}." if reason else "")
