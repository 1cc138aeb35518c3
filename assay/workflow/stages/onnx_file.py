"""Giving a policy its ONNX file, just before it is published. The run's folder is all that this takes."""

from dataclasses import replace
from pathlib import Path

from assay.core.errors import AssayError, ConfigError, DataError
from assay.core.files.run_files import ONNX_FILE, ONNX_MODEL, RESULT_FILE, RUN_FILE
from assay.core.results.output import RLTrainingOutput
from assay.policy.states import States
from assay.registry.version import check_as_judged, checksum
from assay.serving.contracts.base import Contract
from assay.serving.export import write_file
from assay.serving.load import load_policy
from assay.serving.onnx_export.convert import Untranslatable, check_onnx, to_onnx
from assay.workflow.run_folder.run_record import RunRecord

_CHECKED_ROWS = 2048


def with_onnx_file(output: RLTrainingOutput) -> tuple[RLTrainingOutput, str | None]:
    """The output with a file that decides as the judged one does. Or as it was, with a sentence on why it has none."""
    check_as_judged(output)
    contract = load_policy(output.policy_path).contract
    if exported := output.output_paths.get(ONNX_MODEL):
        try:
            check_onnx(Path(exported), output.policy_path, contract, _test_rows(output, contract))
        except Untranslatable as cause:
            remedy = "Train again without onnx in serving_options.formats."
            raise AssayError(f"{exported} is not published, since {cause}. {remedy}") from None
        return output, None
    try:
        content = to_onnx(output.policy_path, contract, _test_rows(output, contract))
    except Untranslatable as cause:
        return output, f"The policy has no ONNX file, since {cause}."
    return _stored(output, content), None


def _test_rows(output: RLTrainingOutput, contract: Contract) -> States:
    log = output.setup_data.log
    try:
        return contract.for_one_call((log.test or log.train).load(_CHECKED_ROWS).states, _CHECKED_ROWS)
    except DataError:
        raise Untranslatable("the run's stored rows, on which that file is checked, are lost") from None


def _stored(output: RLTrainingOutput, content: bytes) -> RLTrainingOutput:
    """After a kill at any point, the run's record owns the file, and its result holds no checksum of an older one."""
    folder = output.run_folder
    path, record = folder / ONNX_FILE, RunRecord.load(folder / RUN_FILE)
    if ONNX_FILE not in record.policy_files:
        if path.exists() or path.is_symlink():
            raise ConfigError(f"Publishing would overwrite {path}, which no run wrote. Move that away, then resume.")
        replace(record, policy_files=[*record.policy_files, ONNX_FILE]).save(folder / RUN_FILE)
    others = {name: file for name, file in output.output_paths.items() if Path(file).name != ONNX_FILE}
    if others != output.output_paths:  # the first release's form, which took one matrix
        _with_files(output, others).save(folder / RESULT_FILE)
    return _with_files(output, others | {ONNX_MODEL: str(write_file(path, content))})


def _with_files(output: RLTrainingOutput, paths: dict[str, str]) -> RLTrainingOutput:
    verdict = output.validation_result
    assert verdict is not None
    checksums = {name: verdict.checksums.get(name) or checksum(Path(path)) for name, path in paths.items()}
    return replace(output, output_paths=paths, validation_result=replace(verdict, checksums=checksums))
