"""The sweep, on Ray Tune. Importing this package imports neither Ray nor torch."""

from typing import TYPE_CHECKING

from assay.core.config.fields import Tunable
from assay.core.lazy import lazy_attributes
from assay.tuning.options import Range, TuningOptions

if TYPE_CHECKING:
    from assay.tuning.overview import info
    from assay.tuning.sweep import result_grid

__all__ = ["Range", "Tunable", "TuningOptions", "info", "result_grid"]
__getattr__ = lazy_attributes(__name__, {"assay.tuning.overview": ["info"], "assay.tuning.sweep": ["result_grid"]})
