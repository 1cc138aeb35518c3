"""Whether more or less of an outcome is better, by its English name."""

from itertools import takewhile

from assay.commands.init.names import GAINS, LOSSES
from assay.core.errors import ConfigError
from assay.core.names import words_of

_QUALIFIERS = {"per", "after", "before", "minus", "less", "of", "to", "until", "from", "by", "without", "with"}
_REVERSALS = {
    *("no", "not", "non", "neg", "negative", "free", "efficiency"),
    *("saved", "saving", "savings", "avoided", "prevented", "recovered", "reduction"),
}
_LOSS_PHRASES = {
    *((word, "time") for word in ("response", "load", "delivery", "resolution", "handle", "handling", "lead")),
    *((word, "time") for word in ("travel", "processing", "queue", "repair", "cycle")),
    *((word, "spend") for word in ("ad", "ads", "marketing", "media", "cloud")),
    ("opt", "out"),
    ("opted", "out"),
    ("no", "show"),
    ("default",),
    ("is", "default"),
}
_DURATIONS = {"time", "duration", "ms", "seconds", "secs", "minutes", "mins", "hours", "days", "length"}
_WELCOME_DURATIONS = {"watch", "watched", "dwell", "session", "play", "played", "read", "listen", "active", "survival"}


def is_loss(name: str) -> bool:
    """As `total_cost`, `cost_per_click` and `lost_sales` are, unlike `revenue_after_cost` and `cost_saved`."""
    words = words_of(name)
    head = tuple(takewhile(lambda word: word not in _QUALIFIERS, words))
    if head[:2] in _LOSS_PHRASES or head[-2:] in _LOSS_PHRASES:
        return True
    outcomes = [word for word in head if word in LOSSES + GAINS]
    is_bad = "lost" in head or (bool(outcomes) and outcomes[-1] in LOSSES)
    return is_bad and "weight" not in head and _REVERSALS.isdisjoint(words) and words[:2] != ("net", "of")


def lower_is_better(name: str, better: str | None) -> bool:
    """`better` is the user's own word, where given."""
    if better or is_loss(name):
        return better != "higher"
    words = set(words_of(name))
    if words & _DURATIONS and not words & _WELCOME_DURATIONS and (words & {"to", "until"} or words.isdisjoint(GAINS)):
        raise ConfigError(
            f"'{name}' looks like a duration, and its name doesn't say whether a long one is good. "
            "Give --better higher or --better lower."
        )
    return False
