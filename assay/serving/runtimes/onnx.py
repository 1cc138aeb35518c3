"""Runs an ONNX file, on ONNX Runtime."""

import json
import os

from assay.core.errors import ConfigError, needs_extra
from assay.serving.description import DESCRIPTION_FILE
from assay.serving.runtimes.base import Inputs, Outputs, RuntimeFailure, last_line

RENAMED_INPUTS = "renamed_inputs"
"""In the file's metadata, as JSON: the input of each feature whose own name the graph has another use for."""
_ONLY_FATAL = 4


class OnnxRuntime:
    library = "ONNX Runtime"

    def __init__(self, content: bytes) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as it starts; otherwise it reports to its maker
        try:
            import onnxruntime
        except ModuleNotFoundError:
            raise ConfigError(needs_extra("An ONNX file", "onnx")) from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the graphs are small, and idle threads would spin beside a server's workers
        options.log_severity_level = _ONLY_FATAL  # errors are raised as well
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            metadata = self._session.get_modelmeta().custom_metadata_map
            self._renamed: dict[str, str] = json.loads(metadata.get(RENAMED_INPUTS, "{}"))
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise RuntimeFailure(last_line(error)) from None
        self.description: str | bytes = metadata.get(DESCRIPTION_FILE, "")
        self._inputs = {each.name for each in self._session.get_inputs()}
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, inputs: Inputs) -> Outputs:
        features = inputs.numeric | inputs.categorical
        feed = {self._renamed.get(name, name): values for name, values in features.items()} | inputs.further
        if feed.keys() != self._inputs:
            raise RuntimeFailure(
                f"the inputs {sorted(self._inputs)[:10]}, where one for each feature is due. "
                "If the first release wrote it, use the TorchScript file beside it."
            )
        try:
            return dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))
        except Exception as error:
            raise RuntimeFailure(last_line(error)) from None
