"""The switch for the two shortcuts that rest on torch's private parts: graph capture, and the direct Adam step.

It is an environment variable and no key of the config, since it changes no result: a run may resume with it.
"""

import functools
import os

import torch

from assay.core.console import warn

SWITCH = "ASSAY_PLAIN_TORCH"


def shortcuts_allowed() -> bool:
    return os.environ.get(SWITCH, "") in ("", "0")


def report_fallback(shortcut: str, error: Exception) -> None:
    first_line = str(error).strip().partition("\n")[0]
    _warn_once(
        f"{shortcut} doesn't work with torch {torch.__version__} ({type(error).__name__}: {first_line}). "
        "Training goes on without it, more slowly."
    )


_warn_once = functools.cache(warn)
