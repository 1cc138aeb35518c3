"""The words in the name of a column or a key."""

import re
from functools import cache


@cache
def words_of(name: str) -> tuple[str, ...]:
    """`userID`, `User ID` and `user_id` are all (user, id)."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
