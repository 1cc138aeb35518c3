"""A run that is open in its folder, as the stages see it."""

from dataclasses import dataclass, replace
from pathlib import Path

from assay.core.files.run_files import SETUP_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.setup import SetupData
from assay.workflow.config import RunConfig
from assay.workflow.inputs import RunInputs
from assay.workflow.run_folder.run_record import RunRecord


@dataclass(frozen=True)
class Run:
    config: RunConfig
    inputs: RunInputs
    folder: Path
    record: RunRecord

    def has(self, file: str | Path) -> bool:
        return (self.folder / file).exists()


def load_output(path: Path) -> RLTrainingOutput:
    return with_setup(RLTrainingOutput.load(path))


def with_setup(output: RLTrainingOutput) -> RLTrainingOutput:
    """An output that was loaded from its file has none."""
    return replace(output, setup_data=output.setup_data or SetupData.load(output.run_folder / SETUP_FILE))
