"""Networks, optimizers and the one update loop."""

from assay.nets.learner import Learner as Learner
from assay.nets.learner import frozen as frozen
from assay.nets.learner import per_action as per_action
from assay.nets.learner import replayable as replayable
from assay.nets.networks import Dueling as Dueling
from assay.nets.networks import FullyConnected as FullyConnected
from assay.nets.networks import NetBuilder as NetBuilder
from assay.nets.optimizers import SGD as SGD
from assay.nets.optimizers import Adam as Adam
from assay.nets.optimizers import AdamW as AdamW
from assay.nets.optimizers import Optimizer as Optimizer
from assay.nets.optimizers import RMSprop as RMSprop
from assay.nets.schedules import CosineDecay as CosineDecay
from assay.nets.schedules import LinearDecay as LinearDecay
from assay.nets.schedules import Schedule as Schedule
from assay.nets.schedules import StepDecay as StepDecay
from assay.nets.schedules import Warmup as Warmup
