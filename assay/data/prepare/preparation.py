"""From a table to checked, sorted and split rows."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, DataError
from assay.core.files.atomic import PARTIAL_PREFIX
from assay.data.columns.parts import SOURCE
from assay.data.engines.union import Spark
from assay.data.io.staging import check_staging_path, new_rows_folder
from assay.data.prepare import row_order
from assay.data.prepare.request import Request, Window
from assay.data.prepare.roles import Roles
from assay.data.prepare.rows import Rows
from assay.data.prepare.sources import survey_sources
from assay.data.prepare.summary import Survey
from assay.data.prepare.timeline import TimelineViews
from assay.data.setup import PreparedLog
from assay.data.spec import TableSpec
from assay.data.splits import EVAL, FIRST_FURTHER, TEST, TRAIN, first_fold, split_rule


def prepare(spec: TableSpec, request: Request, folder: Path) -> PreparedLog:
    """Check the table, and write its splits below `folder`, or below the spec's `staging_path`."""
    check_staging_path(spec.staging_path, on_spark=isinstance(spec.chosen_engine, Spark))
    folder.mkdir(parents=True, exist_ok=True)
    # Spill beside the splits: the system's temporary folder is often small, or in memory.
    scratch = tempfile.TemporaryDirectory(prefix=f"{PARTIAL_PREFIX}scratch-", dir=folder)
    with scratch, _opened(spec, request.window, request.resources, Path(scratch.name)) as roles:
        session = roles.table.session
        if not (spec.staging_path or session.is_local):
            raise ConfigError(
                "A Spark cluster needs input_table_spec.staging_path: a folder or URI that its executors and this "
                "machine both reach."
            )
        with (
            new_rows_folder(folder, spec.staging_path) as (target, location),
            session.unchanged(_content(roles, request.window)),
        ):
            rows = Rows(roles, request)
            rows.check()
            digests = _digests(roles, request.window)
            _check_tables_differ(roles, digests)
            timeline = TimelineViews(rows)
            survey = Survey(rows, timeline)
            summary = survey.summary()
            sources, latest_time = survey_sources(roles, request.window)
            session.write(timeline.sorted_rows(), target)
            if items := rows.actions.items:
                items.keyed.save(target, items.schema)
        train, eval, test = (survey.dataset(part, location) for part in (TRAIN, EVAL, TEST))
        further = {
            name: survey.dataset(part, location) for part, name in enumerate(spec.further_eval_tables, FIRST_FURTHER)
        }
        log = PreparedLog(
            schema=survey.schema,
            train=train,
            eval=eval if eval.rows else None,
            test=test if test.rows else None,
            further_eval=further,
            summary=summary,
            split_rule=split_rule(spec, rows.split_key, digests),
            fingerprint=_fingerprint(roles, digests),
            time_unit=request.time_unit if request.discount_by_time else None,
            cells=survey.cells(),
            sources=sources,
            latest_time=latest_time,
        )
        return log.with_splits_of(first_fold(spec)) if log.cells else log


def fingerprint(spec: TableSpec, window: Window | None = None, resources: ResourceOptions | None = None) -> str:
    """What `prepare` records of the tables' content. Neither the rows' order nor rows outside the window change it."""
    with _opened(spec, window, resources) as roles:
        return _fingerprint(roles, _digests(roles, window))


def count_sources(spec: TableSpec, window: Window | None, resources: ResourceOptions) -> dict[str, int]:
    """What `prepare` records as `sources`."""
    with _opened(spec, window, resources) as roles:
        return survey_sources(roles, window)[0]


def count_episodes(spec: TableSpec, window: Window | None = None, resources: ResourceOptions | None = None) -> int:
    """The episodes that have a row in the window that waits for no outcomes, without checking them."""
    with _opened(spec, window, resources) as roles:
        count = f"count(DISTINCT {key.sql})" if (key := roles.episode or roles.slate) else "count(*)"
        among = f"{SOURCE} < {FIRST_FURTHER} AND {roles.passes_filter} AND {roles.inside(window)}"
        return int(roles.table.session.fetch_one(f"SELECT {count} AS n FROM {roles.table.view} WHERE {among}")["n"])


@contextmanager
def _opened(
    spec: TableSpec, window: Window | None, resources: ResourceOptions | None, scratch: Path | None = None
) -> Iterator[Roles]:
    with spec.chosen_engine.connect(resources or ResourceOptions(), scratch) as session:
        yield Roles(session, spec, window)


def _columns(roles: Roles) -> str:
    order = [row_order.EPISODE.sql, row_order.STEP.sql] if roles.spec.episodes_from_row_order else []
    return ", ".join([*sorted(column.sql for column in roles.table.columns), *order])


def _content(roles: Roles, window: Window | None) -> str:
    return f"SELECT {_columns(roles)} FROM {roles.table.view} WHERE {roles.inside(window)}"


def _digests(roles: Roles, window: Window | None) -> dict[int, str]:
    table, columns, rows = roles.table, _columns(roles), _content(roles, window)
    return {part: _hashed(columns + table.session.digest(f"{rows} AND {SOURCE} = {part}")) for part in table.labels}


def _fingerprint(roles: Roles, digests: dict[int, str]) -> str:
    return _hashed(repr(digests) + (roles.item_table.keyed.digest if roles.item_table else ""))


def _check_tables_differ(roles: Roles, digests: dict[int, str]) -> None:
    """Without ids, this is the one overlap that can be seen."""
    seen: dict[str, int] = {}
    for part, digest in digests.items():
        if part < FIRST_FURTHER and (first := seen.setdefault(digest, part)) != part:
            labels = roles.table.labels
            raise DataError(
                f"{labels[first]} and {labels[part]} overlap: they hold the same rows. "
                f"Remove {labels[part]}, and the table will be split."
            )


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
