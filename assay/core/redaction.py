"""Keeping secrets out of what is stored, printed or posted."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from assay.core.names import words_of

HIDDEN = "***hidden***"

_SHORTEST_KNOWN = 6
"""A shorter secret is hidden only in its place, since it would match ordinary words elsewhere."""
_SECRET_WORD = re.compile(
    r"(?:pass(?:word|wd|phrase|code)|secret|token|credential|webhook|(?:api|access|account|secret|private)key)s?$"
    r"|^(?:pass|pwd?|pat|key|auth|authorization|bearer|cookie|sas|sig|signature|dsn|jaas)$"
)
_ABOUT_A_SECRET = {
    "provider",
    "type",
    "format",
    "class",
    "enabled",
    "algorithm",
    "file",
    "path",
    "dir",
    "env",
    "column",
}
_NO_SECRET_KEY = {"sort", "partition", "primary", "join", "cache", "group", "map", "public"}
_VARIABLE = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$\{(env:)?\w+\}")

_URI = re.compile(r"(?<![a-z0-9+.-])[a-z][a-z0-9+.-]*://\S+", re.IGNORECASE)
# In each pattern, the group `secret` ends the match.
_IN_A_URI = (
    re.compile(r"^[^/]*//[^/:\[]*:(?!\d+/)(?P<secret>.+)(?=@)"),  # people leave a password's @, / and # unescaped
    re.compile(r"^(?:\w+\+)?https?://(?P<secret>[^/:]+)(?=@)", re.IGNORECASE),  # elsewhere this names a container
    re.compile(r"^https?://(?=[^?]*hook)[^/]+/(?P<secret>[^'\"]+)", re.IGNORECASE),  # a webhook's path is its key
)
_ENCODED_PARAMETER = re.compile(r"(?:(?<=%3[Bb])|(?<==))(?P<name>[\w.-]+)%3[Dd](?P<secret>(?:(?!%3[Bb])[^&'\"])+)")
"""An ODBC connection string is one parameter, with its own inside."""
_PARAMETER = re.compile(r"(?<=[?&;])(?P<name>[\w.-]+)=(?P<secret>[^&;'\"]+)")
_ASSIGNMENT = re.compile(r"(?<![\w.-])(?P<name>[\w.-]+)(?:=|\":\s*)(?P<secret>\"[^\"]*\"|'[^']*'|[^\s&;]+)")
_ORACLE_LOGIN = re.compile(r"jdbc:oracle:\w+:\w+/(?P<secret>.+)(?=@)")

_known: set[str] = set()


def redact(text: str) -> str:
    """A message without the secrets in its URIs, and without those of any config that this process has read."""
    for secret in sorted(_known, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, text)
    return _URI.sub(lambda uri: _hide_in_uri(uri[0], _forget), text)


def redact_setting(value: Any, name: str = "", *, by_keys: bool = False, remember: bool = True) -> Any:
    """Plain values without the secrets in their URIs, and without any text if `name` is a secret's.

    With `by_keys`, the keys of mappings and those within text are names too. That is wrong where they are columns.
    With `remember`, `redact` hides the secrets that were found from now on.
    """
    within = partial(redact_setting, by_keys=by_keys, remember=remember)
    hide = remember_secret if remember else _forget
    if isinstance(value, Mapping):
        keeps_name = is_secret_name(name) or not by_keys
        return {key: within(item, name if keeps_name else str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [within(item, name) for item in value]
    if not isinstance(value, str) or not value or _VARIABLE.fullmatch(value):
        return value
    # A value that is one URI may hold spaces.
    text = _hide_in_uri(value, hide) if _URI.match(value) else _URI.sub(lambda uri: _hide_in_uri(uri[0], hide), value)
    if is_secret_name(name):
        return hide(value)
    return _hide(_ORACLE_LOGIN, _hide(_ASSIGNMENT, text, hide), hide) if by_keys else text


def remember_secret(secret: str) -> str:
    """Have `redact` hide `secret`, also as a URI spells it. Returns what stands in its place."""
    if len(secret) >= _SHORTEST_KNOWN and HIDDEN not in secret:
        _known.update({secret, unquote(secret), quote(secret, safe="")})
    return HIDDEN


def is_secret_name(name: str) -> bool:
    """As are `api_key`, `spark.ssl.keyPassword` and `AWS_SESSION_TOKEN`, unlike `token_file` and `sort_key`."""
    words = words_of(name, "[a-z]+")
    if not words or words[-1] in _ABOUT_A_SECRET:
        return False
    return any(_SECRET_WORD.search(word) for word in words if word != "key" or _NO_SECRET_KEY.isdisjoint(words))


def _forget(secret: str) -> str:
    return HIDDEN


def _hide_in_uri(uri: str, hide: Callable[[str], str]) -> str:
    for pattern in (_ENCODED_PARAMETER, _PARAMETER, *_IN_A_URI):
        uri = _hide(pattern, uri, hide)
    return uri


def _hide(pattern: re.Pattern[str], text: str, hide: Callable[[str], str]) -> str:
    def hidden(match: re.Match[str]) -> str:
        if "name" in pattern.groupindex and not is_secret_name(match["name"]):
            return match[0]
        return text[match.start() : match.start("secret")] + hide(match["secret"])

    return pattern.sub(hidden, text)
