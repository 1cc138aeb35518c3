"""A version's stored config as one that can run today: with its secrets, its parent's weights and no publisher."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.core.config.base import hidden_keys
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import BEST_WEIGHTS_FILE, CONFIG_FILE
from assay.core.redaction import HIDDEN
from assay.registry.lineage import Origin
from assay.registry.registry import Registry
from assay.registry.version import Version, checksum
from assay.workflow.config import RunConfig, make_run_config

_TABLES = ("table_name", "eval_table", "test_table", "further_eval_tables")
_OF_A_TRIAL = (
    "search_space",
    "use_defaults",
    "exclude",
    "metric",
    "max_concurrent_trials",
    "cpu_per_trial",
    "gpu_per_trial",
)


def recipes(version: Version, today: Mapping[str, Any], folder: Path) -> Iterator[RunConfig]:
    """With the tables where `today`'s config, in `folder`, has them, and then where they were."""
    stored = _with_secrets(read_config_file(version.folder / CONFIG_FILE), today)
    # The validators stay, since the columns that they read are prepared too, and some of them need a registry.
    stored |= {"publisher": "FileSystemPublisher", "recurring": None, "serve": None}
    if tuning := stored.get("tuning"):
        stored["tuning"] = {key: tuning[key] for key in _OF_A_TRIAL if key in tuning}
    spec, named = stored["input_table_spec"], today.get("input_table_spec") or {}
    if spec.get("folds"):  # the first fold's policy is the version's
        spec["folds"]["only"] = {"outer": 0, "inner": 0}
    moved = spec | {key: named[key] for key in _TABLES if spec.get(key) and named.get(key)}
    for key in ("outcomes", "item_table"):
        if spec.get(key) and (table := (named.get(key) or {}).get("table_name")):
            moved[key] = spec[key] | {"table_name": table}
    for key in hidden_keys(stored | {"input_table_spec": moved}):
        raise ConfigError(f"Its secret at {key} is missing, since no version stores one. Give it in CONFIG.")
    for tables in (moved, spec):
        try:
            yield replace(make_run_config(stored | {"input_table_spec": tables}, folder), publisher=())
        except ConfigError as error:
            raise ConfigError(f"Something that its config names is missing here. {error}") from None


def parent_weights(config: RunConfig, origin: Origin, registry: Registry, today: Path | None) -> str | None:
    """The folder that has the weights which it started from. Its `warmstart_path` may have been a link that moves."""
    if config.warmstart_path is None:
        return None
    for version in registry.versions():
        if version.checksums.get(BEST_WEIGHTS_FILE) == origin.warm_start_checksum and not version.damaged_files():
            return str(version.folder)
    for folder in filter(None, (Path(config.warmstart_path), today)):
        if (weights := folder / BEST_WEIGHTS_FILE).is_file() and checksum(weights) == origin.warm_start_checksum:
            return str(folder)
    raise DataError(
        f"The weights that it started from are missing: they were in {config.warmstart_path}, and no version has them. "
        "Restore that folder, or say where it is with --set warmstart_path=PATH."
    )


def _with_secrets(stored: Any, today: Any) -> Any:
    """Each from the same key of today's config."""
    if isinstance(stored, dict):
        known = today if isinstance(today, dict) else {}
        return {key: _with_secrets(value, known.get(key)) for key, value in stored.items()}
    if isinstance(stored, list):  # of tagged members, which a config may write in another order, or one alone
        members = [each for each in (today if isinstance(today, list) else [today]) if isinstance(each, dict)]
        return [_with_secrets(item, {tag: keys for each in members for tag, keys in each.items()}) for item in stored]
    return today if isinstance(stored, str) and HIDDEN in stored and today is not None else stored
