"""Telling a record that is lost or damaged, which a registry can often do without, from one of a newer format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from assay.core.errors import DataError
from assay.core.records import Record, check_format_version

R = TypeVar("R", bound=Record)


class Damaged(DataError):
    """A registry's file is missing, or is not what was stored."""


def read_record(kind: type[R], path: Path) -> R:
    with reading(path):
        return kind.from_dict(parse_document(path.read_bytes(), path))


def parse_document(content: bytes, path: Path) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(content)
    if isinstance(document["format_version"], int):
        check_format_version(document, str(path))
    return document


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what goes wrong with a file's content into `Damaged`."""
    try:
        yield
    except DataError:
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise Damaged(f"{path} is missing. Restore it from a copy.") from None
    except (ValueError, LookupError, TypeError, AttributeError, IsADirectoryError):
        raise Damaged(f"{path} is damaged. Restore it from a copy.") from None
