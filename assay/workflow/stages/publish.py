"""Storing a run's result, and handing a policy that passed to the publishers."""

from dataclasses import replace

from assay.core.files.run_files import RESULT_FILE
from assay.core.results.output import RLTrainingOutput
from assay.model_managers.base import ModelManager
from assay.publishers.publish import publish_all
from assay.publishers.union import Publishers
from assay.reporting.html import write_report


def publish(output: RLTrainingOutput, publishers: Publishers, manager: ModelManager) -> RLTrainingOutput:
    """Only an output with a passing verdict is taken. A publisher that has succeeded isn't called again."""
    return store(replace(output, publishing_result=publish_all(publishers, manager, output, output.publishing_result)))


def store(output: RLTrainingOutput) -> RLTrainingOutput:
    """Write the result, and the report that is drawn from it."""
    output.save(output.run_folder / RESULT_FILE)
    write_report(output.run_folder)
    return output
