"""A tree as sentences."""

from collections.abc import Iterator
from datetime import UTC, datetime

from assay.core.results.solution import Split, Tree
from assay.core.wording import percent

Path = tuple[tuple[Split, bool], ...]
"""The splits above a node, each with whether its rows passed."""


def rules_in_words(tree: Tree) -> list[str]:
    """One for each leaf, as in `If days > 90 and tier is 'new': offer (12% of decisions)`."""
    if tree.split is None:
        return [f"Always: {tree.action}"]
    return [
        f"If {' and '.join(conditions)}: {leaf.action} ({percent(leaf.share)} of decisions)"
        for conditions, leaf in leaves_in_words(tree)
    ]


def leaves_in_words(tree: Tree) -> list[tuple[list[str], Tree]]:
    """Each leaf, after the conditions that lead to it."""
    return [(_conditions(path), leaf) for path, leaf in _paths(tree, ())]


def condition_in_words(split: Split, passes: bool, may_be_missing: bool = True) -> str:
    if split.test == "given":
        return f"{split.feature} is {'given' if passes else 'missing'}"
    if split.test == "in":
        values = [repr(text) for text in split.texts] or [_value(number, split) for number in split.numbers]
        listed = f"{'one' if passes else 'none'} of {', '.join(values)}" if values[1:] else values[0]
        return f"{split.feature} is {'not ' * (not passes and not values[1:])}{listed}"
    is_low = (split.test == "<=") == passes
    if split.kind == "flag":
        test = f"is {'false' if is_low else 'true'}"
    else:
        test = f"{'<=' if is_low else '>'} {_value(split.numbers[0], split)}"
    return f"{split.feature} {test}{' (or missing)' * (split.saw_missing and may_be_missing and not passes)}"


def _paths(tree: Tree, path: Path) -> Iterator[tuple[Path, Tree]]:
    if tree.split is None:
        yield path, tree
    else:
        for passes, branch in zip((True, False), tree.branches, strict=True):
            yield from _paths(branch, (*path, (tree.split, passes)))


def _conditions(path: Path) -> list[str]:
    """Of several bounds on one side of a feature the last is the tightest, and stands for them all."""
    given = {split.feature for split, passes in path if passes}
    missing = {split.feature for split, passes in path if split.test == "given" and not passes}
    bounded = {split.feature for split, _ in path if split.test in ("<=", ">")}
    conditions: dict[object, str] = {}
    for place, (split, passes) in enumerate(path):
        if split.feature in (bounded - missing if split.test == "given" else missing):
            continue  # a bound says that the value is given, and says nothing of a missing one
        side = (split.feature, (split.test == "<=") == passes) if split.test in ("<=", ">") else place
        if split.test == "in" and passes:  # it lists only values that the tests above let through
            for above, (other, _) in enumerate(path[:place]):
                if (other.feature, other.test) == (split.feature, "in"):
                    conditions.pop(above, None)
        conditions[side] = condition_in_words(split, passes, split.feature not in given)
    return list(conditions.values())


def _value(number: float, split: Split) -> str:
    if split.kind == "time":
        return datetime.fromtimestamp(number, UTC).replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
    return f"{number:.15g}"
