"""Telling a record that is lost or damaged, which a registry can often do without, from one of a newer format."""

import json
from pathlib import Path
from typing import TypeVar

from assay.core.errors import DataError
from assay.core.records import Record, check_format_version

R = TypeVar("R", bound=Record)


class Damaged(DataError):
    """A registry's file is missing, or is not what was stored."""


def read_record(kind: type[R], path: Path) -> R:
    try:
        document = json.loads(path.read_bytes())
        if isinstance(document["format_version"], int):
            check_format_version(document, str(path))
        return kind.from_dict(document)
    except DataError:
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise Damaged(f"{path} is missing. Restore it from a copy.") from None
    except (ValueError, LookupError, TypeError, AttributeError, IsADirectoryError):
        raise Damaged(f"{path} is damaged. Restore it from a copy.") from None
