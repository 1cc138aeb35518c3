"""Texts that are matched exactly, although a person would take them for one."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from assay.core.names import LETTERS, words_of

_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def look_alikes(texts: Iterable[str]) -> list[list[str]]:
    """Groups that differ only in how they are written."""
    groups: dict[str, list[str]] = {}
    for text in sorted(set(texts)):
        groups.setdefault(_likeness(text), []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def respellings(given: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each given text that is unknown but looks like a known one, with that one."""
    exact = set(known)
    if not (unknown := sorted(set(given) - exact)):
        return {}
    alike = {_likeness(text): text for text in sorted(exact)}
    return {text: alike[key] for text in unknown if (key := _likeness(text)) in alike}


def spelled_out(texts: Iterable[str]) -> str:
    """With escapes, which show a difference that a terminal hides."""
    return " and ".join(ascii(text[:60]) for text in texts)


def is_typo(text: str, known: str) -> bool:
    """Whether one letter was added, dropped, changed or swapped with the next. `offer_c` is no typo of `offer_b`."""
    first, second = series_of(text), series_of(known)
    if first == second or min(len(first), len(second)) < 4 or re.sub(r"\D", "", text) != re.sub(r"\D", "", known):
        return False
    start = next((i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(min(first, second)))
    a, b = first[start:], second[start:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def series_of(text: str) -> str:
    """Without the number or letter that counts its members: `offer_2`, `offer_15` and `offerB` are all `offer`."""
    return "".join(word for word in map(str.casefold, words_of(text, LETTERS)) if len(word) > 1)


def _likeness(text: str) -> str:
    """Without case, accents, quotes, separators between words, leading zeros or a final `.0`."""
    with suppress(UnicodeError):
        text = text.encode("cp1252").decode()  # undoes UTF-8 that was read in another encoding
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not _is_ornament(c))
    bare = re.sub(r"(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\d)[\s_-]+(?=[^\W\d])", "", bare.casefold().strip().strip("'\""))
    bare = re.sub(r"^0+(?=\d+$)", "", re.sub(r"\.0*$", "", bare))
    return _FLAGS.get(bare, bare)


def _is_ornament(character: str) -> bool:
    """An accent, or what doesn't print. The marks of other scripts, such as Thai's vowels, make other words."""
    return "\u0300" <= character <= "\u036f" or unicodedata.category(character) == "Cf"
