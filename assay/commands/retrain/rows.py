"""Finding a version's very rows again, in a table that may have moved or grown since."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from assay.commands.retrain.delta_versions import as_it_was
from assay.core.errors import ConfigError, DataError
from assay.core.files.locations import is_in_store
from assay.core.files.object_store import Bucket
from assay.core.system.support import refuse_on_windows
from assay.core.wording import counted
from assay.data.engines.union import DuckDB
from assay.data.prepare.preparation import count_sources, fingerprint
from assay.data.prepare.request import Window
from assay.data.spec import TableSpec
from assay.data.stores.delta import split_version
from assay.registry.lineage import Lineage
from assay.workflow.config import RunConfig

_MOST_NAMED = 8


def find_rows(
    configs: Sequence[RunConfig], stored_table: str, lineage: Lineage, window: Window | None, scratch: Path
) -> tuple[RunConfig, Window | None]:
    """The first config and window that give the lineage's fingerprint. The last has its tables where they were."""
    stored = configs[-1].input_table_spec
    configs = [replace(c, input_table_spec=as_it_was(c.input_table_spec, stored, lineage.sources)) for c in configs]
    if _is_pinned(pinned := configs[-1].input_table_spec.table_name):
        stored_table = pinned
    for number, config in enumerate(configs):
        spec = config.input_table_spec
        files = _moved(lineage.sources, stored_table, spec.table_name)
        for tables in _narrowed(spec, files, scratch / str(number)):
            for span in _windows(window, lineage):
                with suppress(ConfigError, DataError):
                    if fingerprint(tables, window=span, resources=config.resource_options) == lineage.fingerprint:
                        return replace(config, input_table_spec=tables), span
    config = configs[0]
    causes = _differences(config, window, _moved(lineage.sources, stored_table, config.input_table_spec.table_name))
    remedy = "Restore them, or say where they are with --set input_table_spec.table_name=PATH."
    raise DataError(
        "\n".join(["The rows that it learned from are missing:", *(f"  {each}" for each in causes), remedy])
    )


def _moved(sources: dict[str, int], stored_table: str, table: str) -> dict[str, int]:
    """The files have moved as the table's name has."""
    old, new = stored_table.split("/"), table.split("/")
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        del old[-1], new[-1]
    before, after = "/".join(old), "/".join(new)
    return {
        after + name.removeprefix(before) if f"{name}/".startswith(f"{before}/") else name: rows
        for name, rows in sources.items()
    }


def _narrowed(spec: TableSpec, files: dict[str, int], links: Path) -> Iterator[TableSpec]:
    """The table as it is, and then without the files that came later, which may hold late rows."""
    yield spec
    refuse_on_windows("Retraining from a table that has grown")
    for file in filter(os.path.isfile, filter(os.path.isabs, files)):
        link = Path(f"{links}{file}")  # under the same folders, whose names may be columns
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)

    fetches = isinstance(spec.chosen_engine, DuckDB)
    for file in [file for file in files if fetches and is_in_store(file) and not _is_pinned(file)]:
        with suppress(ConfigError, DataError):  # the caller names what is missing
            bucket = Bucket(file)
            bucket.download([bucket.key], links / bucket.uri)

    def linked(table: str) -> str:
        is_copied = os.path.isabs(table) or (fetches and is_in_store(table))
        return str(Path(f"{links}/{table}")) if is_copied and not _is_pinned(table) else table

    outcomes = spec.outcomes and replace(spec.outcomes, table_name=linked(spec.outcomes.table_name))
    yield replace(spec, table_name=linked(spec.table_name), outcomes=outcomes)


def _is_pinned(table: str) -> bool:
    return split_version(table)[1] is not None


def _windows(window: Window | None, lineage: Lineage) -> Iterator[Window | None]:
    """The version's own, and then one that ends with its last row, for a file that has been appended to."""
    yield window
    if lineage.latest_time is not None:
        with suppress(OverflowError, ValueError):
            end = datetime.fromtimestamp(lineage.latest_time, UTC) + timedelta(microseconds=2)  # beyond rounding
            yield Window(window.start if window else None, end)


def _differences(config: RunConfig, window: Window | None, sources: dict[str, int]) -> list[str]:
    try:
        today = count_sources(config.input_table_spec, window, config.resource_options)
    except (ConfigError, DataError) as error:
        return [str(error)]
    where = " in the window" if window else ""
    causes = [
        f"{name} had {counted(rows, 'row')}{where}, and has {today.get(name, 0):,}."
        for name, rows in sources.items()
        if today.get(name) != rows
    ]
    rest = [f"And {len(causes) - _MOST_NAMED:,} more files."] * (len(causes) > _MOST_NAMED)
    return [*causes[:_MOST_NAMED], *rest] or [
        "Each file has as many rows as it had, but some values or columns differ."
    ]
