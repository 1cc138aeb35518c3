"""Follows a registry's live version."""

import logging
from dataclasses import dataclass
from typing import Any

from assay.core.errors import AssayError
from assay.core.files.run_files import VERSION_FILE
from assay.data.io.listing import stamp
from assay.publishers.file_system import first_registry
from assay.registry.damage import Damaged
from assay.registry.version import Version
from assay.server.actions.base import ServedActions
from assay.server.actions.union import served_actions
from assay.server.columns import LogColumns
from assay.server.features import FeatureReader
from assay.serving.load import LoadedPolicy, load_policy
from assay.serving.options import has_onnx_extra
from assay.workflow.config import RunConfig

_log = logging.getLogger("assay.server")


@dataclass(frozen=True)
class Served:
    """All that depends on the version. It is replaced as a whole, so that no decision sees a part of a switch."""

    number: int | None
    policy: LoadedPolicy | None
    features: FeatureReader
    actions: ServedActions


class LiveVersion:
    def __init__(self, config: RunConfig, columns: LogColumns) -> None:
        self._config, self._columns = config, columns
        self.registry = first_registry(config.publisher)
        self.served = self._without_version = self._serving(None, None)
        self.problem: str | None = None
        """Why the live version is not the one that is served, or its items are out of date."""
        self._loaded: Any = None
        self.refresh()

    def refresh(self) -> None:
        problem = " ".join(filter(None, [self._follow_registry(), self._follow_actions()])) or None
        if problem and problem != self.problem:
            _log.error(problem)
        self.problem = problem

    def _follow_actions(self) -> str | None:
        try:
            self.served.actions.refresh()
        except (AssayError, OSError) as error:
            return f"The items are served as they were last read. {error}"
        return None

    def _follow_registry(self) -> str | None:
        """Only a version that is whole and loads is served. Failing that the last one stays, unless it is withdrawn."""
        if (registry := self.registry) is None:
            return None
        try:
            number = registry.linked_number() or registry.live_number()
            identity = number and (number, stamp(registry.policy_path(number).with_name(VERSION_FILE)))
            if identity != self._loaded:
                self._switch(self._load(registry.version(number)) if number else self._without_version, identity)
        except (AssayError, OSError) as error:
            if self.served.number and registry.journal().status(self.served.number) not in ("live", "replaced"):
                self._switch(self._without_version, None)
            return f"The live version is not served. {error}"
        return None

    def _switch(self, served: Served, identity: object) -> None:
        self.served, self._loaded = served, identity
        _log.info(f"Serving version {served.number}." if served.number else "No version is served.")

    def _load(self, version: Version) -> Served:
        if damaged := version.damaged_files():
            raise Damaged(f"The checksum of version {version.version} fails for {', '.join(damaged)}.")
        onnx_file = version.modules.get("onnx") if has_onnx_extra() else None
        policy = load_policy(version.folder / onnx_file if onnx_file else version.policy_path)
        return self._serving(version.version, policy)

    def _serving(self, number: int | None, policy: LoadedPolicy | None) -> Served:
        text_columns = self._config.input_table_spec.file_options.text_columns
        features = FeatureReader(self._columns, text_columns, policy.description if policy else None)
        actions = served_actions(self._config, self._columns, policy.contract if policy else None)
        return Served(number, policy, features, actions)
