"""Training a version again from its lineage, and comparing the weights. Nothing is judged or published."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import torch

from assay.commands.retrain.recipe import parent_weights, recipes
from assay.commands.retrain.rows import find_rows
from assay.core.config.yaml_file import read_config_file
from assay.core.console import warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import BEST_WEIGHTS_FILE, CONFIG_FILE, SETUP_FILE
from assay.core.records import Record
from assay.data.prepare.request import Window
from assay.data.setup import SetupData
from assay.registry.lineage import Lineage
from assay.registry.registry import Registry
from assay.registry.version import Version
from assay.training.checkpoint import read_best
from assay.workflow.config import RunConfig
from assay.workflow.pipeline import fit_policy
from assay.workflow.run import RunInputs
from assay.workflow.run_folder.folder import choose
from assay.workflow.run_folder.opening import open_run
from assay.workflow.run_folder.origin import machine
from assay.workflow.run_folder.run_record import library_versions
from assay.workflow.stages.prepare import prepare

_MAY_BE_SET = ("publisher", "input_table_spec", "warmstart_path")


@dataclass(frozen=True, kw_only=True)
class Retraining(Record):
    version: int
    run_folder: str
    same_weights: bool
    differences: list[str]
    """Between the libraries and the machine of then and of now."""

    @property
    def text(self) -> str:
        done = f"Version {self.version} was trained again in {self.run_folder}"
        if self.same_weights:
            return f"{done}, to the very same weights. Nothing was published."
        causes = self.differences or [
            "Nothing that its lineage records. A GPU, a plug-in's code or a file that the config names may differ."
        ]
        return "\n".join([f"{done}, and its weights differ. What is not as it was:", *(f"  {each}" for each in causes)])


def retrain(
    registry: Registry, number: int, config_file: Path, settings: Iterable[str], out: Path | None
) -> Retraining:
    """`config_file` says where the tables are today, and holds the secrets. All else comes from the version."""
    for key in (setting.partition("=")[0].strip() for setting in settings):
        if key.partition(".")[0] not in _MAY_BE_SET:
            raise ConfigError(
                f"--set {key}: a version is trained again with its own settings. `assay run` tries others."
            )
    version, today, home = registry.version(number), read_config_file(config_file, settings), config_file.parent
    if damaged := version.damaged_files():
        raise DataError(f"The checksum fails for {', '.join(damaged)} of version {number}. Restore it from a copy.")
    if (lineage := version.lineage()) is None:
        raise DataError(f"The lineage of version {number} is missing: the release that trained it kept none.")
    stored, configs = SetupData.load(version.folder / SETUP_FILE), list(recipes(version, today, home.absolute()))
    named = home / str(today["warmstart_path"]) if today.get("warmstart_path") else None
    parent = parent_weights(configs[0], lineage.origin, registry, named and named.absolute())
    for difference in (differences := list(_differences(lineage, configs[0]))):
        warn(f"{difference} The weights may differ.")
    folder, table = choose(out, False), read_config_file(version.folder / CONFIG_FILE)["input_table_spec"]["table_name"]
    with tempfile.TemporaryDirectory(prefix="assay-") as links:
        config, window = find_rows(configs, table, lineage, _window(lineage, stored), Path(links))
        inputs = RunInputs(window=window, repeats=version.folder)
        _fit(replace(config, warmstart_path=parent), inputs, folder, stored, lineage.origin.epochs)
    same = _has_weights_of(version, folder)
    return Retraining(version=number, run_folder=str(folder), same_weights=same, differences=differences)


def _window(lineage: Lineage, stored: SetupData) -> Window | None:
    start, end = lineage.origin.window_start, lineage.origin.window_end
    if end is None:
        return RunInputs().window_of(stored.log)
    return Window(datetime.fromisoformat(start) if start else None, datetime.fromisoformat(end))


def _fit(config: RunConfig, inputs: RunInputs, folder: Path, stored: SetupData, stages: list[int]) -> None:
    """In the stages that the run had, since batch sizes and schedules go by the epochs that it began with."""
    with open_run(replace(config, num_epochs=stages[0]), inputs, folder) as run:
        prepare(run)
    were_given = SetupData.load(folder / SETUP_FILE).normalization_data_map != stored.normalization_data_map
    if were_given:  # by a caller in Python
        inputs = replace(inputs, normalization_data_map=stored.normalization_data_map)
    for epochs in stages:
        anew = were_given and epochs == stages[0]
        with open_run(replace(config, num_epochs=epochs), inputs, folder, resume=not anew, reset=anew) as run:
            fit_policy(run)


def _differences(lineage: Lineage, config: RunConfig) -> Iterator[str]:
    now = library_versions(lineage.libraries) | machine(config)
    for name, then in (lineage.libraries | lineage.origin.machine).items():
        if now.get(name) != then:
            yield f"{name} was {then}, and is {now.get(name, 'missing')}."


def _has_weights_of(version: Version, folder: Path) -> bool:
    """Under `cross_fit`, those of every fold."""
    for name in (name for name in version.checksums if name.endswith(BEST_WEIGHTS_FILE)):
        then, now = (read_best(each / name.removesuffix(BEST_WEIGHTS_FILE))[1] for each in (version.folder, folder))
        try:
            torch.testing.assert_close(now, then, rtol=0, atol=0, equal_nan=True)
        except AssertionError:
            return False
    return True
