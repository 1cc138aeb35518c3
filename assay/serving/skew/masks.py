"""The table's allowed actions against the policy's. Actions come and go, so a new name alone is no finding."""

from collections.abc import Iterable, Iterator, Sequence

from assay.core.errors import suggest
from assay.features.look_alikes import is_typo, respellings, series_of, spelled_out
from assay.serving.description import Description
from assay.serving.skew.distribution import FEWEST_ROWS

_MOST_COMPARED = 100_000


def of_absent_mask(own: Description, columns: Sequence[str]) -> Iterator[str]:
    if own.possible_actions:
        others = [name for name in columns if name not in (*own.numeric, *own.categorical)]
        yield (
            f"The log listed each row's allowed actions in '{own.possible_actions}', and the table has no such column, "
            f"so forbidden actions would be served. {suggest(own.possible_actions, others) + ' ' if others else ''}"
            "Name it with --possible-actions, or `possible_actions=` in Python. '' says that all are allowed."
        )


def of_listed_actions(own: Description, listed: Iterable[str], rows: int, mask: str) -> Iterator[str]:
    actions, meant = own.actions, {own.action_aliases.get(name, name) for name in listed}
    new, gone = sorted(meant - set(actions)), sorted(set(actions) - meant)
    pairs = respellings(new, actions)
    if len(new) * len(actions) <= _MOST_COMPARED:
        pairs = {name: known for name in new for known in actions if is_typo(name, known)} | pairs
    if pairs:
        yield (
            f"In '{mask}', {spelled_out(next(iter(pairs.items())))} count as different, and the policy knows the "
            "second, which it would take for forbidden. Spell actions as the log did."
        )
    elif len(gone) == len(actions) and (new or rows >= FEWEST_ROWS):
        found = f"lists only names such as {new[0][:60]!a}" if new else "is empty"
        yield f"'{mask}' {found}, so no row allows any action. It must list names, as in [{', '.join(gone[:3])}]."
    elif rows >= FEWEST_ROWS:
        series, gone = set(map(series_of, actions)), sorted(set(gone) - set(own.seldom_allowed))
        if gone and (strangers := [name for name in new if series_of(name) not in series]):
            yield (
                f"'{mask}' lists {strangers[0][:60]!a}, which the policy doesn't know, and never its action "
                f"{gone[0][:60]!a}. If an action was renamed, spell it as the log did."
            )
