"""Any table, wherever it lies, on either engine."""

from contextlib import suppress
from dataclasses import replace

from assay.core.errors import AssayError, ConfigError, DataError
from assay.core.files.locations import is_in_store
from assay.data.columns.server_log import read_table
from assay.data.engines.session import Session, Source
from assay.data.io.files import FileOptions
from assay.data.stores.delta import DeltaVersion, is_delta
from assay.data.stores.local_copy import copied, needs_copy


def read_source(session: Session, table: object, options: FileOptions, in_order: bool = False) -> Source:
    if session.reads_stores and is_in_store(table):
        try:
            return read_table(session, table, options, in_order)
        except DataError:
            if not _turns_out_delta(str(table)):
                raise
    elif not (isinstance(table, str) and needs_copy(table)):
        return read_table(session, table, options, in_order)
    name = str(table)
    if (in_order or not session.is_local) and is_delta(name):
        if in_order:
            raise ConfigError(
                f"{name} is a Delta table, whose rows have no order, so episodes_from_row_order can't be used. "
                "Name its columns mdp_id and sequence_number instead."
            )
        return _in_place(session, DeltaVersion(name, session.new_folder()), options)
    with copied(name, session.new_folder()) as copy:
        source = read_table(session, copy.name, options, in_order)
    return replace(source, files=[replace(file, name=copy.retold(file.name)) for file in source.files])


def _turns_out_delta(table: str) -> bool:
    """Asked only once Spark has failed, since its credentials may be in its own settings alone."""
    with suppress(AssayError):
        return is_delta(table)
    return False


def _in_place(session: Session, version: DeltaVersion, options: FileOptions) -> Source:
    """A cluster's executors can't see a copy on this machine."""
    if not (files := version.plain_files()):
        raise DataError(f"{version.name} has no rows. It needs one for each logged decision.")
    source = session.read(version.name, options, files=[file.name for file in files])
    parts = [replace(part, names_in=None) for part in source.parts]  # the table's log says which columns it has
    return replace(source, files=[replace(file, name=version.name) for file in files], parts=parts)
