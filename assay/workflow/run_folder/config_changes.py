"""How a config differs from the one that a run began with. Secrets are left out, so they may be rotated."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from assay.core.config.base import Config, Member, default_of, dump_redacted, quoted
from assay.core.redaction import HIDDEN
from assay.validators.union import missing_defaults
from assay.workflow.config import RunConfig
from assay.workflow.run_folder.stored_secrets import without_secrets

# A table is known by its fingerprint, so it may move. The rest change neither the policy nor its estimates.
_MAY_CHANGE = (
    "num_epochs",
    "input_table_spec.table_name",
    "input_table_spec.outcomes.table_name",
    "input_table_spec.item_table.table_name",
    "input_table_spec.eval_table",
    "input_table_spec.test_table",
    "resource_options.memory",
    "publisher",
    "recurring",
    "report_options",
    "serve",
)
# These answer a doubt about the table, and are a change only if other rows come of it.
_SETTLE_THE_TABLE = (
    "input_table_spec.episode_end",
    "input_table_spec.exact_columns",
    "input_table_spec.filter_gaps",
    "input_table_spec.test_table_is_new",
    "input_table_spec.file_options.optional_columns",
    "input_table_spec.file_options.decimal_mark",
    "input_table_spec.file_options.skip_rows",
)
# It stored its default as a number. A training goes on with the size that it began with.
_FIRST_RELEASES_READER = {"minibatch_size": 512}


@dataclass(frozen=True)
class Changes:
    firm: list[str]
    of_the_table: list[str]
    """Of keys that are no change where the prepared rows stay as they are."""
    of_validators: list[str]
    """They call for a new verdict, and leave the policy as it is."""
    has_newer_keys: bool
    """The run began with an earlier release, which may have taken a table that this one asks about."""


def changes_since(stored: dict[str, Any], config: RunConfig) -> Changes:
    earlier = without_secrets(stored, config)
    listed = earlier["validator"]
    earlier["validator"] = [*dump_redacted(missing_defaults([tag for each in listed for tag in each])), *listed]
    if config.reader_options.minibatch_size is None and earlier["reader_options"] == _FIRST_RELEASES_READER:
        earlier["reader_options"] = {"minibatch_size": None}
    filled = _with_newer_keys(earlier, config)
    lines = dict(_differences(filled, dump_redacted(config)))
    of_validators = [lines.pop(path) for path in list(lines) if path.partition(".")[0] == "validator"]
    return Changes(
        of_validators=of_validators,
        firm=[line for path, line in lines.items() if path not in _SETTLE_THE_TABLE],
        of_the_table=[line for path, line in lines.items() if path in _SETTLE_THE_TABLE],
        has_newer_keys=filled != earlier,
    )


def _with_newer_keys(earlier: Any, now: object) -> Any:
    """A key that was added since the run began counts as having had its default."""
    if isinstance(now, tuple) and isinstance(earlier, list) and len(now) == len(earlier):
        return list(map(_with_newer_keys, earlier, now))
    if not (isinstance(now, Config) and isinstance(earlier, Mapping)):
        return earlier
    stored = earlier.get(now.tag) if isinstance(now, Member) else earlier
    if stored is None:
        return earlier
    defaults = {field.name: dump_redacted(default_of(field)) for field in fields(now)}
    filled = defaults | {key: _with_newer_keys(value, getattr(now, key, None)) for key, value in stored.items()}
    return {now.tag: filled} if isinstance(now, Member) else filled


def _differences(earlier: Any, now: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if path in _MAY_CHANGE:
        return
    if isinstance(earlier, Mapping) and isinstance(now, Mapping):
        # A secret may also come or go, as when it moves to the environment.
        secret = {key for side in (earlier, now) for key, value in side.items() if value == HIDDEN}
        earlier, now = ({key: value for key, value in side.items() if key not in secret} for side in (earlier, now))
    if isinstance(earlier, Mapping) and isinstance(now, Mapping) and earlier.keys() == now.keys():
        for key in earlier:
            yield from _differences(earlier[key], now[key], f"{path}.{key}" if path else key)
    elif isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now) and path == "validator":
        for number, pair in enumerate(zip(earlier, now, strict=True)):
            yield from _differences(*pair, f"{path}.{number}")
    elif earlier != now:
        yield path, f"  {path}: was {quoted(earlier)}, is {quoted(now)}"
