"""SIGINT and SIGTERM wait for the end of a step, where the training can be saved exactly."""

import signal
import threading
from types import FrameType
from typing import Any, Self

from assay.core.errors import Interrupted


class Halt(Exception):
    """Unwinds Lightning, which would turn a `KeyboardInterrupt` into exit status 1."""


class HeldSignals:
    """Raises `Interrupted` on leaving, if a signal came. A second signal doesn't wait."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self._earlier = self.take_over()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        if self.received is not None and kind is not OSError:  # a save that failed is the more urgent news
            raise Interrupted(self.received) from None

    def take_over(self) -> dict[int, Any]:
        """Returns the handlers that were replaced. Only the main thread is sent signals."""
        if threading.current_thread() is not threading.main_thread():
            return {}
        return {number: signal.signal(number, self._hold) for number in (signal.SIGINT, signal.SIGTERM)}

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if self.received is not None:
            raise Halt
        self.received = number
