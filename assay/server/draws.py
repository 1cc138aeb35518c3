"""Random numbers that are a function of a key, so that every worker gives a retry the same draw."""

import hashlib
import struct
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate


def uniforms(count: int, *key: object) -> list[float]:
    """Independent, and strictly between 0 and 1, however alike the keys are: SHAKE-256 of the key."""
    stream = hashlib.shake_256("\0".join(map(str, key)).encode()).digest(8 * count)
    return [((bits >> 12) + 0.5) / 2**52 for bits in struct.unpack(f"<{count}Q", stream)]


def pick(chances: Sequence[float], uniform: float) -> int:
    """A position, by the inverse of the distribution function. One whose chance is 0 is never picked."""
    cumulative = list(accumulate(chances))
    return bisect_right(cumulative, uniform * cumulative[-1])
