"""A folder that Assay's server appends to, as one typed table, by the same rules on both engines."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from assay.core.errors import DataError
from assay.data.columns import spellings
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW, Part, Session, Source
from assay.data.io.dsjson import is_dsjson, read_dsjson
from assay.data.io.files import FileOptions
from assay.data.io.listing import File, is_bookkeeping, list_files
from assay.data.io.names import column_key
from assay.data.io.segments import (
    FORMAT_COLUMN,
    LAYOUT_FILE,
    NUMERAL,
    SEGMENT,
    TEXT_OR_NUMBER,
    FolderLayout,
    is_server_folder,
    list_segments,
    read_segment,
)

_PLACE = "assay_place"


def read_table(session: Session, table: object, options: FileOptions, in_order: bool = False) -> Source:
    """Any table. Of a server's folder, what it holds now, after any other files that were put there."""
    if not is_server_folder(table):
        return _events(session, table, options) or session.read(table, options, in_order)
    folder = Path(str(table))
    entries = [path for path in folder.iterdir() if not (is_bookkeeping(path.name) or SEGMENT.fullmatch(path.name))]
    others = [file for path in sorted(entries) if path.stat().st_size for file in list_files(str(path))]
    earlier = [session.read(table, options, in_order, others)] if others else []
    return _one_after_another(session, [*earlier, _served(session, folder, options, earlier)])


def _events(session: Session, table: object, options: FileOptions) -> Source | None:
    """Of decision-service JSON on this machine. The engine says what is wrong with a name that has no files."""
    try:
        files = list_files(table) if isinstance(table, str) and "://" not in table else []
    except DataError:
        return None
    if not (files and is_dsjson(files, options)):
        return None
    rows, left_out = read_dsjson(files, options)
    return replace(session.read(rows, FileOptions()), files=[File(str(table))], left_out=left_out, states_roles=True)


def _served(session: Session, folder: Path, options: FileOptions, earlier: Sequence[Source]) -> Source:
    segments = list_segments(folder)
    compacted = [path for path in segments if path.suffix == ".parquet"]
    growing = [read_segment(path) for path in segments if path.suffix != ".parquet"]
    layout = FolderLayout.load(folder / LAYOUT_FILE)
    newest = pa.concat_tables([layout.schema.empty_table(), *growing], promote_options="default")
    sources = [session.read(str(folder), FileOptions(), files=compacted)] if compacted else []
    sources.append(replace(session.read(newest, FileOptions()), files=[File(str(folder / "assay-*.jsonl"))]))
    whole = _one_after_another(session, sources)
    names = [name for name in layout.columns if name != FORMAT_COLUMN]
    selects = [f"SELECT {FILE}, {ROW}, {_cells(session, part, names, layout)} FROM {part.view}" for part in whole.parts]
    view = session.define(f"SELECT * FROM {sql.combine('UNION ALL', selects)} AS u" if selects[1:] else selects[0])
    if layout.allowed in names and _is_idle_mask(session, view, str(layout.allowed), earlier):
        names.remove(str(layout.allowed))
    rows, repeats = _first_rows(session, view, layout)
    reuses = [_reuses(session, view, names, layout)] if repeats and layout.drawn else []
    cells = {name: sql.quote(name) for name in names}
    texts = set(map(column_key, options.text_columns)) | _names_in(session, earlier)
    unsure = [name for name in names if layout.columns[name] == TEXT_OR_NUMBER and column_key(name) not in texts]
    view = session.define(f"SELECT {FILE}, {ROW}, {sql.select(cells | _numbers(session, view, unsure))} FROM {rows}")
    return Source(whole.files, [Part(view, range(len(whole.files)))], is_text=False, repeats=repeats, reuses=reuses)


def _cells(session: Session, part: Part, names: Sequence[str], layout: FolderLayout) -> str:
    """A file lacks the columns that began after it, and those that have had no value yet."""
    held = set(session.schema(part.view).names)
    cells = {name: sql.quote(name) if name in held else "NULL" for name in names}
    cells |= {name: sql.NAN for name in names if layout.columns[name] is None}
    cells |= {name: f"coalesce({cells[name]}, {cells[by]})" for name, by in layout.stand_ins.items() if name in cells}
    return sql.select(cells)


