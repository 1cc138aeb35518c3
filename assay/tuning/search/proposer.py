"""Which trial comes next: those of an earlier attempt, the first points, and then the searcher's."""

import itertools
from collections import deque
from typing import Any

from ray.tune.search import Searcher

from assay.tuning.options import TuningOptions
from assay.tuning.search.searchers import ModelBasedSearcher
from assay.tuning.search.space import SearchSpace
from assay.tuning.search.tunables import Params
from assay.tuning.state import SweepState, TrialEntry
from assay.tuning.trials.trial import NAME_KEY

DRAWS_TO_EXHAUSTION = 2000
"""After this many draws in a row that were all tried, besides a grid's cells, a finite space counts as done."""


class Proposer(Searcher):
    """Enters each trial in the sweep's state, and proposes no configuration twice.

    What the live version's sweep tried comes again only once the space has nothing else.
    """

    def __init__(
        self,
        options: TuningOptions,
        space: SearchSpace,
        searcher: ModelBasedSearcher | None,
        state: SweepState,
        seed: int,
    ) -> None:
        super().__init__()
        self.total = space.count_trials(options)
        self._space, self._searcher, self._state = space, searcher, state
        remembered = state.memory.tried if state.memory else []
        self._remembered = {space.identity(point) for point in map(space.carried_over, remembered) if point}
        points = self._first_points(options)
        self._earlier = deque(state.entries.values())
        self._points = deque(points[len(self._earlier) :])
        # Periods that try only part of a grid would otherwise all try its first cells.
        first_cell = seed % space.grid_size if state.memory and self.total < space.grid_size else 0
        # A resumed sweep draws the same again, and passes over what it has tried.
        self._draws = space.draws(max(self.total - len(points), 1), seed, first_cell)
        self._second_draws = space.draws(max(self.total - len(points), 1), seed, first_cell)
        self._tried = {space.identity(entry.params) for entry in self._earlier}
        self._identities: dict[str, str] = {}
        self._names: dict[str, str] = {}
        if searcher and self._earlier:
            searcher.restore(state.folder)

    def set_search_properties(self, *args: Any, **kwargs: Any) -> bool:
        return True

    def suggest(self, trial_id: str) -> Params | str | None:
        entry = self._earlier.popleft() if self._earlier else self._new_entry()
        if not isinstance(entry, TrialEntry):
            return entry
        self._names[trial_id] = entry.name
        return {NAME_KEY: entry.name} | self._state.latest_params(entry.name)

    def whole_population(self) -> list[Params]:
        """Every trial at once, for population-based training."""
        proposals = (self.suggest(str(number)) for number in range(self.total))
        return [proposal for proposal in proposals if isinstance(proposal, dict)]

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        entry = self._state.entries[self._names[trial_id]]
        if self._searcher is None or entry.ended:
            return  # an earlier attempt has told it
        value = None if error else self._state.summary(entry.name).metric
        if entry.advised:
            self._searcher.tell(entry.name, value)
        else:
            self._searcher.tell_unasked(entry.params, value)
        self._searcher.save(self._state.folder)

    def _first_points(self, options: TuningOptions) -> list[Params]:
        """The live version's winner leads, where the user's own points leave room for it."""
        space, memory = self._space, self._state.memory
        points = space.first_points(options.points_to_evaluate)
        if not (winner := memory and memory.winner and space.carried_over(memory.winner)):
            return points
        others = [point for point in points if space.identity(point) != space.identity(winner)]
        if options.points_to_evaluate is None:  # the config's own values have had their turn, unless they are new
            return [winner, *(point for point in others if space.identity(point) not in self._remembered)][: self.total]
        return [winner, *others] if len(others) < self.total else points

    def _new_entry(self) -> TrialEntry | str | None:
        if self._points:
            return self._enter(self._points.popleft())
        if self._searcher:
            name = self._state.next_name
            proposal = self._searcher.ask(name)
            if not isinstance(proposal, dict):
                return proposal
            if self._is_new(proposal):
                return self._enter(proposal, advised=True)
            self._searcher.tell(name, None)
        most = DRAWS_TO_EXHAUSTION + self._space.grid_size
        drawn = next(filter(self._is_new, itertools.islice(self._draws, most)), None)
        if drawn is None and self._remembered:
            again = itertools.islice(self._second_draws, most)
            drawn = next((params for params in again if self._identity(params) not in self._tried), None)
        return Searcher.FINISHED if drawn is None else self._enter(drawn)

    def _is_new(self, params: Params) -> bool:
        identity = self._identity(params)
        return identity not in self._tried and identity not in self._remembered

    def _identity(self, params: Params) -> str:
        key = repr(params)
        if key not in self._identities:
            self._identities[key] = self._space.identity(params)
        return self._identities[key]

    def _enter(self, params: Params, advised: bool = False) -> TrialEntry:
        self._tried.add(self._space.identity(params))
        if self._searcher:
            self._searcher.save(self._state.folder)  # first, so that it knows every trial that the sweep's state does
        return self._state.add(params, advised)
