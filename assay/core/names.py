"""The words in the name of a column or a key."""

import re
from functools import lru_cache

LETTERS = r"[^\W\d_]+"


@lru_cache(2**16)
def words_of(name: str, word: str = r"[^\W_]+") -> tuple[str, ...]:
    """`userID`, `User ID` and `user_id` are all (user, id). A word is what the pattern `word` matches."""
    return tuple(re.findall(word, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
