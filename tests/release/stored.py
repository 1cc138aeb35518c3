"""Helpers for the tests of what earlier releases stored."""

import json
from pathlib import Path


def read(path):
    return json.loads(Path(path).read_text())


def lost(stored, opened, path=""):
    """The keys whose stored value `opened` lacks. It may have gained fields."""
    if isinstance(stored, dict) and isinstance(opened, dict):
        return [key for name in stored for key in lost(stored[name], opened.get(name, "absent"), f"{path}.{name}")]
    if isinstance(stored, list) and isinstance(opened, list) and len(stored) == len(opened):
        return [key for pair in zip(stored, opened, strict=True) for key in lost(*pair, path)]
    return [] if stored == opened else [path]
