"""Places that are a local path or a URI."""


def below(location: str, name: str) -> str:
    """The place `name` in the folder `location`. A URI's query and fragment stay at its end."""
    if "://" not in location:
        return f"{location.rstrip('/')}/{name}"
    end = min((location.index(mark) for mark in "?#" if mark in location), default=len(location))
    return f"{location[:end].rstrip('/')}/{name}{location[end:]}"
