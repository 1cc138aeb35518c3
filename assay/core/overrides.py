"""Process-wide settings that hold for one block, around a library that offers no argument for them."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """What the block itself sets is undone too."""
    earlier = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier)


@contextmanager
def silenced(logger: logging.Logger, level: int, module: str, category: type[Warning] = Warning) -> Iterator[None]:
    """Without the log records below `level`, and the warnings of the modules that match `module`."""
    earlier = logger.level
    logger.setLevel(level)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=category, module=module)
            yield
    finally:
        logger.setLevel(earlier)
