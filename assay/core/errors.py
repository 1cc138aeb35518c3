"""The one family of errors. Each carries the exit status of the command that meets it."""

import difflib
import traceback
from collections.abc import Iterable

from assay.core.names import words_of
from assay.core.redaction import redact

REFUSED = 3
"""The exit status when a validator said no, which is no error."""
HARM = 4
"""The exit status when the live version does harm."""


class AssayError(Exception):
    """A failure whose message tells the user what happened and what to do."""

    exit_status = 1

    def __str__(self) -> str:
        return redact(super().__str__())

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of Assay's own frames. A cause, as in a user's function, keeps its frames."""
        cause = ["".join(traceback.format_exception(self.__cause__))] if self.__cause__ else []
        return [*map(redact, cause), f"{type(self).__name__}: {self}"]


class ConfigError(AssayError, ValueError):
    """A config, an argument or a flag is wrong."""

    exit_status = 2


class DataError(AssayError, ValueError):
    """A table or a stored file is wrong."""

    exit_status = 2


class Interrupted(BaseException):
    """SIGINT or SIGTERM arrived. It is no `Exception`, so nothing that records failures swallows it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_status = 128 + signal_number


def needs_extra(feature: str, extra: str) -> str:
    return f"{feature} needs the extra `{extra}`. In a clone of Assay, run: pip install '.[{extra}]'"


def suggest(word: object, choices: Iterable[str], most_listed: int = 25) -> str:
    """A sentence that names the choice nearest to `word`, or lists them where none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    typed = str(word).lower()
    # A slip of the finger comes first, then a part of a longer name, and only then a faint likeness.
    nearest = difflib.get_close_matches(typed, by_lower_case, n=1, cutoff=0.8)
    holding = [choice for choice in by_lower_case.values() if typed in words_of(choice)]
    if not nearest and 0 < len(holding) <= 3:
        return "Did you mean '" + "' or '".join(holding) + "'?"
    if nearest := nearest or difflib.get_close_matches(typed, by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    names = list(by_lower_case.values())
    if not names:
        return "There is nothing to choose from here."
    rest = f" and {len(names) - most_listed} more" if len(names) > most_listed else ""
    return f"Choose from: {', '.join(names[:most_listed])}{rest}."
