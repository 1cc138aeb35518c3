"""Learn a policy from logged decisions, and publish it only when the log shows that it is better."""

import lazy_loader

from assay.core.release import VERSION

__version__ = VERSION
# The names of __init__.pyi, each imported on first use, since torch takes seconds to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
