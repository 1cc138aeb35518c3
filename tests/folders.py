"""What lies in a folder."""

from pathlib import Path


def contents(folder):
    """Each file's bytes by its relative path, but for locks."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and not path.name.endswith(".lock"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def holding(text, *folders):
    return [
        f"{folder}/{name}" for folder in folders for name, data in contents(folder).items() if text.encode() in data
    ]


def plant(folder, *names):
    """A user's own files."""
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text("mine")
    return dict.fromkeys(names, b"mine")
