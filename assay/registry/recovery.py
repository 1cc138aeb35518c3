"""What a registry's log lacks, read from its versions and its link."""

from collections.abc import Mapping, Sequence

from assay.registry.clock import now
from assay.registry.journal import Action, Change, Journal
from assay.registry.version import Version

_UNLOGGED = "found afterwards: done by hand, or by a process that was killed"
_FROM_LINEAGE = "the log was lost: inferred from the versions"
_ASSUMED = "the log was lost: assumed, so that it doesn't come back by itself"


def caught_up(journal: Journal, unlogged: Sequence[int], versions: Mapping[int, Version], live: int | None) -> Journal:
    changes = [*journal.changes, *(_publication(number, versions, _UNLOGGED) for number in unlogged)]
    line = journal.succession()
    if live is not None and [live] != line[-1:]:
        changes.append(_found("rolled_back_to" if live in line else "promoted", live, _UNLOGGED))
    return Journal(changes)


def rebuilt(numbers: Sequence[int], versions: Mapping[int, Version], live: int | None) -> Journal:
    """The live version's ancestors were live before it. Any other may have been rolled back, so counts as that."""
    changes = [_publication(number, versions, _FROM_LINEAGE) for number in numbers]
    if live is None:
        return Journal(changes)
    line = [live]
    while line[0] in versions and (parent := versions[line[0]].parent) is not None and parent not in line:
        line.insert(0, parent)
    changes += [_found("promoted", number, _FROM_LINEAGE) for number in line]
    if others := [number for number in numbers if number not in line]:
        changes += [
            *(_found("promoted", number, _ASSUMED) for number in others),
            _found("rolled_back_to", live, _ASSUMED),
        ]
    return Journal(changes)


def _publication(number: int, versions: Mapping[int, Version], reason: str) -> Change:
    return _found("published", number, reason, versions[number].publication_key if number in versions else None)


def _found(action: Action, number: int, reason: str, key: str | None = None) -> Change:
    time = now().isoformat()
    return Change(time=time, who="unknown", action=action, version=number, reason=reason, publication_key=key)
