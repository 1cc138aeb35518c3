"""Loads any policy file that keeps the serving contract. Only a TorchScript file makes this import torch."""

import json
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import SETUP_FILE, VERSION_FILE
from assay.data.schema import LogSchema
from assay.data.setup import SetupData
from assay.data.table_reader import TableReader, open_table
from assay.features.normalization import STATE, NormalizationData
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States
from assay.serving.attribution import Explainer
from assay.serving.contracts.base import PolicyContract
from assay.serving.contracts.union import read_contract
from assay.serving.description import DESCRIPTION_FILE, Description
from assay.serving.plain_table import AnyTable, PlainTable
from assay.serving.raw_rows import as_table
from assay.serving.runtimes.base import Outputs, Runtime, RuntimeFailure
from assay.serving.runtimes.onnx import OnnxRuntime
from assay.serving.skew.baseline import Baseline
from assay.serving.skew.survey import SkewSurvey

if TYPE_CHECKING:
    import pandas as pd

_VALUES_IN_A_PIECE = 2**21
_MOST_FINDINGS = 10
_HOW_TO_INSIST = "If the table is meant as it stands, add --insist, or `insist=True` in Python."


@dataclass(frozen=True)
class LoadedPolicy:
    """A policy file, loaded. Call it on a data frame of raw rows."""

    path: Path
    contract: PolicyContract
    version: str | None
    """The number under which it was published, or else its `model_id`."""
    runtime: Runtime

    @property
    def description(self) -> Description:
        return self.contract.description

    def __call__(
        self,
        rows: Any,
        *,
        possible_actions: str | None = None,
        item_table: Any = None,
        sample: bool = False,
        seed: int | None = None,
        insist: bool = False,
        explain: bool = False,
    ) -> "pd.DataFrame":
        """The decisions on a data frame or a dict of raw values, in the columns that `assay predict` writes.

        A policy for items takes today's from `item_table`, a frame or a path. The default is those that it holds.
        Rows that seem to mean something else than the log's raise a `DataError`, unless you `insist`.
        `explain` adds the three features that most moved each decision, with their Shapley values.
        """
        given, plain = as_table(rows, self.description), None
        if isinstance(given, pa.Table) and item_table is None and self.description.items is None:
            mask = self.contract.mask_column(possible_actions, given.column_names)
            plain = PlainTable.of(given, self.contract.table_schema, mask)
        item_table = os.fspath(item_table) if isinstance(item_table, os.PathLike) else item_table
        with nullcontext(plain) if plain else open_table(given, item_table=item_table) as table:
            ids = self.contract.open_items(table, possible_actions) if isinstance(table, TableReader) else []
            pieces = self.decide_table(table, possible_actions, ids, sample, seed, insist, explain)
            frame = pa.concat_tables(pieces).to_pandas()
        return frame.set_index(rows.index) if isinstance(rows, type(frame)) and not ids else frame

    @property
    def members(self) -> list["LoadedPolicy"]:
        """Of a cross-fitted file: its policies, by the fold that each didn't learn from."""
        from assay.serving.runtimes.torchscript import TorchScriptRuntime

        if not isinstance(self.runtime, TorchScriptRuntime):
            raise DataError(f"{self.path} can't tell its fold policies apart. Judge the TorchScript file instead.")
        folds = range(rule.folds if (rule := self.description.cross_fit) else 0)
        return [replace(self, runtime=self.runtime.of_fold(fold)) for fold in folds]

    @property
    def rows_in_a_piece(self) -> int:
        """Bounds the memory of a piece's features and decisions."""
        own = self.description
        width = len(own.numeric) + len(own.categorical) + sum(own.vector_sizes.values()) + 2 * len(own.actions)
        return max(min(_VALUES_IN_A_PIECE // width, self.contract.most_rows), 1)

    @cached_property
    def trained_features(self) -> NormalizationData | None:
        """Where the file lies beside its run's features, as in a run folder or a registry."""
        with suppress(DataError, LookupError):
            state = SetupData.load(self.path.with_name(SETUP_FILE)).normalization_data_map[STATE]
            if state.columns == self.description.columns:
                return state
        return None

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        if self.description.baselines or not (state := self.trained_features):
            return self.description.baselines
        return {name: Baseline.of_spec(spec) for name, spec in state.features.items() if spec.stddev}

    def decide_table(
        self,
        table: AnyTable,
        possible_actions: str | None,
        keep: Sequence[str],
        sample: bool,
        seed: int | None,
        insist: bool,
        explain: bool = False,
    ) -> Iterator[pa.Table]:
        """The decisions, a piece at a time, in the table's order. A refusal comes last, so use none before the end."""
        sample = sample or self.description.must_draw
        if seed is not None and not sample:
            raise ConfigError("A seed is for drawing actions. Ask to sample, or leave the seed out.")
        rng = np.random.default_rng(seed) if sample else None
        mask = self.contract.mask_column(possible_actions, table.names)
        if not table.rows:
            raise DataError("The table has no rows to decide on.")
        survey = None if insist else SkewSurvey(self.contract, self.baselines, table)
        explainer = None
        for read, kept in table.states(self.contract.table_schema, mask, keep, self.rows_in_a_piece):
            states = self.description.without_aliases(read)
            if survey:
                survey.add(states)
            explainer = explainer or (self.explainer(states) if explain else None)
            yield self.decide(states, dict(zip(kept.column_names, kept.columns, strict=True)), rng, explainer)
        if survey:
            findings = chain(self.contract.mask_findings(table, mask, possible_actions is not None), survey.findings())
            if causes := list(islice(findings, _MOST_FINDINGS)):
                raise DataError("\n".join([*causes, _HOW_TO_INSIST]))

    def explainer(self, table: States) -> Explainer:
        """The `table` gives the typical rows, where the file lies apart from its run's features."""

        def policy(states: States) -> Decisions:
            return self.contract.as_decisions(self.outputs(states))

        return Explainer.of(policy, self.contract.space, self.description, self.trained_features, table)

    def decide(
        self,
        states: States,
        kept: dict[str, Any],
        rng: np.random.Generator | None = None,
        explainer: Explainer | None = None,
    ) -> pa.Table:
        """The decisions, after the `kept` columns. One of those that is named like a decision's gets a prefix."""
        noise = self.contract.space.noise(deepcopy(rng), len(states)) if rng and explainer else None  # the same draws
        columns = self.contract.decisions(self.outputs, states, rng)
        if explainer:
            columns |= explainer.columns(states, noise)
        columns["policy_version"] = pa.repeat(pa.scalar(self.version, pa.string()), len(states))
        taken = {name.lower() for name in columns}
        names = [f"input_{name}" if name.lower() in taken else name for name in kept]
        return pa.table([*kept.values(), *columns.values()], names=[*names, *columns])

    def outputs(self, states: States) -> Outputs:
        """The file's outputs, for states whose actions are in the file's order. Refuses any that break the contract."""
        return self.contract.in_pieces(self._call, states)

    def for_log(self, schema: LogSchema) -> Policy:
        """The policy on that log's states. Actions are matched by name."""
        self.contract.require_log(schema, self.path)

        def decide(logged: States) -> Decisions:
            states = self.contract.from_log(logged, schema.actions)
            if (stuck := (logged.option_counts > 0) & (states.option_counts == 0)).any():
                raise DataError(f"In {stuck.sum():,} rows, the log allows none of the actions that {self.path} knows.")
            return self.contract.to_log(self.outputs(states), schema.actions)

        return decide

    def _call(self, states: States) -> Outputs:
        try:
            outputs = self.runtime(self.contract.inputs(states))
        except RuntimeFailure as failure:
            raise DataError(f"Calling {self.path} fails with {failure}") from None
        if cause := self.contract.breach(outputs, states):
            raise DataError(f"{self.path} breaks the serving contract: {cause}.")
        return outputs


def load_policy(path: str | os.PathLike[str]) -> LoadedPolicy:
    """Load a TorchScript policy, or by its suffix an ONNX one. A file holds code, so load only what you trust."""
    file = _policy_file(path)
    try:
        runtime = _runtime_for(Path(path))(file.read_bytes())
    except RuntimeFailure as cause:
        raise _unreadable(path, cause) from None
    contract = read_contract(runtime.description, str(path))
    return LoadedPolicy(Path(path), contract, _published_number(file) or contract.description.model_id, runtime)


def check_fits_log(path: Path, schema: LogSchema) -> None:
    """Raise as a TorchScript policy's `for_log` would, without waiting for torch. The file is a zip archive."""
    try:
        with zipfile.ZipFile(_policy_file(path)) as archive:
            names = [name for name in archive.namelist() if name.endswith(f"/extra/{DESCRIPTION_FILE}")]
            description = b"".join(map(archive.read, names))
    except zipfile.BadZipFile as cause:
        raise _unreadable(path, cause) from None
    read_contract(description, str(path)).require_log(schema, path)


def _policy_file(path: str | os.PathLike[str]) -> Path:
    file = Path(path).resolve()  # once, since a registry's `live` link can move at any time
    if inside := sorted(Path(path).glob("*.torchscript"), key=lambda found: found.stem != "default_model"):
        raise DataError(f"{path} is a folder. Name the policy's file in it: {inside[0]}")
    if not file.is_file():
        raise DataError(f"There is no policy file at {path}. A run writes default_model.torchscript into its folder.")
    return file


def _runtime_for(path: Path) -> Callable[[bytes], Runtime]:
    if path.suffix.lower() == ".onnx":
        return OnnxRuntime
    from assay.serving.runtimes.torchscript import TorchScriptRuntime

    return TorchScriptRuntime


def _unreadable(path: str | os.PathLike[str], cause: Exception) -> DataError:
    if Path(path).suffix.lower() == ".onnx":
        return DataError(f"{path} is no ONNX file, or is damaged: {cause}")
    return DataError(f"{path} is no TorchScript file, or is damaged. A policy ends in .torchscript or .onnx.")


def _published_number(file: Path) -> str | None:
    """A deployment may have a version.json of its own, which says nothing of the policy."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        version = json.loads(file.with_name(VERSION_FILE).read_bytes())
        if file.name in version["checksums"]:
            return str(version["version"])
    return None
