"""The decimal mark of a text file, where its own cells prove one that it needs."""

import re
from typing import Literal

import numpy as np

from assay.commands.init import names
from assay.commands.init.profile import Profile, SampledColumn

_WITH_COMMA = re.compile(r"[-+]?(\d{1,3}(\s\d{3})+|[\d.]*\d)(,\d+)?")
_WITH_BOTH = re.compile(r"[-+]?\d{1,3}(,\d{3})+\.\d+")


def needed_mark(profile: Profile) -> Literal[".", ","] | None:
    if not profile.table.is_text or profile.table.options.decimal_mark:
        return None
    # `0,1` may list two actions.
    lists = names.POSSIBLE_ACTIONS.matches(profile.columns)
    texts = [column for column in profile.columns if column.kind == "text" and column not in lists]
    with_commas = list(filter(_has_commas, texts))
    with_both = [column for column in texts if any(map(_WITH_BOTH.fullmatch, set(column.present.tolist())))]
    if with_both and set(with_commas) <= set(with_both) and all(map(_fits_a_point, profile.unclear)):
        return "." if profile.values.proven_mark == "." else None
    if with_commas:
        return "," if profile.values.proven_mark == "," else None
    if profile.unclear and profile.values.proven_mark == "." and all(map(_fits_a_point, profile.unclear)):
        return "."
    return None


def _has_commas(column: SampledColumn) -> bool:
    texts = set(column.present.tolist())
    numbers = [text for text in texts if _WITH_COMMA.fullmatch(text)]
    return len(numbers) > len(texts) / 2 and any("," in text for text in numbers)


def _fits_a_point(column: SampledColumn) -> bool:
    """Columns may be of different tools. Where `850` stands beside `1.788`, another column's point proves little."""
    sizes = np.abs(column.present)
    is_whole = sizes == np.round(sizes)
    return bool(sizes[is_whole].max(initial=0) <= np.ceil(sizes[~is_whole].max(initial=0)))
