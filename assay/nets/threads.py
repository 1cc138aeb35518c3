"""A limit on torch's threads, for a block or a function."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def limited_threads(most: int) -> Iterator[None]:
    earlier = torch.get_num_threads()
    torch.set_num_threads(min(most, earlier))
    try:
        yield
    finally:
        torch.set_num_threads(earlier)


one_thread = limited_threads(1)
"""Decorates a loop of small operations. Threads gain it nothing, and on a busy machine stall at each one's end."""
