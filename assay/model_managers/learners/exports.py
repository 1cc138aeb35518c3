"""What the package exports from other packages, for a plug-in's learner. These need torch."""

from assay.data.batches.batch import Batch as Batch
from assay.serving.kinds.candidates import parametric_policy as parametric_policy
from assay.serving.kinds.continuous import continuous_policy as continuous_policy
from assay.serving.kinds.critic import critic_module as critic_module
from assay.serving.kinds.discrete import discrete_policy as discrete_policy
from assay.serving.modules import ServingModule as ServingModule
