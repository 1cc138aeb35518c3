"""What was published, and where."""

from dataclasses import dataclass, field

from assay.core.records import Record


@dataclass(frozen=True)
class Publication(Record):
    """One publisher's outcome."""

    name: str
    """The publisher's tag."""
    success: bool
    detail: str
    """A sentence for the summary: what went where, or why not."""
    location: str | None = None
    """Where the policy went."""
    version: int | None = None
    """Its number there."""
    settings_digest: str | None = None
    """Of the publisher's config, so that a resumed run knows which publishers have done their work."""


@dataclass(frozen=True)
class PublishingResult(Record):
    """What the publishers did."""

    success: bool
    """Every one succeeded."""
    publications: list[Publication] = field(default_factory=list)
