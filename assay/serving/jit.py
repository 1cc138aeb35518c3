"""TorchScript's entry points, under names that are the same in every torch that Assay runs on.

torch 2.13 exports them from `torch.jit` with a DeprecationWarning. torch 2.16 exports none of them, and the functions
behind the names give a FutureWarning. Ruff keeps other modules from using either name.
"""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from torch import nn
from torch.jit import ScriptModule, _freeze, _script, _serialization


def script(module: nn.Module) -> ScriptModule:
    with _not_deprecated():
        return _script.script(module)


def freeze(module: ScriptModule, kept_attributes: Sequence[str] = ()) -> ScriptModule:
    """One flat graph, with the weights as constants and the arithmetic unchanged."""
    with _not_deprecated():
        return _freeze.freeze(module, preserved_attrs=list(kept_attributes), optimize_numerics=False)


def load(file: str | os.PathLike[str] | bytes, extra_files: dict[str, str] | None = None) -> ScriptModule:
    """From a path or a file's content, onto the CPU. Fills in the values of `extra_files`."""
    content = file if isinstance(file, bytes) else Path(file).read_bytes()
    with _not_deprecated():
        return _serialization.load(io.BytesIO(content), map_location="cpu", _extra_files=extra_files)


@contextmanager
def _not_deprecated() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"`torch\.jit\.\w+` is deprecated")
        yield
