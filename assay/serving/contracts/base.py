"""The serving contract: how a file is called, and what its outputs must be like."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.core.errors import ConfigError, DataError
from assay.data.schema import LogSchema
from assay.data.table_reader import TableReader
from assay.features.normalization import split_vectors
from assay.policy.action_spaces.base import ActionKind, ActionSpace
from assay.policy.action_spaces.union import ACTION_SPACES
from assay.policy.blocks import blocks, places_in
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.serving.description import Description, ModuleKind
from assay.serving.plain_table import AnyTable
from assay.serving.runtimes.base import Inputs, Outputs
from assay.serving.skew.baseline import MOST_ELEMENTS

TOLERANCE = 1e-4
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Contract:
    """The call of any exported module."""

    description: Description

    kind: ClassVar[ModuleKind]
    ragged_inputs: ClassVar[tuple[str, ...]] = ()
    """Those of `further_inputs` whose second axis has no fixed length."""

    def first_axis(self, name: str) -> str:
        """What that of the input `name` counts."""
        return "rows"

    def described_with(self, probe: States) -> Description:
        """With what a file holds of the log that these states are from."""
        return self.description

    def further_inputs(self, states: States) -> dict[str, NDArray[Any]]:
        """The arrays that follow the features."""
        return {}

    def inputs(self, states: States) -> Inputs:
        numeric = {name: np.asarray(states.numeric[name], float) for name in self.description.numeric}
        categorical = {name: states.categorical[name] for name in self.description.categorical}
        if not (further := self.further_inputs(states)) and not numeric and not categorical:
            numeric = {"rows": np.zeros(len(states))}  # nothing else would say how many there are
        return Inputs(numeric, categorical, further)

    def for_one_call(self, states: States, most_rows: int) -> States:
        """Some of the first states, to try a file on."""
        return states.take(slice(most_rows))

    def example(self, probe: States, size: int) -> States:
        """For an exporter: every axis that may vary grows with `size`. One of length 1 would pass for fixed."""
        return probe.take(np.zeros(size, dtype=int))

    def test_cases(self, probe: States) -> dict[str, States]:
        """Logged states, and harder ones made from them."""
        texts = np.resize(np.array(["", "\0unseen"], dtype=object), len(probe))
        numeric = {name: np.full_like(values, np.nan) for name, values in probe.numeric.items()}
        unknown = replace(probe, numeric=numeric, categorical=dict.fromkeys(probe.categorical, texts))
        return {"logged rows": probe, "one row": probe.take(slice(1)), "missing values and unseen categories": unknown}

    def breach(self, outputs: Outputs, states: States) -> str | None:
        """What is wrong with the outputs, if anything."""
        return None

    def in_pieces(self, call: Callable[[States], Outputs], states: States) -> Outputs:
        """Bounds the memory of a call."""
        if len(states) <= ROWS_AT_ONCE:
            return call(states)
        starts = range(0, len(states), ROWS_AT_ONCE)
        pieces = [call(states.take(slice(start, start + ROWS_AT_ONCE))) for start in starts]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def as_decisions(self, outputs: Outputs) -> Decisions:
        """Of the outputs that `in_pieces` gave."""
        return as_decisions(outputs)

    def feature_columns(self, states: States) -> dict[str, NDArray[Any]]:
        """One array for each feature, under its name in `baselines`."""
        numeric = {name: each[:, :MOST_ELEMENTS] if each.ndim > 1 else each for name, each in states.numeric.items()}
        return {**split_vectors(numeric), **states.categorical}

    def seldom_allowed(self, states: States) -> list[str]:
        return []


class PolicyContract(Contract, ABC):
    """Of a module that decides."""

    kind: ClassVar[ActionKind]
    most_rows: ClassVar[int] = 65_536
    """In one piece of a table."""

    @staticmethod
    def action_name(written: Any) -> Any:
        """From an entry of `actions` in a file from elsewhere."""
        return written

    @property
    def space(self) -> ActionSpace:
        own = self.description
        return ACTION_SPACES[self.kind](own.actions, own.action_low, own.action_high, own.slate_size)

    @property
    def table_schema(self) -> LogSchema:
        """Of a table that holds this policy's states. Its actions are the policy's, and then their aliases."""
        own = self.description
        return LogSchema(
            kind=self.kind,
            actions=[*own.actions, *own.action_aliases],
            numeric=own.numeric,
            categorical=own.categorical,
            vector_sizes=own.vector_sizes,
            has_propensities=False,
            sequential=False,
        )

    @abstractmethod
    def shapes(self, outputs: Outputs, allowed: Flags) -> dict[str, list[int]]:
        """Of each output that is due."""

    @abstractmethod
    def breach_of_values(self, outputs: Outputs, allowed: Flags) -> str | None: ...

    def breach(self, outputs: Outputs, states: States) -> str | None:
        if not outputs:
            return "it returns no dictionary of tensors"
        allowed = states.allowed
        for name, shape in self.shapes(outputs, allowed).items():
            if name not in outputs:
                return f"it returns no `{name}`"
            if list(outputs[name].shape) != shape:
                return f"`{name}` has the shape {list(outputs[name].shape)}, where {shape} is due"
            if not np.isfinite(outputs[name][allowed] if name == "scores" else outputs[name]).all():
                return f"`{name}` is not finite"
        return self.breach_of_values(outputs, allowed)

    def decisions(
        self, call: Callable[[States], Outputs], states: States, rng: np.random.Generator | None
    ) -> dict[str, pa.ChunkedArray]:
        """A table's `columns`. The noise is drawn row by row, so it doesn't depend on how the table is cut up."""
        noise, pieces, tables = self.space.noise(rng, len(states)) if rng else None, blocks(states), []
        for rows in pieces:
            some = states.take(rows)
            tables.append(pa.table(self.columns(call(some), some.allowed, None if noise is None else noise[rows])))
        table = pa.concat_tables(tables).take(places_in(pieces, states))
        return dict(zip(table.column_names, table.columns, strict=True))

    @abstractmethod
    def columns(self, outputs: Outputs, allowed: Flags, noise: Floats | None) -> dict[str, Any]:
        """With `noise` each action is drawn, and has its probability. Without, it is the likeliest.

        That one has no `action_probability`: whoever always takes it follows another policy than the file's.
        """

    def column_types(self) -> dict[str, pa.DataType | None]:
        """Of the likeliest decisions. None where the type depends on the table."""
        allowed = np.ones((1, len(self.description.actions) or 1), bool)
        blank = {name: np.zeros(shape) for name, shape in self.shapes({}, allowed).items()}
        return {column.name: column.type for column in pa.table(self.columns(blank, allowed, None)).schema}

    @abstractmethod
    def mask_column(self, named: str | None, columns: Collection[str]) -> str | None:
        """Which of a table's columns lists the allowed actions: the `named` one, or else the one that the log had."""

    def open_items(self, table: TableReader, possible_actions: str | None) -> list[str]:
        """Find the items that a table offers, before its states are read. Gives the columns that answers must keep."""
        if table.item_table is not None:
            raise ConfigError(f"An item table is for a policy that chooses among items, and this one is {self.kind}.")
        return []

    def mask_findings(self, table: AnyTable, mask: str | None, was_named: bool) -> Iterable[str]:
        """Where that column, or its absence, is unlike the log."""
        return ()

    def require_log(self, schema: LogSchema, file: object) -> None:
        """Raise unless the policy in `file` can decide on that log's states. Actions are matched by name."""
        own = self.description
        if own.kind != schema.kind:
            raise DataError(f"{file} is for {own.kind} actions, and the log's are {schema.kind}.")
        own.require(schema.numeric, schema.categorical, "columns.state_features")
        if not self.space.matches(schema.action_space):
            raise DataError(
                f"The actions of {file} ({', '.join(sorted(own.actions)[:10])}) are not the log's "
                f"({', '.join(sorted(schema.actions)[:10])}). They are matched by name."
            )

    def from_log(self, states: States, logged: list[str]) -> States:
        """The states of a log whose `LogSchema.actions` are `logged`, in the file's order of actions."""
        return states

    def to_log(self, outputs: Outputs, logged: list[str]) -> Decisions:
        """The file's decisions, in the log's order."""
        return self.as_decisions(outputs)


def as_decisions(outputs: Outputs) -> Decisions:
    names = [name for name in ("probabilities", "action", "spread") if name in outputs]
    return Decisions(**{name: outputs[name].astype(float) for name in names})


def positions(names: list[str], among: list[str]) -> list[int]:
    """Of an action's features. A single one needs no name."""
    return [among.index(name) for name in names] if len(names) > 1 else [0]