def _numbers(session: Session, view: str, names: Sequence[str]) -> dict[str, str]:
    """The SQL of those text columns that mostly hold numerals. One stray word must not fail each tick, so it's null."""
    numbers = {}
    for name in names:
        is_numeral = spellings.matches(cell := sql.quote(name), NUMERAL)
        found = session.fetch_one(f"SELECT {sql.count_where(is_numeral)} AS numerals, count({cell}) AS n FROM {view}")
        if found["n"] and found["numerals"] >= spellings.MOSTLY * found["n"]:
            numbers[name] = f"CASE WHEN {is_numeral} THEN TRY_CAST({cell} AS DOUBLE) END"
    return numbers


def _names_in(session: Session, sources: Sequence[Source]) -> set[str]:
    return {column_key(name) for source in sources for part in source.parts for name in session.schema(part.view).names}


def _is_idle_mask(session: Session, view: str, allowed: str, earlier: Sequence[Source]) -> bool:
    """Other files don't say what was allowed, and need not where the server's rows all allow the same."""
    if not earlier or column_key(allowed) in _names_in(session, earlier):
        return False
    return len(session.fetch(f"SELECT DISTINCT {sql.quote(allowed)} FROM {view} LIMIT 2")) < 2


def _first_rows(session: Session, view: str, layout: FolderLayout) -> tuple[str, int]:
    """What follows FROM, and how many rows it leaves out. A retry is logged again, by whichever worker it reaches."""
    if not layout.key:
        return view, 0
    key = ", ".join(map(sql.quote, layout.key))
    has_key = sql.combine("AND", [f"{sql.quote(name)} IS NOT NULL" for name in layout.key])
    sizes = f"SELECT count(*) AS n FROM {view} WHERE {has_key} GROUP BY {key}"
    if not (repeats := int(session.fetch_one(f"SELECT sum(n - 1) AS n FROM ({sizes}) AS s")["n"] or 0)):
        return view, 0
    place = f"row_number() OVER (PARTITION BY {key} ORDER BY {sql.quote(layout.time)}, {FILE}, {ROW})"
    ranked = session.define(f"SELECT *, {place} AS {_PLACE} FROM {view}", store=True)
    return f"{ranked} WHERE {_PLACE} = 1 OR NOT {has_key}", repeats


def _reuses(session: Session, view: str, names: Sequence[str], layout: FolderLayout) -> str:
    key, time = sql.quote(layout.key[0]), sql.quote(layout.time)
    repeated = f"SELECT {key} FROM {view} GROUP BY {', '.join(map(sql.quote, layout.key))} HAVING count(*) > 1"
    sent = ", ".join(sql.quote(name) for name in names if name not in layout.drawn)
    forms = f"SELECT {key}, min({time}) AS {time} FROM {view} WHERE {key} IN ({repeated}) GROUP BY {sent}"
    ranked = f"SELECT {time}, row_number() OVER (PARTITION BY {key} ORDER BY {time}) AS {_PLACE} FROM ({forms}) AS f"
    return session.define(f"SELECT seconds({time}) AS seconds FROM ({ranked}) AS r WHERE {_PLACE} > 1")


def _one_after_another(session: Session, sources: Sequence[Source]) -> Source:
    """With the files and the rows numbered through all of them."""
    files, parts = list(sources[0].files), list(sources[0].parts)
    for source in sources[1:]:
        lasts = (session.fetch_one(f"SELECT max({ROW}) AS n FROM {part.view}")["n"] or 0 for part in parts)
        numbers = sql.select({FILE: f"{FILE} + {len(files)}", ROW: f"{ROW} + {max(lasts)}"})
        for part in source.parts:
            own = ", ".join(sql.quote(name) for name in session.schema(part.view).names if name not in (FILE, ROW))
            view = session.define(f"SELECT {own}, {numbers} FROM {part.view}")
            numbered = range(part.files.start + len(files), part.files.stop + len(files))
            parts.append(Part(view, numbered, flaws=part.flaws))
        files += source.files
    repeats, reuses = sum(each.repeats for each in sources), [view for each in sources for view in each.reuses]
    return Source(files, parts, any(each.is_text for each in sources), repeats, reuses)
