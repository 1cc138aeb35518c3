"""Learn a policy from logged decisions, and publish it only when the log shows that it is better."""

from typing import TYPE_CHECKING

from assay.core.errors import AssayError, ConfigError, DataError
from assay.core.lazy import lazy_attributes
from assay.core.release import VERSION

if TYPE_CHECKING:
    from assay.core.config.resources import ResourceOptions
    from assay.core.results.output import RLTrainingOutput
    from assay.data.batches.module import ReaderOptions
    from assay.data.setup import SetupData
    from assay.data.spec import Columns, RewardOptions, TableSpec
    from assay.features.normalization import NormalizationData
    from assay.features.options import PreprocessingOptions
    from assay.features.reagent import read_reagent_normalization
    from assay.serving.load import load_policy
    from assay.serving.options import ServingOptions
    from assay.training.options import TrainerOptions
    from assay.tuning.options import TuningOptions
    from assay.workflow import identify_and_train_network, query_and_train, run_publisher, run_validator, train_workflow

__version__ = VERSION
__all__ = [
    "AssayError",
    "Columns",
    "ConfigError",
    "DataError",
    "NormalizationData",
    "PreprocessingOptions",
    "RLTrainingOutput",
    "ReaderOptions",
    "ResourceOptions",
    "RewardOptions",
    "ServingOptions",
    "SetupData",
    "TableSpec",
    "TrainerOptions",
    "TuningOptions",
    "identify_and_train_network",
    "load_policy",
    "query_and_train",
    "read_reagent_normalization",
    "run_publisher",
    "run_validator",
    "train_workflow",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        "assay.core.config.resources": ["ResourceOptions"],
        "assay.data.batches.module": ["ReaderOptions"],
        "assay.data.setup": ["SetupData"],
        "assay.data.spec": ["Columns", "RewardOptions", "TableSpec"],
        "assay.features.normalization": ["NormalizationData"],
        "assay.features.options": ["PreprocessingOptions"],
        "assay.features.reagent": ["read_reagent_normalization"],
        "assay.serving.load": ["load_policy"],
        "assay.serving.options": ["ServingOptions"],
        "assay.training.options": ["TrainerOptions"],
        "assay.core.results.output": ["RLTrainingOutput"],
        "assay.tuning.options": ["TuningOptions"],
        "assay.workflow": [
            "identify_and_train_network",
            "query_and_train",
            "run_publisher",
            "run_validator",
            "train_workflow",
        ],
    },
)
