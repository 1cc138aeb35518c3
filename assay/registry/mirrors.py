"""What a mirror must do to serve what the leading registry does, and doing so where the mirror is a registry too."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from assay.core.errors import AssayError, DataError
from assay.registry.journal import PASSED, Change
from assay.registry.registry import Registry


@dataclass(frozen=True)
class Switch:
    leader: Registry
    """The registry that the others followed."""
    before: int | None
    live: int | None
    missed: dict[str, str]
    """By its place, why a publisher is unchanged."""


def leader_among(registries: Sequence[Registry]) -> Registry:
    """The first, unless it was out of reach when a version was withdrawn, and has not changed since."""
    for mirror in registries[1:]:
        with suppress(AssayError, OSError):
            last = mirror.journal().last_switch()
            if last and last.unfinished and last.withdraws and not _has_switched_since(registries[0], last):
                return mirror
    return registries[0]


def switches_due(leader: Registry, served: str | None, *, by_hand: bool, requires_approval: bool) -> list[Change]:
    """Of the leader's, those that a mirror has to make which serves the version with the publication key `served`."""
    journal = leader.journal()
    last, number = journal.last_switch(), journal.published_as(served) if served else None
    assert last is not None
    if served and number is None and not by_hand:
        raise DataError(
            f"It serves a version that {leader.folder} doesn't know, so nothing was compared with that one. "
            "If it should follow all the same, name the right version in `assay models promote`."
        )
    due = [] if requires_approval and last.reason == PASSED and not by_hand else [last]
    withdrawal = journal.last_withdrawal()
    if number and journal.is_withdrawn(number) and withdrawal and withdrawal is not last:
        return [withdrawal, *due]
    return due


def follow(mirror: Registry, leader: Registry, *, by_hand: bool, may_fill: bool, requires_approval: bool) -> bool:
    """Whether the mirror had to change."""
    if mirror.numbers() and not mirror.journal().publication_keys() & leader.journal().publication_keys():
        raise DataError(
            f"It has no version in common with {leader.folder}, so it is no mirror. Check its path and name."
        )
    if not (mirror.numbers() or may_fill):
        raise no_versions(leader)
    with mirror.locked():
        before, served = mirror.linked_number(), mirror.journal().key_of(mirror.last_live_number())
        for change in switches_due(leader, served, by_hand=by_hand, requires_approval=requires_approval):
            _repeat(change, mirror, leader, by_hand=by_hand)
        return mirror.linked_number() != before


def no_versions(leader: Registry) -> DataError:
    """Of an empty mirror. Writing to it would hide that its disk isn't mounted."""
    live = leader.last_live_number()
    remedy = f"`assay models promote CONFIG {live}`" if live else "the next version"
    return DataError(f"It holds no version. If it is new, {remedy} fills it.")


def _repeat(change: Change, mirror: Registry, leader: Registry, *, by_hand: bool) -> None:
    if change.action == "retired" or change.version not in leader.numbers():  # of a withdrawal long ago
        if mirror.last_live_number():
            mirror.retire(change.reason)
        return
    wanted = leader.version(change.version)
    alike = [number for number, each in mirror.entries().items() if each.publication_key == wanted.publication_key]
    copies = mirror.readable(reversed(alike))
    number = next((copy.version for copy in copies if not copy.damaged_files()), None) or mirror.add_copy(wanted)
    if number == mirror.linked_number():
        return
    was_overruled = change.reason == PASSED or _has_switched_since(mirror, change)
    if not by_hand and was_overruled and mirror.journal().is_withdrawn(number):
        raise DataError(
            f"Its copy of version {change.version} was withdrawn there alone. Withdraw that version everywhere, "
            f"or bring it back with `assay models promote CONFIG {change.version}`."
        )
    mirror.switch(number, change.action, change.reason)


def _has_switched_since(registry: Registry, change: Change) -> bool:
    last = registry.journal().last_switch()
    return last is not None and last.time > change.time  # both are in UTC
