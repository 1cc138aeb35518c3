"""The `--out` of the commands that write one file."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from assay.core.errors import ConfigError
from assay.core.files.locations import refuse_address

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")]


def refuse_to_replace(out: Path, overwrite: bool, *inputs: str | Path) -> None:
    """An input is never replaced or added to, whether it is named as a file, by its folder or by a glob."""
    refuse_address(out)
    if not out.exists():
        for name in inputs:
            if _would_join(out, Path(name)):
                raise ConfigError(f"--out: {out} would be read as a part of {name} from now on. Name another place.")
        return
    if not out.is_file():
        raise ConfigError(f"--out: {out} is no file. Name one.")
    for name in inputs:
        if any(
            out.resolve().is_relative_to(Path(path).resolve()) for path in [name, *glob.glob(str(name), recursive=True)]
        ):
            raise ConfigError(f"--out: {out} is among the files to read. Name another.")
    if not overwrite:
        raise ConfigError(f"{out} exists. Name another file with --out, or add --overwrite.")


def _would_join(out: Path, table: Path) -> bool:
    from assay.data.io.files import FORMATS, plain_suffix  # it imports Arrow, which `--help` shouldn't wait for

    pattern = glob.escape(str(table.resolve())) if table.exists() else str(table.resolve())
    return plain_suffix(out) in FORMATS and _reaches(Path(pattern).parts, out.resolve().parts)


def _reaches(pattern: Sequence[str], path: Sequence[str]) -> bool:
    """Whether the glob matches the path, or a folder above it in which readers wouldn't pass over it."""
    if not pattern or not path:
        return not pattern and not any(part.startswith((".", "_")) for part in path)
    if pattern[0] == "**":
        return _reaches(pattern[1:], path) or _reaches(pattern, path[1:])
    return fnmatchcase(path[0], pattern[0]) and _reaches(pattern[1:], path[1:])
