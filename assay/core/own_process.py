"""Imported first by the processes that are Assay's own: the command and embedded workers, and never a caller's."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from assay.core.system.limits import usable_cores

# As they load, torch, BLAS and Arrow start a thread for each of the node's cores, whatever a container's quota.
if (_cores := usable_cores()) < (os.cpu_count() or 1):
    os.environ.setdefault("OMP_NUM_THREADS", str(_cores))
# Importing torch and Lightning makes many lasting objects, and by default a quarter of its time is spent scanning them.
gc.set_threshold(5_000, 10, 100)
# Taking those objects apart at the exit would cost over a second. Exit handlers still run, and streams are flushed.
atexit.register(gc.freeze)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """The garbage collector never looks at what is made within it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
