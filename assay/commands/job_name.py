"""A registry name for a config that a command writes. Jobs that shared one would replace each other's policies."""

import hashlib
import re
from pathlib import PurePath


def job_name(table: str, *identity: object) -> str:
    """As in `offers-3fa81c`: the table's name for people, and a digest of what tells this job from others."""
    words = (re.sub(r"[\W_]+", "-", part.partition(".")[0]).strip("-") for part in reversed(PurePath(table).parts))
    digest = hashlib.sha256(ascii([table, *map(str, identity)]).encode()).hexdigest()
    return f"{next(filter(None, words), 'policy')[:40]}-{digest[:6]}"
