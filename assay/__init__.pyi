from .commands.compare.command import compare as compare
from .commands.own_policy.evaluate import evaluate as evaluate
from .core.config.resources import ResourceOptions as ResourceOptions
from .core.errors import AssayError as AssayError
from .core.errors import ConfigError as ConfigError
from .core.errors import DataError as DataError
from .core.results.output import PolicyOutput as PolicyOutput
from .core.results.output import RLTrainingOutput as RLTrainingOutput
from .data.batches.options import ReaderOptions as ReaderOptions
from .data.setup import SetupData as SetupData
from .data.spec import Columns as Columns
from .data.spec import RewardOptions as RewardOptions
from .data.spec import TableSpec as TableSpec
from .features.normalization import NormalizationData as NormalizationData
from .features.options import PreprocessingOptions as PreprocessingOptions
from .server.decider import Decider as Decider
from .serving.load import load_policy as load_policy
from .serving.options import ServingOptions as ServingOptions
from .training.options import TrainerOptions as TrainerOptions
from .tuning.options import TuningOptions as TuningOptions
from .workflow.entry_points import identify_and_train_network as identify_and_train_network
from .workflow.entry_points import query_and_train as query_and_train
from .workflow.entry_points import run_publisher as run_publisher
from .workflow.entry_points import run_validator as run_validator
from .workflow.entry_points import train_workflow as train_workflow
from .workflow.run import load_run as load_run

__version__: str
