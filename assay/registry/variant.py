"""Which of several logs one config file is run on, as where `--set` gives each country its table or its filter."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError
from assay.core.records import Record
from assay.core.redaction import redact_setting


@dataclass(frozen=True, kw_only=True)
class Variant(Record):
    """Digests of words. Digits don't count, since they are how a newer table or a later day is named."""

    table: str | None = None
    """Of the table's name, unless that is the one that the file states."""
    texts: list[str] = field(default_factory=list)
    """Of each quoted text in `row_filter`."""
    filter_is_set: bool = False
    """The filter is not the one that the file states."""

    @classmethod
    def of(cls, spec: Mapping[str, Any], config_file: Path) -> Self:
        """`spec` is the `input_table_spec` that ran."""
        try:
            stated = read_config_file(config_file).get("input_table_spec") or {}
        except ConfigError:
            return cls()
        table = redact_setting(str(stated.get("table_name")))
        is_stated = spec["table_name"] in (table, os.path.abspath(config_file.parent / os.path.expanduser(table)))
        texts = re.findall("'([^']*)'", spec["row_filter"] or "")
        return cls(
            table=None if is_stated else _digest(os.path.relpath(spec["table_name"], config_file.parent)),
            texts=sorted({_digest(text) for text in texts} - {_digest("")}),
            filter_is_set=spec["row_filter"] != stated.get("row_filter"),
        )

    def conflict(self, other: Self) -> str | None:
        """The key by which `other` reads another log. An edit of the file is never that."""
        if self.table and other.table and self.table != other.table:
            return "table_name"
        own, others = set(self.texts), set(other.texts)
        return "row_filter" if (self.filter_is_set or other.filter_is_set) and own - others and others - own else None


def _digest(text: str) -> str:
    return hashlib.sha256(" ".join(re.findall(r"[^\W\d_]+", text)).encode()).hexdigest()[:16]
