"""The secrets in a run folder's files, where an earlier release wrote them."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.core.config.base import dump_redacted
from assay.core.config.yaml_file import read_config_file, write_config_file
from assay.core.files.atomic import write_text
from assay.core.files.run_files import BEST_CONFIG_FILE, CONFIG_FILE, RESULT_FILE, RUN_FILE, SETUP_FILE
from assay.core.records import read_document, to_json
from assay.core.redaction import HIDDEN, redact, redact_setting
from assay.data.setup import SetupData
from assay.reporting.html import write_report
from assay.workflow.config import RunConfig
from assay.workflow.run_folder.folder import fold_folders
from assay.workflow.run_folder.run_record import RunRecord

_KEYED_BY_SETTINGS = ("engine", "validator", "publisher", "recurring")
"""In other sections a key may be a column's name."""


def redact_stored(folder: Path, config: RunConfig | None = None) -> None:
    """Rewrite the files that hold a secret, before any is published. `config` tells a plug-in's secret fields."""
    for fold in fold_folders(folder):
        redact_stored(fold, config)
    # The configs come first: reading them tells `redact` what to look for in the result.
    record = RunRecord.load(folder / RUN_FILE)
    if (redacted := without_secrets(record.config, config)) != record.config:
        replace(record, config_json=json.dumps(redacted)).save(folder / RUN_FILE)
    for path in filter(Path.exists, (folder / CONFIG_FILE, folder / BEST_CONFIG_FILE)):
        stored = read_config_file(path)
        if (redacted := without_secrets(stored, config)) != stored:
            write_config_file(path, redacted)
    if (folder / SETUP_FILE).exists():
        setup = SetupData.load(folder / SETUP_FILE)
        if (log := setup.log.relocated(redact_setting)) != setup.log:
            replace(setup, log=log).save(folder / SETUP_FILE)
    if (folder / RESULT_FILE).exists():
        result = read_document(folder / RESULT_FILE)
        redacted = result | {key: _redacted_texts(result[key]) for key in ("validation_result", "publishing_result")}
        if redacted != result:
            write_text(folder / RESULT_FILE, to_json(redacted))
            write_report(folder)


def without_secrets(stored: Any, config: RunConfig | None) -> Any:
    """A config as plain values, redacted without being parsed: today's rules may refuse it."""
    return _redacted(stored, dump_redacted(config), "")


def _redacted(stored: Any, today: Any, key: str, by_keys: bool = False) -> Any:
    """`today` is the same place in today's redacted config, if it has that."""
    by_keys = by_keys or key in _KEYED_BY_SETTINGS
    if isinstance(stored, dict):
        today = today if isinstance(today, dict) else {}
        inner = {name: _redacted(item, today.get(name), str(name), by_keys) for name, item in stored.items()}
        return redact_setting(inner, key, by_keys=True) if by_keys else inner
    if isinstance(stored, list):
        todays = today if isinstance(today, list) and len(today) == len(stored) else [None] * len(stored)
        return [_redacted(item, other, key, by_keys) for item, other in zip(stored, todays, strict=True)]
    by_keys = by_keys or (isinstance(today, str) and HIDDEN in today)
    return redact_setting(stored, "secret" if today == HIDDEN else key if by_keys else "", by_keys=by_keys)


def _redacted_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "name" else _redacted_texts(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redacted_texts, value))
    return redact(value) if isinstance(value, str) else value
