"""Retraining must not undo a rollback or a retirement.

The rows that made a withdrawn version look good are still in the log, so the next candidate is likely to be the same
policy under a new number.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from assay.core.arrays import Flags, Floats, Rows
from assay.core.errors import DataError
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.data.episodes import Episodes
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.registry.version import Version
from assay.serving.load import LoadedPolicy, load_policy
from assay.validators.base import ValidationContext, Validator
from assay.validators.held_out import out_of_fold, split_rule_of, unseen_episodes, why_seen

NEAR = 0.25
"""A candidate repeats a version if it is within this share of that version's distance from what serves now."""


@dataclass(frozen=True, kw_only=True)
class NoComeback(Validator):
    """Added after a withdrawal, and never named in a config."""

    live: Version | None
    withdrawn: Mapping[int, Path]
    """The policy file of each version that was rolled back or retired."""
    withdrawn_damaged: frozenset[int]
    """Those that were damaged when they were withdrawn, which may have been the reason."""

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        space, live, new_to_live = context.setup.log.schema.action_space, None, np.ones(context.episodes.count, bool)
        if self.live:
            live, new_to_live = _held_out(load_policy(self.live.policy_path), context)
        for number, path in self.withdrawn.items():
            try:
                policy = load_policy(path)
            except DataError:
                if number in self.withdrawn_damaged:
                    continue
                reason = (
                    f"Version {number} was withdrawn and has been damaged since, so this may be the same policy. "
                    f"Restore {path} from a copy, or remove its folder to forget that version."
                )
                return Check(self.tag, False, reason)
            try:
                withdrawn, new_to_it = _held_out(policy, context)
                shared = new_to_live & new_to_it
                episodes = context.episodes.select(shared if shared.any() else new_to_it)
                states = episodes.representative_states()
                own = _distance(context.policy, withdrawn, states, space)
                usual = (
                    _distance(live, withdrawn, states, space) if live else _from_fallback(withdrawn, episodes, space)
                )
            except DataError:
                continue  # it doesn't run on today's features and actions, so the candidate is another policy
            if own < NEAR * usual:
                reason = (
                    f"The policy decides almost as version {number} does, which was withdrawn. "
                    f"Fix what was wrong with it or, if nothing was: assay models promote CONFIG {number}"
                )
                return Check(self.tag, False, reason)
        return Check(self.tag, True, "The policy repeats no version that was withdrawn.")


def _held_out(loaded: LoadedPolicy, context: ValidationContext) -> tuple[Policy, Flags]:
    """A version, and the episodes [E] that are new to it. No reward is read, so where none is known to be, all do."""
    log, every = context.setup.log, np.ones(context.episodes.count, bool)
    with suppress(DataError):  # of a version that has lost its setup
        if not why_seen(rule := split_rule_of(loaded.path.parent), log):
            unseen = unseen_episodes(rule, log, context.episodes)
            return out_of_fold(loaded, log), unseen if unseen is not None and unseen.any() else every
    return loaded.for_log(log.schema), every


def _distance(one: Policy, other: Policy, states: States, space: ActionSpace) -> float:
    return float(by_block(lambda _, some: space.distance(one(some), other(some)), states).mean())


def _from_fallback(policy: Policy, episodes: Episodes, space: ActionSpace) -> float:
    """Where no version is live. The logged actions stand for what serves, unless they are mostly the policy's own.

    Then a choice at random is further from it, and stands in.
    """

    def distances(rows: Rows, states: States) -> Floats:
        own = policy(states)
        others = space.certain(episodes.action[rows], states), space.with_exploration(own, states, 1.0)
        return np.stack([space.distance(own, other) for other in others], 1)

    return max(map(episodes.mean, by_block(distances, episodes.states.take(slice(len(episodes)))).T))
