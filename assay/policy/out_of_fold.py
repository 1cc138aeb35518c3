"""A cross-fitted policy as it is judged: each logged state goes to the fold policy that never saw it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Integers
from assay.core.errors import AssayError
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States


def draws_of(states: States) -> Integers:
    if states.draw is None:
        raise AssayError(
            "A cross-fitted policy is judged out of fold, and these states belong to no fold. Derive them from the "
            "log's, with `take` or `dataclasses.replace`."
        )
    return states.draw


@dataclass(frozen=True)
class OutOfFold:
    """Folds are drawn evenly and at random, so on average this decides as the even mixture of its `members` does."""

    members: Sequence[Policy]
    """By the fold that each didn't learn from."""
    draws: Callable[[States], Integers] = draws_of
    """The hashes under the seed of the run that trained them."""

    def folds(self, states: States) -> Integers:
        """[S]. By the hash's remainder, so that any range of hashes, such as a test split, holds the folds evenly."""
        return self.draws(states) % len(self.members)

    def __call__(self, states: States) -> Decisions:
        fold = self.folds(states)
        groups = {number: np.flatnonzero(fold == number) for number in np.unique(fold)}
        parts = [(rows, self.members[number](states.take(rows))) for number, rows in groups.items()]
        return (parts[0][1] if parts else Decisions).gathered(parts, states)
