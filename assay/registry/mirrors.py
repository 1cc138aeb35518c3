"""Moving the live pointer of several registries together, as far as each can be reached."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import AssayError, ConfigError, DataError
from assay.registry.registry import Registry


@dataclass(frozen=True)
class Switch:
    leader: Registry
    """The registry that the others followed."""
    before: int | None
    live: int
    missed: dict[Path, str]
    """By folder, why a registry is unchanged."""


def promote_all(registries: Sequence[Registry], number: int | None, reason: str) -> Switch:
    leader = registries[0]
    before, live = leader.linked_number(), leader.promote(number, reason)
    return Switch(leader, before, live, _lead(leader, registries, reason, may_fill=True))


def roll_back_all(registries: Sequence[Registry], number: int | None, reason: str) -> Switch:
    """A rollback that missed a registry is finished before another begins, so a retry goes no further back."""
    may_lead = registries if number is None else registries[:1]  # a version's number is the first registry's
    if leader := _rollback_to_finish(may_lead, number):
        before = leader.linked_number()
        leader.promote(leader.last_live_number(), reason)  # in case its link has been lost since
    else:
        leader, before = _roll_back_one(may_lead, number, reason, unfinished=len(registries) > 1)
    live = leader.live_number()
    assert live is not None
    return Switch(leader, before, live, _lead(leader, registries, reason, may_fill=False))


def _rollback_to_finish(registries: Sequence[Registry], number: int | None) -> Registry | None:
    for registry in registries:
        with suppress(AssayError, OSError):
            last = registry.journal().last_switch()
            if last is None or last.action != "rolled_back_to":
                continue
            if last.unfinished if number is None else last.version == number:
                return registry
    return None


def _roll_back_one(
    registries: Sequence[Registry], number: int | None, reason: str, unfinished: bool
) -> tuple[Registry, int | None]:
    """The first that can be."""
    errors: list[Exception] = []
    for registry in registries:
        try:
            before = registry.last_live_number()
            registry.rollback(number, reason, unfinished=unfinished)
            return registry, before
        except (AssayError, OSError) as error:
            errors.append(error)
            if isinstance(error, ConfigError) and registry.numbers():  # it is sound, and has nothing to go back to
                break
    raise errors[0]


def _lead(leader: Registry, registries: Sequence[Registry], reason: str, *, may_fill: bool) -> dict[Path, str]:
    missed = {}
    for registry in registries:
        try:
            if registry.folder != leader.folder:
                _follow(registry, leader, reason, may_fill=may_fill)
        except (AssayError, OSError) as error:
            missed[registry.folder] = str(error)
    if not missed:
        for registry in registries:
            registry.finish_rollback()
    return missed


def _follow(mirror: Registry, leader: Registry, reason: str, *, may_fill: bool) -> None:
    wanted, journal = leader.live(), leader.journal()
    last = journal.last_switch()
    assert wanted is not None and last is not None
    if mirror.numbers() and not mirror.journal().publication_keys() & journal.publication_keys():
        raise DataError(
            f"It has no version in common with {leader.folder}, so it is no mirror. Check its path and name."
        )
    if not (mirror.numbers() or may_fill):  # writing would hide that its disk isn't mounted
        raise DataError(f"It holds no version. If it is new, `assay models promote CONFIG {wanted.version}` fills it.")
    with mirror.locked():
        alike = [number for number, each in mirror.entries().items() if each.publication_key == wanted.publication_key]
        copies = mirror.readable(reversed(alike))
        number = next((copy.version for copy in copies if not copy.damaged_files()), None) or mirror.add_copy(wanted)
        if number != mirror.linked_number():
            mirror.switch(number, last.action, reason)
