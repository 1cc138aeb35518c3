"""Records that are stored as JSON, and the version check of every stored format."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from dataclasses_json import DataClassJsonMixin, config

from assay.core.errors import DataError
from assay.core.files.atomic import write_text

FORMAT_VERSION = 2
"""Format 2 only added to 1, so a record of format 1 is read with the defaults of the fields that it lacks."""


@dataclass(frozen=True)
class Record(DataClassJsonMixin):
    """A frozen result. A file that holds one starts with `format_version`."""

    def to_document(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **self.to_dict()}

    def save(self, path: Path) -> None:
        write_text(path, to_json(self.to_document()))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_dict(read_document(path))


def long_list_of(kind: type[Record]) -> dict[str, Any]:
    """The metadata of a field for thousands of records of plain values, on which dataclasses-json is slow."""
    names = {each.name for each in fields(kind)}

    def decode(rows: list[dict[str, Any]]) -> list[Record]:
        return [kind(**{name: row[name] for name in names.intersection(row)}) for row in rows]

    def encode(records: list[Record]) -> list[dict[str, Any]]:
        return [dict(vars(record)) for record in records]

    return config(encoder=encode, decoder=decode)


def to_json(document: object) -> str:
    """Strict JSON: a number that is not finite is written as null."""
    finite = json.loads(json.dumps(document), parse_constant=lambda _: None)
    return json.dumps(finite, indent=1, ensure_ascii=False) + "\n"


def read_document(path: Path) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DataError(f"{path} can't be read ({error}). Restore it from a copy, or run again.") from None
    check_format_version(document, str(path))
    return document


def check_format_version(document: object, name: str) -> None:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise DataError(f"{name} has no format_version, so it is not in one of Assay's formats.")
    if version > FORMAT_VERSION:
        raise DataError(
            f"{name} has format_version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade Assay."
        )
