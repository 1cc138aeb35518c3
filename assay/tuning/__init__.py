"""The sweep, on Ray Tune. Importing this package imports neither Ray nor torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
