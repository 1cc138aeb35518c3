"""The refusal of what needs POSIX signals, locks or links."""

import sys

from assay.core.errors import ConfigError


def is_windows() -> bool:
    return sys.platform == "win32"


def refuse_on_windows(feature: str) -> None:
    if is_windows():
        raise ConfigError(f"{feature} doesn't work on Windows. Run it on Linux, such as in WSL or a container.")
