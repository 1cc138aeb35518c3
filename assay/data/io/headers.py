"""Where a CSV file's header is. A title above it is skipped, and rows of data never are."""

import csv
import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from assay.core.errors import DataError

LEAST_COLUMNS = 3
"""A log has a feature, an action and a reward. A title fills fewer cells, as in `Exported,2025-03-01`."""
MOST_TITLE_ROWS = 50
_SEPARATORS = ",;\t|"


def rows_above_header(file: Path, separator: str, narrower: int) -> int:
    """`narrower` rows at the top have fewer fields than the rest. A spreadsheet pads its title to the full width."""
    with file.open(encoding="utf-8", newline="") as text:
        # A field may be longer than the csv module allows. A line's start shows enough, as do the rows before it.
        reader = csv.reader((line[: csv.field_size_limit() // 2] for line in text), delimiter=separator[0])
        rows, lines = [], [1]
        with suppress(csv.Error):
            for row in itertools.islice(reader, min(narrower, MOST_TITLE_ROWS) + MOST_TITLE_ROWS):
                rows.append([cell.strip() for cell in row])
                lines.append(reader.line_num + 1)
    above, below = rows[:narrower], rows[narrower : narrower + 1]
    # An export with another separator reads as a title of one cell to a line.
    readings = [above, *([row[0].split(other) for row in above if row] for other in _SEPARATORS)]
    if narrower > MOST_TITLE_ROWS or any(_holds_a_table(reading, below) for reading in readings):
        line = lines[narrower] if narrower < len(lines) else narrower + 1
        raise DataError(
            f"Line {line} of {file} has more fields than the lines above it, which look like rows of data. Were two "
            f"exports joined? Save each as a file of its own in one folder. If those lines are only notes, set "
            f"input_table_spec.file_options.skip_rows to {narrower}."
        )
    for number, row in enumerate(rows[narrower:], narrower):
        if len(filled := list(filter(None, row))) >= LEAST_COLUMNS:
            return number if all(re.search(r"[^\W\d]", cell) for cell in filled) else narrower
    return narrower


def _holds_a_table(rows: Sequence[list[str]], below: Sequence[list[str]]) -> bool:
    """Two rows of one width follow each other, and the first is as wide as a log or names columns of the one below."""
    names = {name for row in below for name in row}
    filled = [row for row in rows if any(row) and not row[0].startswith("#")]
    return any(
        len(row) == len(following) and (sum(map(bool, row)) >= LEAST_COLUMNS or names.issuperset(row))
        for row, following in itertools.pairwise(filled)
    )
