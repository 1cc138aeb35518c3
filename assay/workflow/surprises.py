"""Where a table to decide on is unlike the log. It is served all the same, though the cause may be another spelling."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from assay.core.errors import DataError
from assay.core.run_files import SETUP_FILE
from assay.data import day_numbers
from assay.data.faults import counted
from assay.data.setup import SetupData
from assay.data.sources import TableReader
from assay.features.look_alikes import misspelt, spelled_out
from assay.features.normalization import STATE
from assay.features.states import States
from assay.serving.load import LoadedPolicy

_LARGE_AS_SECONDS = 1e8
"""Three years."""
_SMALL_AS_DAYS = 1e5


class Surprises:
    def __init__(self, policy: LoadedPolicy) -> None:
        self._own = own = policy.description
        self._known = {name: {"", *texts} for name, texts in own.categories.items()}
        self._unknown: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._undecided = 0
        self._never_allowed = set(own.actions if own.kind == "discrete" else ())
        self._largest = dict.fromkeys(_large_in_the_log(policy), 0.0)

    def count(self, states: States) -> None:
        for name, known in self._known.items():
            if unknown := [text for text in states.categorical[name] if text not in known]:
                self._unknown[name] += len(unknown)
                self._examples.setdefault(name, unknown[0])
        for name, largest in self._largest.items():
            self._largest[name] = np.nanmax(np.abs(states.numeric[name]), initial=largest)
        if self._own.kind != "continuous":
            self._undecided += int((~states.allowed.any(1)).sum())
        self._never_allowed -= set(itertools.compress(self._own.actions, states.allowed.sum(0)))

    def warnings(self, table: TableReader, possible_actions: str | None) -> Iterator[str]:
        yield from table.doubts()
        for name, largest in self._largest.items():
            if 0 < largest < _SMALL_AS_DAYS:
                yield (
                    f"'{name}' goes up to {largest:g} here, and was far larger in training. "
                    f"Does it hold a spreadsheet's day numbers? {day_numbers.REMEDY}"
                )
        for name, rows in self._unknown.items():
            example = self._examples[name]
            yield (
                f"'{name}' has a value that was rare or absent in training in {counted(rows, 'row')}, "
                f"such as {example[:60]!r}."
            ) + "".join(map(_spelled_apart, misspelt([example], self._known[name]).items()))
        if self._own.kind == "discrete":
            yield from self._of_masks(table, possible_actions)
        if self._undecided:
            yield f"The action is empty in {counted(self._undecided, 'row')}, where no known action is allowed."

    def _of_masks(self, table: TableReader, named: str | None) -> Iterator[str]:
        own = self._own
        if mask := own.mask_column(named, table.names):
            for pair in list(misspelt(table.listed_actions(own.log_schema, mask), own.actions).items())[:3]:
                yield f"'{mask}' lists an action that the policy doesn't know.{_spelled_apart(pair)}"
        elif named is None and own.possible_actions:
            yield (
                f"The table has no column '{own.possible_actions}', so every action counted as allowed. "
                "If another column lists the allowed ones, name it with --possible-actions."
            )
        if self._never_allowed:
            yield f"No row allows {', '.join(map(repr, sorted(self._never_allowed)[:10]))}. Actions go by exact name."


def _spelled_apart(pair: tuple[str, str]) -> str:
    return f" {spelled_out(pair)} count as different, and the policy knows the second."


def _large_in_the_log(policy: LoadedPolicy) -> list[str]:
    """The features that may have been times. Only a file in its run folder, or in a registry, can tell."""
    with suppress(DataError, LookupError):
        features = SetupData.load(policy.path.with_name(SETUP_FILE)).normalization_data_map[STATE].features
        sizes = {name: max(map(abs, [*spec.bin_edges, *spec.possible_values, 0])) for name, spec in features.items()}
        return [name for name in policy.description.numeric if sizes.get(name, 0) > _LARGE_AS_SECONDS]
    return []
