"""Which files in a folder are Assay's. They are known by name and place, so that nobody else's are ever removed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from assay.core.files.atomic import PARTIAL_PREFIX, remove

Layout: TypeAlias = Mapping[str, "Layout | None"]
"""By a regular expression for the name: a folder's own layout, or None for a file."""

_PARTIAL = re.compile(rf"{re.escape(PARTIAL_PREFIX)}\d+-")


def layout_of(*paths: str | Path) -> Layout:
    """Of just the files at these relative paths."""
    parts = [Path(path).parts for path in paths]
    folders = {first for first, *rest in parts if rest}
    return {
        re.escape(first): layout_of(*(Path(*rest) for name, *rest in parts if name == first and rest))
        if first in folders
        else None
        for first, *_ in parts
    }


def holds(layout: Layout, parts: Sequence[str]) -> bool:
    """Whether the file at a relative path belongs to the layout."""
    first, *rest = parts
    return any(not rest if inner is None else bool(rest) and holds(inner, rest) for inner in _matches(layout, first))


def own_files(folder: Path, layout: Layout) -> Iterator[Path]:
    """What is there of the layout, and what a kill left half written of it. A link is neither Assay's nor followed."""
    for path in _entries(folder):
        if path.is_symlink():
            continue
        if (partial := _PARTIAL.match(path.name)) and _matches(layout, path.name[partial.end() :]):
            yield path
        for inner in _matches(layout, path.name):
            if inner is not None:
                yield from own_files(path, inner)
            elif path.is_file():
                yield path


def obstacles(folder: Path, layout: Layout) -> Iterator[Path]:
    """Links, and files and folders that stand in each other's place, where the layout would be written."""
    for path in _entries(folder):
        for inner in _matches(layout, path.name):
            if path.is_symlink() or path.is_dir() != (inner is not None):
                yield path
            elif inner is not None:
                yield from obstacles(path, inner)


def remove_own(folder: Path, layout: Layout) -> None:
    for path in list(own_files(folder, layout)):
        remove(path)
    remove_empty_folders(folder, layout)


def remove_empty_folders(folder: Path, layout: Layout) -> None:
    for path in _entries(folder):
        for inner in _matches(layout, path.name):
            if inner is not None and not path.is_symlink():
                remove_empty_folders(path, inner)
                with suppress(OSError):
                    path.rmdir()


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _matches(layout: Layout, name: str) -> list[Layout | None]:
    return [inner for pattern, inner in layout.items() if re.fullmatch(pattern, name)][:1]
