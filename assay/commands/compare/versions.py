"""What changed between two published versions. It takes their folders and today's table, and no run folder."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from assay.commands.compare.command import Pairing, paired_difference, table_of
from assay.commands.compare.contenders import Contender
from assay.commands.compare.result import DecisionChanges, PairedDifference
from assay.core.config.base import dump_redacted, quoted
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import BEST_CONFIG_FILE, CONFIG_FILE, SETUP_FILE
from assay.core.records import Record
from assay.core.wording import figure, percent
from assay.data.setup import SetupData
from assay.features.normalization import STATE
from assay.features.spec import FeatureSpec
from assay.registry.version import Version
from assay.reporting.columns import shortened
from assay.workflow.config import load_run_config, make_run_config
from assay.workflow.run_folder.stored_secrets import without_secrets

_LEAST_SHIFT = 0.1
"""Of a share, or of a median as a part of the range between the outer deciles. Less is not listed."""
_MOST_NAMED = 5


@dataclass(frozen=True)
class Edit(Record):
    name: str
    a: Any
    b: Any
    """None where that version has no such thing."""


@dataclass(frozen=True, kw_only=True)
class VersionDiff(Record):
    versions: list[int]
    config: list[Edit]
    """By dotted key. A sweep's settings are its winner's."""
    features: list[Edit]
    data: list[Edit]
    environment: list[Edit]
    """The git revision, the libraries and the machine."""
    decisions: DecisionChanges | None = None
    comparison: PairedDifference | None = None
    not_compared: str | None = None
    """Why there is no `comparison`."""

    @property
    def text(self) -> str:
        columns = [f"Version {number}" for number in self.versions]
        parts = {"Config": self.config, "Features": self.features, "Data": self.data, "Environment": self.environment}
        sections = [
            shortened((title, *columns), [(edit.name, _cell(edit.a), _cell(edit.b)) for edit in edits])
            if edits
            else f"{title}: no change."
            for title, edits in parts.items()
        ]
        if self.comparison:
            return "\n\n".join([*sections, self.comparison.text])
        decisions = [self.decisions.text] if self.decisions else []
        return "\n\n".join([*sections, *decisions, f"Their values can't be compared. {self.not_compared}"])


def diff(a: Version, b: Version, config_file: Path, settings: list[str]) -> VersionDiff:
    """What the versions hold themselves is given even where the config's table can't compare them."""
    for version in (a, b):
        if damaged := version.damaged_files():
            raise DataError(
                f"The checksum fails for {', '.join(damaged)} of version {version.version}. Restore it from a copy."
            )
    setups = [SetupData.load(version.folder / SETUP_FILE) for version in (a, b)]
    found = VersionDiff(
        versions=[a.version, b.version],
        config=list(_edits(_settings(a), _settings(b))),
        features=list(_feature_edits(*setups)),
        data=list(_edits(_data(a, setups[0]), _data(b, setups[1]))),
        environment=list(_edits(_environment(a), _environment(b))),
    )
    first, second = (Contender.of(version.folder, f"version {version.version}") for version in (a, b))
    try:
        with table_of(load_run_config(config_file, settings), first, second) as arena:
            try:
                comparison = paired_difference(Pairing.of(first, second, arena))
            except DataError as cause:
                return replace(found, decisions=arena.decision_changes(first, second), not_compared=str(cause))
    except (ConfigError, DataError) as cause:
        return replace(found, not_compared=str(cause))
    return replace(found, decisions=comparison.decisions, comparison=comparison)


def _edits(a: Any, b: Any, name: str = "") -> Iterator[Edit]:
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        if len(a) == len(b) == 1 and a.keys() != b.keys() and all(isinstance(x, Mapping) for x in a.values()):  # tags
            yield Edit(name, *a, *b)
        else:
            for key in {**a, **b}:
                yield from _edits(a.get(key), b.get(key), f"{name}.{key}" if name else key)
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b) and all(isinstance(x, Mapping) for x in a):
        for number, pair in enumerate(zip(a, b, strict=True)):
            yield from _edits(*pair, f"{name}.{number}")
    elif a != b:
        yield Edit(name, a, b)


def _settings(version: Version) -> Any:
    stored = read_config_file(version.folder / CONFIG_FILE)
    if BEST_CONFIG_FILE in version.checksums:
        best = read_config_file(version.folder / BEST_CONFIG_FILE)
        stored |= {key: best[key] for key in ("model", "reader_options", "trainer_options") if key in best}
    with suppress(ConfigError):  # parsing fills in the keys that an earlier release lacked
        return dump_redacted(make_run_config(stored))
    return without_secrets(stored, None)


def _data(version: Version, setup: SetupData) -> dict[str, Any]:
    log, lineage = setup.log, version.lineage()
    summary = log.summary
    return {
        "fingerprint": log.fingerprint,
        "rows": summary.rows,
        "episodes": summary.episodes if log.schema.sequential else None,
        "logged value": summary.logged_value,
        "window start": lineage and lineage.origin.window_start,
        "window end": lineage and lineage.origin.window_end,
        "items": log.schema.items and log.schema.items.count,
        **{f"rows with action {name}": rows for name, rows in summary.action_counts.items()},
        **{f"rows left out ({reason})": rows for reason, rows in summary.dropped.items()},
        **{f"rows in {name}": rows for name, rows in log.sources.items()},
    }


def _environment(version: Version) -> dict[str, Any]:
    if (lineage := version.lineage()) is None:
        return {}
    origin = lineage.origin
    revision = origin.git_revision and origin.git_revision + ", with uncommitted changes" * origin.git_is_dirty
    return {"git revision": revision, **lineage.libraries, **origin.machine}


def _feature_edits(a: SetupData, b: SetupData) -> Iterator[Edit]:
    first, second = (
        {
            name if key == STATE else f"{name} (of the action)": spec
            for key, data in setup.normalization_data_map.items()
            for name, spec in data.features.items()
        }
        for setup in (a, b)
    )
    for name in sorted({*first, *second}):
        one, other = first.get(name), second.get(name)
        if (kinds := [_kind(one), _kind(other)])[0] != kinds[1]:
            yield Edit(name, *kinds)
        if one and other:
            yield from _shifts(name, one, other)


def _kind(spec: FeatureSpec | None) -> str | None:
    if spec is None:
        return None
    return "ignored" if spec.is_ignored else "text" if spec.is_text else f"number, {spec.feature_type}"


def _shifts(name: str, a: FeatureSpec, b: FeatureSpec) -> Iterator[Edit]:
    if abs(a.missing - b.missing) > _LEAST_SHIFT or bool(a.missing) != bool(b.missing):
        yield Edit(f"{name}: missing", percent(a.missing), percent(b.missing))
    if a.bin_edges and b.bin_edges:
        one, other = _median(a), _median(b)
        if abs(one - other) > _LEAST_SHIFT * max(np.ptp(a.bin_edges), np.ptp(b.bin_edges)):
            yield Edit(f"{name}: median", figure(one), figure(other))
    elif a.codes and b.codes:
        first, second = (dict(zip(each.categories or each.codes, each.shares, strict=False)) for each in (a, b))
        moved = {value: abs(first.get(value, 0) - second.get(value, 0)) for value in {**first, **second}}
        notable = [value for value in moved if moved[value] > _LEAST_SHIFT or (value in first) != (value in second)]
        for value in sorted(notable, key=lambda value: -moved[value])[:_MOST_NAMED]:
            yield Edit(
                f"{name} is {value!r}", *(percent(each[value]) if value in each else None for each in (first, second))
            )


def _median(spec: FeatureSpec) -> float:
    below = np.cumsum(spec.shares[:-1])
    return spec.bin_edges[min(int(np.searchsorted(below, below[-1] * 0.49)), len(spec.bin_edges) - 1)]


def _cell(value: object) -> str:
    if isinstance(value, bool | list | dict):
        return quoted(value)
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
    return "-" if value is None else str(value)
