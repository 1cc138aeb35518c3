"""Which job a model's name belongs to.

Two jobs under one name would judge each other's policies on the wrong log, and replace them. A job is known by its
config file, so it may be edited and pointed at a newer table. Without that proof, it is known by its table.
"""

import glob
import hashlib
import json
import os
import re
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError
from assay.core.names import LETTERS
from assay.core.records import Record
from assay.core.redaction import redact_setting

DEFAULT_NAME = "policy"
OWNER_FILE = "job.json"


@dataclass(frozen=True, kw_only=True)
class Variant(Record):
    """Which of several logs one config file is run on, as where `--set` gives each country its table or its filter."""

    table: str | None = None
    """A digest of the table's name, unless that is the one that the file states."""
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
            table=None if is_stated else _digest_of_words(os.path.relpath(spec["table_name"], config_file.parent)),
            texts=sorted({_digest_of_words(text) for text in texts} - {_digest_of_words("")}),
            filter_is_set=spec["row_filter"] != stated.get("row_filter"),
        )

    def conflict(self, other: Self) -> str | None:
        """The key by which `other` reads another log. An edit of the file is never that."""
        if self.table and other.table and self.table != other.table:
            return "table_name"
        own, others = set(self.texts), set(other.texts)
        return "row_filter" if (self.filter_is_set or other.filter_is_set) and own - others and others - own else None


@dataclass(frozen=True, kw_only=True)
class Owner(Record):
    """A job as it was last seen."""

    id: str
    """What a config states as its `job` to prove that it is this one."""
    job: str | None
    """The config file's absolute path, or the label that the config states. A call from Python has neither."""
    host: str | None
    """None where the job was read from a version's config."""
    home: str | None
    """Where the folder that it owns was. A project that moves with that folder keeps its paths from there."""
    table: str | None
    row_filter: str
    """A digest, as is `goal`."""
    goal: str
    """Of the keys that say what is decided, and for which reward."""
    fingerprint: str | None
    variant: Variant = field(default_factory=Variant)

    @classmethod
    def of(cls, config: Mapping[str, Any], job: str | None, home: Path | None, fingerprint: str | None) -> Self:
        """From a config as it is stored."""
        spec = config["input_table_spec"]
        return cls(
            id=f"job-{secrets.token_hex(4)}",
            job=job,
            host=socket.gethostname(),
            home=str(home) if home else None,
            table=None if spec["table_name"].startswith("<") else spec["table_name"],  # `<DataFrame>`: in memory
            row_filter=_digest(spec["row_filter"]),
            goal=_digest([spec["columns"]["action"], spec["columns"]["reward"], config["reward_options"]]),
            fingerprint=fingerprint,
            variant=Variant.of(spec, Path(job)) if job and os.path.isabs(job) else Variant(),
        )

    @property
    def config_file(self) -> str | None:
        return self.job if self.job and os.path.isabs(self.job) else None

    @property
    def label(self) -> str | None:
        return None if self.config_file or self.job == self.id else self.job

    def admit(self, claimant: "Owner", name: str, publisher: str) -> "Owner":
        """The record to keep once `claimant` has published under `name`. Raises unless it is this job."""
        key = None if self._has_rows_of(claimant) else self.variant.conflict(claimant.variant)
        if claimant.job == self.id or (self.has_config_of(claimant) and key is None):
            return replace(claimant, id=self.id)
        if self.config_file and os.path.exists(self.config_file):
            if self._has_rows_of(claimant) and self.goal == claimant.goal:
                return self  # another model for the same task, while the job's own config is still there
        elif not (self.label and claimant.label) and (
            self._has_rows_of(claimant) or self._has_moved_to(claimant) or self._is_known_only_by(name, claimant)
        ):
            return replace(claimant, id=self.id, job=claimant.job or self.job)
        known_by = ", ".join(filter(None, [self.job, self.table and f"on the table {self.table}"]))
        cause = f"With another {key} from --set, a config is another job. " * self.has_config_of(claimant)
        raise ConfigError(
            f"The model name '{name}' belongs to another job{f' ({known_by})' if known_by else ''}, whose policy this "
            f"one would replace. {cause}Give this job a name of its own with {publisher}'s `name`. "
            f"If it is the same job, say so beside that key, with job: {self.id}"
        )

    def has_config_of(self, other: "Owner") -> bool:
        return self._is_same_place(self.job, other, other.job)

    def _has_rows_of(self, other: "Owner") -> bool:
        same_content = self.fingerprint is not None and self.fingerprint == other.fingerprint
        same_table = same_content or self._is_same_place(self.table, other, other.table)
        return same_table and self.row_filter == other.row_filter

    def _has_moved_to(self, other: "Owner") -> bool:
        """Its files are gone, which only its own machine can tell, and one of them has turned up under its name."""
        if self.host not in (None, other.host) or self.row_filter != other.row_filter:
            return False
        if not (self.table and os.path.isabs(self.table)) or os.path.exists(self.table) or glob.glob(self.table):
            return False
        pairs = ((self.table, other.table), (self.config_file, other.config_file))
        return any(own and new and Path(own).name == Path(new).name for own, new in pairs)

    def _is_known_only_by(self, name: str, other: "Owner") -> bool:
        """Where no config file is on record, a name that somebody chose is all that says which job is meant."""
        return name != DEFAULT_NAME and self.job is None and (self.host is None or other.config_file is None)

    def _is_same_place(self, own: str | None, other: "Owner", others: str | None) -> bool:
        if own is None or others is None:
            return False
        if not (os.path.isabs(own) and os.path.isabs(others)):
            return own == others
        if os.path.realpath(own) == os.path.realpath(others):
            return True
        return bool(self.home and other.home) and os.path.relpath(own, self.home) == os.path.relpath(others, other.home)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _digest_of_words(text: str) -> str:
    """Digits don't count, since they are how a newer table or a later day is named."""
    return hashlib.sha256(" ".join(re.findall(LETTERS, text)).encode()).hexdigest()[:16]
