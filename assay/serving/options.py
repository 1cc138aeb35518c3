"""How a policy explores when it is served, and which files are exported."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Literal

from assay.core.config.base import Config
from assay.core.config.fields import Flag, Fraction, Positive
from assay.core.config.union import ONE_OR_MANY
from assay.core.errors import ConfigError, needs_extra
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import ActionKind
from assay.policy.action_spaces.union import ACTION_SPACES
from assay.serving.item_description import PREFIX

ExportFormat = Literal["torchscript", "onnx", "torch_export"]


def has_onnx_extra() -> bool:
    return all(map(find_spec, ("onnx", "onnxruntime")))


@dataclass(frozen=True, kw_only=True)
class ServingOptions(Config):
    """How the exported policy explores, and the forms that it is exported in. Estimates include the exploration."""

    exploration: Fraction | None = None
    """The chance of a uniformly random allowed action, 0.05 by default, so that the next log can be evaluated.
    For a ranker: of a uniformly random slate.
    For continuous actions: the standard deviation of Gaussian noise as a share of the logged range, 0 by default."""
    temperature: Positive | None = None
    """Draw from a softmax of the scores at this temperature, in the scores' units, rather than take the best."""
    formats: Annotated[tuple[ExportFormat, ...], ONE_OR_MANY] = ("torchscript",)
    """The files to export. TorchScript is always among them. With the extra `onnx`, a policy that is published gets
    that file too; named here, it is written for every run, and a policy that has no ONNX form is an error."""
    reagent_signature: Flag = False
    """Also export a module that is called as ReAgent's predictors are. Features must be named by their ids."""

    def exploration_for(self, kind: ActionKind) -> float:
        if self.exploration is not None:
            return self.exploration
        return ACTION_SPACES[kind].default_exploration

    def check_fits(self, kind: ActionKind) -> None:
        if "onnx" in self.formats and not has_onnx_extra():
            raise ConfigError(needs_extra("serving_options.formats: onnx", "onnx"))
        if self.temperature is not None and not ACTION_SPACES[kind].has_scores:
            raise ConfigError(
                f"serving_options.temperature draws by a softmax of scores, which {kind} actions can't be served with. "
                "Use serving_options.exploration."
            )

    def check_features(self, schema: LogSchema) -> None:
        """ReAgent's call has one column of numbers for each feature id."""
        if schema.items:
            self._check_for_items(schema)
        if not self.reagent_signature:
            return
        if not (schema.numeric or schema.categorical):
            raise ConfigError("serving_options.reagent_signature needs a feature. List one, or drop the option.")
        names = [*schema.numeric, *schema.action_space.features]
        unfit = [*schema.categorical, *schema.vector_sizes, *(name for name in names if not name.isdecimal())]
        if unfit:
            raise ConfigError(
                f"serving_options.reagent_signature needs features that are numbers, named by their ids, and "
                f"'{unfit[0]}' is not. Give the features as a map from id to value, or drop the option."
            )

    def _check_for_items(self, schema: LogSchema) -> None:
        if self.reagent_signature or "torch_export" in self.formats:
            key = "reagent_signature" if self.reagent_signature else "formats: torch_export"
            raise ConfigError(f"serving_options.{key} takes no text, and items have ids. Serve the ONNX file instead.")
        for name in (*schema.numeric, *schema.categorical):
            if name.startswith(PREFIX):
                raise ConfigError(f"A policy takes its items under names like the feature '{name}'. Rename that.")
