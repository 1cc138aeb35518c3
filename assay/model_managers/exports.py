"""What the package exports from other packages, for a plug-in's manager."""

from assay.core.config.fields import Tunable as Tunable
from assay.data.problem import Horizon as Horizon
from assay.data.problem import Problem as Problem
from assay.data.schema import LogSchema as LogSchema
from assay.data.setup import PreparedLog as PreparedLog
from assay.features.spec import FeatureSpec as FeatureSpec
