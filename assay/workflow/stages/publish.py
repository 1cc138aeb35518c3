"""Storing a run's result, and handing a policy that passed to the publishers."""

from dataclasses import replace

from assay.core.files.run_files import RESULT_FILE
from assay.core.results.output import RLTrainingOutput
from assay.model_managers.base import ModelManager
from assay.publishers.publish import is_about_to_go_out, publish_all
from assay.publishers.union import Publishers
from assay.reporting.html import write_report
from assay.serving.options import has_onnx_extra


def publish(output: RLTrainingOutput, publishers: Publishers, manager: ModelManager) -> RLTrainingOutput:
    """Only an output with a passing verdict is taken. A publisher that has succeeded isn't called again."""
    remark = None
    if has_onnx_extra() and is_about_to_go_out(output, publishers):
        from assay.workflow.stages.onnx_file import with_onnx_file  # it needs the extra

        output, remark = with_onnx_file(output)
    published = publish_all(publishers, manager, output, output.publishing_result, remark)
    return store(replace(output, publishing_result=published))


def store(output: RLTrainingOutput) -> RLTrainingOutput:
    """Write the result, and the report that is drawn from it."""
    output.save(output.run_folder / RESULT_FILE)
    write_report(output.run_folder)
    return output
