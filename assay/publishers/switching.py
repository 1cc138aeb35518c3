"""Changing the live version, and having every publisher follow, at once or when it can be reached again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from assay.core.console import note, warn
from assay.core.errors import AssayError, ConfigError
from assay.publishers.base import Follower, Publisher, cause_of
from assay.publishers.file_system import registries, registry_publishers
from assay.publishers.remote import CopiesDiffer, sole_keeper
from assay.registry.mirrors import Switch, leader_among
from assay.registry.registry import Registry


def withdraw(publishers: Sequence[Publisher], version: int, reason: str, *, may_go_back: bool = True) -> Switch:
    """Take `version` out of service: back to the one before it, if there is one and it may, or to no version at all.

    If it is not the live one, nothing is withdrawn, so that one alarm can be acted on twice.
    """
    first = _first(publishers)
    with first.locked():
        before = first.last_live_number()
        if before == version and may_go_back and first.rollback_target():
            first.rollback(None, reason, unfinished=_has_followers(publishers))
        elif before == version:
            first.retire(reason, unfinished=_has_followers(publishers))
    return _switched(publishers, first, before)


def promote(publishers: Sequence[Publisher], number: int | None, reason: str) -> Switch:
    first = _first(publishers)
    before = first.linked_number()
    first.promote(number, reason, unfinished=_has_followers(publishers))
    return _switched(publishers, first, before, may_fill=True)


def roll_back(publishers: Sequence[Publisher], number: int | None, reason: str) -> Switch:
    """A rollback that missed a publisher is finished before another begins, so a retry goes no further back."""
    first, unfinished = _first(publishers), _has_followers(publishers)
    may_lead = registries(publishers) if number is None else [first]  # a version's number is the first registry's
    if leader := _rollback_to_finish(may_lead, number):
        before = leader.linked_number()
        leader.promote(leader.last_live_number(), reason)  # in case its link has been lost since
    else:
        leader, before = _in_any(may_lead, lambda each: each.rollback(number, reason, unfinished=unfinished))
    return _switched(publishers, leader, before)


def retire(publishers: Sequence[Publisher], reason: str) -> Switch:
    _first(publishers)
    unfinished = _has_followers(publishers)
    leader, before = _in_any(registries(publishers), lambda each: each.retire(reason, unfinished=unfinished))
    return _switched(publishers, leader, before)


def catch_up(publishers: Sequence[Publisher]) -> list[str]:
    """Bring each publisher to the live version, and return a warning for each that is still behind."""
    if not registries(publishers):
        return []
    if unreached := restore(publishers):
        return [unreached]
    missed = _lead(publishers, leader_among(registries(publishers)), by_hand=False)
    return [f"{place} may not serve the live version: {cause}" for place, cause in missed.items()]


@contextmanager
def in_step(publishers: Sequence[Publisher]) -> Iterator[None]:
    """Around a verdict: the version to beat is the right one, and a store that keeps the count of attempts gets it."""
    for warning in (behind := catch_up(publishers)):
        warn(warning)
    yield
    if (keeper := sole_keeper(publishers)) and not behind:
        try:
            keeper.back_up(may_fill=False)
        except Exception as error:
            warn(f"{keeper.place} lacks this attempt until the next command: {cause_of(error)}")


def is_behind(publishers: Sequence[Publisher]) -> bool:
    """Whether a publisher is known to have missed a switch. It asks no server."""
    served = set()
    for registry in registries(publishers):
        with suppress(AssayError, OSError):
            journal = registry.journal()
            if (last := journal.last_switch()) and last.unfinished:
                return True
            served.add(journal.key_of(registry.last_live_number()))
    return len(served) > 1


def restore(publishers: Sequence[Publisher]) -> str | None:
    """Where a remote store keeps the registry, fetch what this machine lacks of it. Returns why that failed."""
    if keeper := sole_keeper(publishers):
        try:
            keeper.restore()
        except CopiesDiffer:
            raise
        except Exception as error:
            return f"{keeper.place} can't be read, so {keeper.local.registry.folder} stands for it: {cause_of(error)}"
    return None


def _first(publishers: Sequence[Publisher]) -> Registry:
    """The first registry, once it has what happened without it."""
    if unreached := restore(publishers):
        warn(unreached)
    first, leader = registries(publishers)[0], leader_among(registries(publishers))
    if leader.folder != first.folder:
        with suppress(AssayError, OSError):  # it is still out of reach
            registry_publishers(publishers)[0].follow(leader, by_hand=True)
    return first


def _has_followers(publishers: Sequence[Publisher]) -> bool:
    return sole_keeper(publishers) is not None or sum(isinstance(each, Follower) for each in publishers) > 1


def _rollback_to_finish(candidates: Sequence[Registry], number: int | None) -> Registry | None:
    for registry in candidates:
        with suppress(AssayError, OSError):
            last = registry.journal().last_switch()
            if last is None or last.action != "rolled_back_to":
                continue
            if last.unfinished if number is None else last.version == number:
                return registry
    return None


def _in_any(candidates: Sequence[Registry], change: Callable[[Registry], object]) -> tuple[Registry, int | None]:
    """Change the first that can be, and return it with the version that was live in it."""
    errors: list[Exception] = []
    for registry in candidates:
        try:
            before = registry.last_live_number()
            change(registry)
            return registry, before
        except (AssayError, OSError) as error:
            if isinstance(error, ConfigError) and registry.numbers():  # it is sound, and the change makes no sense
                raise
            errors.append(error)
    raise errors[0]


def _switched(publishers: Sequence[Publisher], leader: Registry, before: int | None, may_fill: bool = False) -> Switch:
    return Switch(leader, before, leader.live_number(), _lead(publishers, leader, by_hand=True, may_fill=may_fill))


def _lead(
    publishers: Sequence[Publisher], leader: Registry, *, by_hand: bool, may_fill: bool = False
) -> dict[str, str]:
    """By its place, why a publisher could not follow."""
    missed, keeper = {}, sole_keeper(publishers)
    for publisher in publishers:
        if not isinstance(publisher, Follower) or publisher.place == str(leader.folder):
            continue
        try:
            if publisher is keeper:
                keeper.back_up(may_fill=may_fill)
            has_moved = leader.journal().last_switch() and publisher.follow(leader, by_hand=by_hand, may_fill=may_fill)
            if has_moved and not by_hand:
                note(f"{publisher.place} has caught up with {leader.folder}.")
        except Exception as error:  # a store's client may raise anything
            missed[publisher.place] = cause_of(error)
    if not missed and is_behind(publishers):
        for registry in registries(publishers):
            with suppress(ConfigError, OSError):  # somebody who may only read has looked
                registry.mark_followed()
    return missed
