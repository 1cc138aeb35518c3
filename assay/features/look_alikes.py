"""Texts that are matched exactly, although a person would take them for one."""

import re
import unicodedata
from collections.abc import Iterable


def look_alikes(texts: Iterable[str]) -> list[list[str]]:
    """Groups that differ only in case, outer spaces, a final `.` or `.0`, or how Unicode writes a letter."""
    groups: dict[str, list[str]] = {}
    for text in sorted(set(texts)):
        groups.setdefault(_likeness(text), []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def misspelt(given: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each given text that is unknown but looks like a known one, with that one."""
    exact = set(known)
    alike = {_likeness(text): text for text in sorted(exact)}
    return {text: alike[key] for text in sorted(set(given) - exact) if (key := _likeness(text)) in alike}


def spelled_out(texts: Iterable[str]) -> str:
    """With escapes, which show a difference that a terminal hides."""
    return " and ".join(ascii(text[:60]) for text in texts)


def _likeness(text: str) -> str:
    return re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", text).casefold().strip())
