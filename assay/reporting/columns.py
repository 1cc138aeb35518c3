"""Tables for the terminal."""

from collections.abc import Sequence

MOST_LINES = 40


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Plain aligned columns, which are never wrapped and so can be searched line by line."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def shortened(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rest = f"\nand {len(rows) - MOST_LINES:,} more, which --json lists" if len(rows) > MOST_LINES else ""
    return aligned(header, rows[:MOST_LINES]) + rest
