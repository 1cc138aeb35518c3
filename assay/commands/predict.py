"""A policy's decisions on a table, written a piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from assay.core.console import note, progress, warn
from assay.core.files.access import mode_for_copy
from assay.data.io.files import TEXT_FORMATS, FileOptions, format_of
from assay.data.io.listing import list_files
from assay.data.io.table_writer import check_suffix, write_table
from assay.data.table_reader import open_table
from assay.serving.load import load_policy


def predict(
    policy_path: Path,
    table_name: str,
    out: Path,
    file_options: FileOptions,
    *,
    possible_actions: str | None,
    keep: Sequence[str],
    sample: bool,
    seed: int | None,
    insist: bool,
    item_table: str | None = None,
    explain: bool = False,
) -> int:
    """Write the decisions on each of the table's rows, and return their number."""
    check_suffix(out)
    policy, files = load_policy(policy_path), list_files(table_name)
    own = policy.description
    if own.must_draw and not sample:
        note("This policy meets its budget by drawing, so the actions are drawn. --seed makes them repeatable.")
    if explain and not policy.trained_features:
        note("The file lies apart from its run's folder, so each decision is explained against this table's rows.")
    if (
        file_options.missing_words is None
        and own.missing_words is not None
        and format_of(files, file_options) in TEXT_FORMATS
    ):
        file_options = replace(file_options, missing_words=tuple(own.missing_words))
    features = [*own.numeric, *own.categorical]
    with open_table(table_name, file_options, features, item_table) as table:
        for text in table.warnings:
            warn(text)
        ids = policy.contract.open_items(table, possible_actions)
        kept = table.columns if "*" in keep else list(dict.fromkeys([*ids, *keep]))

        def pieces() -> Iterator[pa.Table]:
            with progress("Deciding", table.rows) as advance:
                for decisions in policy.decide_table(table, possible_actions, kept, sample, seed, insist, explain):
                    advance(len(decisions))
                    yield decisions

        write_table(pieces(), out, mode_for_copy(files, out.parent))
    return table.rows
