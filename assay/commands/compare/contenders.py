"""The two policies of a comparison, each with what is known of the rows that it learned from."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeAlias

from assay.commands.evaluate import GivenPolicy
from assay.core.config.base import dump, parse
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import CONFIG_FILE, DEFAULT_MODEL, RUN_FILE, SETUP_FILE
from assay.core.results.output import Judgement, RLTrainingOutput
from assay.data.dataset import Dataset
from assay.data.io.stored_rows import StoredRows
from assay.data.setup import PreparedLog, SetupData
from assay.registry.version import checksum
from assay.validators.policy_improvement import PolicyImprovement
from assay.validators.seen_rows import SEEN_ROWS
from assay.workflow.config import RunConfig, make_run_config
from assay.workflow.run import load_run
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.stages.prepare import temporary_log

Compared: TypeAlias = RLTrainingOutput | Judgement | str | os.PathLike[str]

_OF_THE_LOG = ("input_table_spec", "model", "reward_options", "resource_options")
_OF_THE_WINDOW = ("schedule", "timezone", "window", "reward_delay")


@dataclass(frozen=True, kw_only=True)
class Contender:
    name: str
    given: GivenPolicy
    log: PreparedLog
    """Its own. A published version keeps none of the rows."""
    settings: dict[str, Any]
    """Its config, as it is dumped."""
    folder: Path | None = None
    """None for a policy that Assay didn't train. Only the rows that it was judged on count as new to that."""
    judged_with: RunConfig | None = None
    """For a result of `evaluate`."""
    split: str = "test"
    period: datetime | None = None
    """Of a recurring run."""

    @classmethod
    def of(cls, compared: Compared, name: str) -> Self:
        if isinstance(compared, Judgement):
            return cls._of_judgement(compared, name)
        if not isinstance(compared, RLTrainingOutput | str | os.PathLike):
            raise ConfigError(
                f"{name} is a {type(compared).__name__}. Give a run's output or folder, or what assay.evaluate returns."
            )
        output = compared if isinstance(compared, RLTrainingOutput) else load_run(compared)
        _require_own_policy(output, name)
        given = GivenPolicy.from_file(output.policy_path)
        return replace(cls._of_folder(output.run_folder, given, name), period=output.period)

    @classmethod
    def _of_folder(cls, folder: Path, given: GivenPolicy, name: str) -> Self:
        recorded = RunRecord.load(folder / RUN_FILE).config if (folder / RUN_FILE).exists() else None
        settings, log = recorded or read_config_file(folder / CONFIG_FILE), SetupData.load(folder / SETUP_FILE).log
        return cls(name=name, given=given, log=log, settings=settings, folder=folder)

    @classmethod
    def _of_judgement(cls, judgement: Judgement, name: str) -> Self:
        config, given = judgement.config, judgement.given
        if not (config and given):
            raise ConfigError(f"{name} was read from a file, which holds no policy. Evaluate that again.")
        for check in (check for check in judgement.validation_result.checks if check.name == SEEN_ROWS):
            raise DataError(f"{name}: {check.reason}")
        if judgement.split == "test" and given.path and given.path.with_name(SETUP_FILE).is_file():
            return replace(cls._of_folder(given.path.parent, given, name), settings=dump(config), judged_with=config)
        if judgement.split == "test" and given.loaded and given.loaded.description.cross_fit:
            raise DataError(f"{name} is cross-fitted, and has no {SETUP_FILE} beside it. Give its run's folder.")
        log, split = judgement.log, judgement.split
        return cls(name=name, given=given, log=log, settings=dump(config), judged_with=config, split=split)

    @contextmanager
    def with_rows(self) -> Iterator[Self]:
        """`evaluate` keeps no rows, so its table is prepared again."""
        if self.folder or not self.judged_with:
            yield self
            return
        with temporary_log(self.judged_with, self.given.actions) as log:
            if (log.fingerprint, log.split_rule) != (self.log.fingerprint, self.log.split_rule):
                raise DataError(f"The table or the split of {self.name} has changed since. Evaluate it again.")
            yield replace(self, log=self.log.relocated(lambda _: log.train.location))

    @property
    def judged(self) -> Dataset | None:
        """The rows of its own log that are new to it."""
        return self.log.whole if self.split == "all" else self.log.judged

    @property
    def has_rows(self) -> bool:
        try:
            StoredRows(self.log.train.location)
        except DataError:
            return False
        return True

    @property
    def knows_all_it_saw(self) -> bool:
        """Whether it learned from its own log alone."""
        return self.folder is not None and not read_config_file(self.folder / CONFIG_FILE).get("warmstart_path")

    @property
    def features(self) -> list[str]:
        own = self.given.loaded.description if self.given.loaded else self.log.schema
        return [*own.numeric, *own.categorical]

    @property
    def gamma(self) -> float:
        """A run's record has it, where its manager's class may not be at hand."""
        if self.folder and not self.judged_with and (self.folder / RUN_FILE).exists():
            return RunRecord.load(self.folder / RUN_FILE).gamma
        return self.config.model.horizon.gamma

    @property
    def config(self) -> RunConfig:
        """What prepares its table again."""
        if self.judged_with:
            return self.judged_with
        keys = {key: self.settings.get(key) for key in _OF_THE_LOG}
        if recurring := self.settings.get("recurring"):
            keys["recurring"] = {key: recurring[key] for key in _OF_THE_WINDOW}
        return make_run_config(keys | {"validator": gates_in(self.settings)})


def gates_in(settings: Mapping[str, Any]) -> list[PolicyImprovement]:
    """They say which of the audit's findings are harmless, and whether a log may go without propensities."""
    tag = PolicyImprovement.__name__
    return [parse(PolicyImprovement, each[tag]) for each in settings["validator"] if tag in each]


def _require_own_policy(output: RLTrainingOutput, name: str) -> None:
    """An output outlives its files where a later run has the same folder."""
    folder, verdict = output.run_folder, output.validation_result
    if not output.policy_path.is_file():
        raise DataError(f"The policy of {name}, {output.policy_path}, is missing. If it has moved, use load_run.")
    judged = verdict.checksums.get(DEFAULT_MODEL) if verdict else None
    is_replaced = (folder / RUN_FILE).exists() and RunRecord.load(folder / RUN_FILE).workflow_id != output.workflow_id
    if is_replaced or judged not in (None, checksum(output.policy_path)):
        raise DataError(
            f"{output.policy_path} is no longer the policy of {name}: a later run has replaced it, or it is damaged. "
            "Give each run a folder of its own."
        )
