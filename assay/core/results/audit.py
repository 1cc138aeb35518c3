"""What the audit of a log found."""

from dataclasses import dataclass

from assay.core.records import Record


@dataclass(frozen=True)
class Finding(Record):
    """One fault that the audit found in the log."""

    name: str
    """Its kind and, where it is about one column, that column: `copies`, `late_feature:visits`."""
    blocks: bool
    """No policy passes on this log. Otherwise the intervals allow for it, or the config has accepted it."""
    message: str
    """What was found, in which rows, the likely cause and the remedy."""
