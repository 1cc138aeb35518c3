from .options import Range as Range
from .overview import info as info
from .sweep import result_grid as result_grid
