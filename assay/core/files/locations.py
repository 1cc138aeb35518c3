"""Places that are a local path or a URI."""

import re
from pathlib import PurePath

from assay.core.errors import ConfigError
from assay.core.redaction import redact_setting

STORES = {"s3": "s3", "s3a": "s3", "gs": "gs", "az": "az", "abfs": "az", "abfss": "az"}
"""By an address's scheme, its kind of object store."""
_ADDRESS = re.compile(r"(?P<root>(?P<scheme>\w+)://(?P<bucket>[^/@]+)(?:@(?P<host>[^/]+))?)/?(?P<key>.*)", re.DOTALL)


def is_in_store(location: object) -> bool:
    return isinstance(location, str) and "://" in location and location.partition("://")[0] in STORES


def store_address(uri: str) -> re.Match[str]:
    """Its parts: `root`, `scheme`, `bucket`, `host` and `key`."""
    if not (is_in_store(uri) and (address := _ADDRESS.fullmatch(uri))):
        raise ConfigError(f"{uri} is no address in an object store. Write s3://, gs:// or az://, and BUCKET/FOLDER.")
    if redact_setting(uri) != uri:
        raise ConfigError(f"{uri} holds a secret. Write the address alone, and give credentials in the environment.")
    return address


def refuse_address(out: PurePath) -> None:
    """As a path, `s3://bucket/a` would be written to a folder named `s3:`."""
    if out.parts[1:] and re.fullmatch(r"[a-z][a-z0-9]+:", out.parts[0]):
        raise ConfigError(f"--out must be on a disk, not at {out.parts[0]}//. Give a path, and copy it afterwards.")


def below(location: str, name: str) -> str:
    """The place `name` in the folder `location`. A URI's query and fragment stay at its end."""
    if "://" not in location:
        return f"{location.rstrip('/')}/{name}"
    end = min((location.index(mark) for mark in "?#" if mark in location), default=len(location))
    return f"{location[:end].rstrip('/')}/{name}{location[end:]}"
