"""What every runtime takes and gives."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats
from assay.core.errors import DataError

Outputs = dict[str, NDArray[Any]]


class Inputs(NamedTuple):
    """Of one call, on B rows."""

    numeric: dict[str, Floats]
    categorical: dict[str, NDArray[np.object_]]
    further: dict[str, NDArray[Any]]
    """Such as `allowed`, in the order of the TorchScript file's arguments."""


class RuntimeFailure(DataError):
    """A file doesn't load, or its call fails. The message is the cause alone."""


class Runtime(Protocol):
    """Is made from a file's content."""

    library: str
    """What a server needs for such a file."""
    description: str | bytes
    """Its `policy.json`, or nothing."""

    def __call__(self, inputs: Inputs) -> Outputs: ...


def last_line(error: object) -> str:
    """TorchScript's errors end with the cause, after a traceback of the file's code."""
    return str(error).strip().rpartition("\n")[2].removeprefix("builtins.")
