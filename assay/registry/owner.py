"""Which job a model's name belongs to.

Two jobs under one name would judge each other's policies on the wrong log, and replace them. A job is known by its
config file, so it may be edited and pointed at a newer table. Without that proof, it is known by its table.
"""

import glob
import hashlib
import json
import os
import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from assay.core.errors import ConfigError
from assay.core.records import Record
from assay.registry.variant import Variant

DEFAULT_NAME = "policy"
OWNER_FILE = "job.json"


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
